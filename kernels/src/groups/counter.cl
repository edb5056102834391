// The work that tests of queues and events submit.

//-- step
// Steps do not commute, so the result shows their order as well as their number.
kernel void test(global uint *values, uint addend) {
    size_t i = get_global_id(0);
    values[i] = values[i] * 3 + addend;
}
