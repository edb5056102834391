// Kernels in which all work-items contend for a few words.

//-- operations
// Each word of `out` starts with its seed and takes one of OPERATIONS from every work-item; in
// local memory, from those of the one work-group.
kernel void test(global T *out, global const T *in, global const T *seeds) {
    T x = in[get_global_id(0)];
#ifdef LOCAL
    local T words[COUNT];
    if (get_local_id(0) == 0)
        for (int n = 0; n < COUNT; n++) words[n] = seeds[n];
    barrier(CLK_LOCAL_MEM_FENCE);
    volatile local T *p = words;
    OPERATIONS
    barrier(CLK_LOCAL_MEM_FENCE);
    if (get_local_id(0) == 0)
        for (int n = 0; n < COUNT; n++) out[n] = words[n];
#else
    volatile global T *p = out;
    OPERATIONS
#endif
}

//-- ticket
// TAKE returns what `word` held before.
kernel void test(global uint *out, volatile global WORD *word) {
    uint me = get_global_id(0);
    out[me] = TAKE;
}

//-- float_add
kernel void test(volatile global atomic_float *sum) {
    atomic_fetch_add_explicit(sum, 0.5f, memory_order_relaxed, memory_scope_work_group);
}
