// Kernels that report where each work-item is.

//-- position
#define AXIS(d) (get_global_id(d) - get_global_offset(d))
#define REPORT(n) { const uint d = n; out[3 * index + n] = VALUE; }

kernel void test(global uint *out, uint zero) {
    size_t index = (AXIS(2) * get_global_size(1) + AXIS(1)) * get_global_size(0) + AXIS(0);
    REPORT(0) REPORT(1) REPORT(2)
}

//-- loop_over_dimensions
kernel void test(global uint *out) {
    size_t index = 0;
    for (uint d = 3; d-- > 0;) index = index * get_global_size(d) + get_global_id(d);
    out[(get_global_id(2) * 6 + get_global_id(1)) * 12 + get_global_id(0)] = index;
}

//-- required_size
__attribute__((reqd_work_group_size(2, 1, 1)))
kernel void test(global uint *out) {
    out[get_global_id(0)] = get_local_size(0);
}
