// Constructs of OpenCL C. Each kernel maps a random `in` to `out`.

#define ARGUMENTS global uint *out, global const uint *in
#define I get_global_id(0)

//-- control_flow
kernel void test(ARGUMENTS) {
    uint x = in[I], sum = 0;
    for (uint n = 0; n < x % 13; n++) {
        switch ((x >> n) & 3) {
        case 0: continue;
        case 1: sum += 1;
        case 2: sum += 10; break;
        default: goto done;
        }
    }
done:
    out[I] = sum;
}

//-- private_array
kernel void test(ARGUMENTS) {
    uint table[16];
    for (uint n = 0; n < 16; n++) table[(n + in[I]) % 16] = n;
    out[I] = table[in[I] >> 28];
}

//-- constant_table
constant uint primes[] = {2, 3, 5, 7, 11, 13, 17, 19};

kernel void test(ARGUMENTS) {
    out[I] = primes[in[I] % 8];
}

//-- struct_layout
typedef struct { uchar a; uint b; ushort3 c; } Padded;
typedef struct __attribute__((packed)) { uchar a; uint b; } Packed;

kernel void test(ARGUMENTS) {
    Padded padded = {1, in[I], (ushort3)2}, copy = padded;
    out[I] = copy.b + 10000 * sizeof(Padded) + 100 * sizeof(Packed) + sizeof(float3);
}

//-- swizzles
kernel void test(ARGUMENTS) {
    uint8 v = (uint8)(0, 1, 2, 3, 4, 5, 6, 7) + in[I];
    v.s70 = v.s07;
    uint4 w = v.even * 3 + v.hi.wzyx;
    out[I] = w.x ^ w.y << 1 ^ w.z << 2 ^ w.w << 3;
}

//-- vector_comparison
kernel void test(ARGUMENTS) {
    int2 less = (uint2)(in[I], 1u << 31) < (uint2)(1u << 31, in[I]);
    uint2 chosen = select((uint2)(1, 2), (uint2)(10, 20), (uint2)(in[I], 1));
    out[I] = (less.x & 0xf00) + chosen.x + chosen.y + 0x1000 * any(less) + 0x2000 * all(less);
}

//-- shuffle
kernel void test(ARGUMENTS) {
    uint4 low = (uint4)(10, 11, 12, 13), high = low + 4;
    uint2 mask = (uint2)(in[I], in[I] >> 8);
    out[I] = shuffle(low, mask).x * 100 + shuffle2(low, high, mask).y;
}

//-- unaligned_vectors
kernel void test(ARGUMENTS) {
    if (I % 4 == 0) {
        vstore3(vload3(0, in + I + 1).zyx, 0, out + I + 1);
        out[I] = in[I];
    }
}

//-- byte_stores
// Neighbouring work-items write the bytes of one word.
kernel void test(ARGUMENTS) {
    for (size_t n = I; n < 4 * get_global_size(0); n += get_global_size(0))
        ((global uchar *)out)[n] = ~((global const uchar *)in)[n];
}

//-- geometry
kernel void test(ARGUMENTS) {
    float scale = in[I] % 8 + 1;
    float4 a = (float4)(2, 3, 6, 0) * scale, b = (float4)(1, 0, 2, 0);
    out[I] = 1000000 * (uint)rint(length(a)) + 10000 * (uint)rint(cross(a, b).x)
           + 10 * (uint)rint(dot(a, b)) + (uint)rint(7 * normalize(a).y);
}

//-- kernel_calls_kernel
kernel void inner(global uint *place, uint value) {
    *place = ~value;
}

kernel void test(ARGUMENTS) {
    inner(out + I, in[I]);
}

//-- generic_address_space
// Only the cast to the pointer's own space is checked: with flat memory the others may succeed too.
uint tagged(uint *p, uint space) {
    bool casts = space == 0 ? to_global(p) != 0 : space == 1 ? to_local(p) != 0 : to_private(p) != 0;
    return *p * 2 + casts;
}

kernel void test(ARGUMENTS) {
    local uint shared[64];
    uint x = in[I], mine = x;
    out[I] = shared[get_local_id(0)] = x;
    uint *p = out + I;
    if (x % 3 == 1) p = shared + get_local_id(0);
    if (x % 3 == 2) p = &mine;
    out[I] = tagged(p, x % 3);
}

//-- program_scope_variable
global uint totals[64] = {5};

kernel void test(ARGUMENTS) {
    out[I] = totals[I] += in[I];
}

//-- pipes
kernel void produce(global const uint *in, write_only pipe uint channel) {
    uint x = in[I];
    write_pipe(channel, &x);
}

kernel void test(global uint *out, read_only pipe uint channel) {
    uint x;
    if (read_pipe(channel, &x) == 0) out[I] = x;
}

//-- device_enqueue
kernel void test(ARGUMENTS) {
    if (I == 0)
        enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_WAIT_KERNEL,
                       ndrange_1D(get_global_size(0)), ^{ out[I] = ~in[I]; });
}
