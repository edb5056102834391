// Kernels with each kind of argument.

//-- by_value
typedef struct { uchar tag; uint values[3]; } Record;

kernel void test(global uint *out, char a, ushort b, float c, uint4 d, Record e) {
    out[0] = a;
    out[1] = b;
    out[2] = c;
    out[3] = d.w;
    out[4] = e.tag;
    out[5] = e.values[2];
}

//-- pointers
kernel void test(global uint *out, constant uint *table, global const uint *restrict absent) {
    out[get_global_id(0)] = absent ? 0 : table[get_global_id(0)];
}

//-- local_memory
kernel void test(global uint *out, local uint *a, local uint *b) {
    size_t me = get_local_id(0), other = get_local_size(0) - 1 - me;
    a[me] = me;
    b[me] = 1000 * me;
    barrier(CLK_LOCAL_MEM_FENCE);
    out[me] = a[other] + b[other];
}
