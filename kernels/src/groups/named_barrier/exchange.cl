// The template of a named-barrier case; `case.rs` says what it computes.

#ifdef PTX
// NVIDIA's numbered barriers count threads in whole warps, and order all memory. Number 0 is the
// work-group's own.
#define WAIT(id) \
    if (member) asm volatile("bar.sync " #id ", %0;" : : "r"((last - first) * 32) : "memory")
#else
#define WAIT(id) barrier((LOCAL ? CLK_LOCAL_MEM_FENCE : 0) | (GLOBAL ? CLK_GLOBAL_MEM_FENCE : 0))
#endif

#define EXCHANGE(id, from, to) {                                   \
    uint first = count * from / 4, last = count * to / 4;          \
    uint low = first * width, high = min(last * width, size);      \
    uint other = low + high - 1 - me;                              \
    bool member = low <= me && me < high;                          \
    if (member && LOCAL) near[me] = value;                         \
    if (member && GLOBAL) far[base + me] = value;                  \
    WAIT(id);                                                      \
    if (member) value = value * MULTIPLIER + round_number;         \
    if (member && LOCAL) value += near[other];                     \
    if (member && GLOBAL) value += far[base + other];              \
    WAIT(id);                                                      \
}

//-- exchanges
kernel void test(global uint *out, global const uint *in, global uint *far, local uint *near,
                 uint stride, uint width) {
    uint me = get_local_id(0), size = get_local_size(0), base = get_group_id(0) * stride;
    uint count = (size + width - 1) / width;
    uint value = in[base + me];
    for (uint round_number = 0; round_number < ROUNDS; round_number++) {
        EXCHANGES
    }
    out[base + me] = value;
}
