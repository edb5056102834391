// Programs for the tests of building, linking and inspecting.

//-- caller
uint advance(uint value, uint addend);

kernel void test(global uint *values, uint addend) {
    values[get_global_id(0)] = advance(values[get_global_id(0)], addend);
}

//-- callee
uint advance(uint value, uint addend) {
    return value * 3 + addend;
}

//-- includer
#include "steps/factor.h"

kernel void test(global uint *values, uint addend) {
    values[get_global_id(0)] = values[get_global_id(0)] * FACTOR + addend;
}

//-- value
kernel void test(global uint *out) {
    out[0] = VALUE;
}

//-- broken
kernel void test(global uint *out) {
    out[0] = never_declared;
}

//-- two_kernels
kernel void first(global uint *out) { out[0] = 1; }
kernel void second(global uint *out) { out[0] = 2; }

//-- feature_macros
kernel void test(global uint *out) {
MACROS
}
