// Kernels in which the work-items of a group cooperate. All have the same arguments.

#define ARGUMENTS global uint *out, global uint *in, local uint *shared
#define ME get_local_id(0)
#define SIZE get_local_size(0)
#define ID get_global_id(0)
#define BASE (ID - ME)

//-- local_barrier
kernel void test(ARGUMENTS) {
    shared[ME] = in[ID];
    BARRIER(CLK_LOCAL_MEM_FENCE);
    out[ID] = shared[SIZE - 1 - ME];
}

//-- global_barrier
kernel void test(ARGUMENTS) {
    in[ID] = ~in[ID];
    barrier(CLK_GLOBAL_MEM_FENCE);
    out[ID] = ~in[BASE + SIZE - 1 - ME];
}

//-- barrier_in_loop
kernel void test(ARGUMENTS) {
    uint sum = in[ID];
    for (uint distance = 1; distance < SIZE; distance *= 2) {
        shared[ME] = sum;
        barrier(CLK_LOCAL_MEM_FENCE);
        if (ME >= distance) sum += shared[ME - distance];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    out[ID] = sum;
}

//-- barrier_in_branch
uint mirror(local uint *shared, uint value) {
    shared[ME] = value;
    barrier(CLK_LOCAL_MEM_FENCE);
    return shared[SIZE - 1 - ME];
}

kernel void test(ARGUMENTS) {
    uint value = in[ID];
    if (get_group_id(0) % 2) value = mirror(shared, value);
    out[ID] = value;
}

//-- load_stays_before_barrier
kernel void test(ARGUMENTS) {
    shared[ME] = in[ID];
    barrier(CLK_LOCAL_MEM_FENCE);
    uint value = shared[SIZE - 1 - ME];
    barrier(CLK_LOCAL_MEM_FENCE);
    shared[ME] = value;
    barrier(CLK_LOCAL_MEM_FENCE);
    out[ID] = shared[ME];
}

//-- local_variables
kernel void test(ARGUMENTS) {
    local uint first, array[256];
    if (ME == 0) first = in[ID];
    array[ME] = in[ID];
    shared[ME] = 1;
    barrier(CLK_LOCAL_MEM_FENCE);
    out[ID] = array[SIZE - 1 - ME] + first * shared[0];
}

//-- async_copy
kernel void test(ARGUMENTS) {
    event_t copied = async_work_group_copy(shared, (global const uint *)in + BASE, SIZE, 0);
    wait_group_events(1, &copied);
    shared[ME] = ~shared[ME];
    barrier(CLK_LOCAL_MEM_FENCE);
    copied = async_work_group_copy(out + BASE, (local const uint *)shared, SIZE, 0);
    wait_group_events(1, &copied);
}

//-- async_strided_copy
kernel void test(ARGUMENTS) {
    event_t copied =
        async_work_group_strided_copy(shared, (global const uint *)in + BASE, (SIZE + 1) / 2, 2, 0);
    wait_group_events(1, &copied);
    out[ID] = shared[ME / 2];
}

//-- collective
kernel void test(ARGUMENTS) {
    uint x = in[ID];
    out[ID] = VALUE;
}
