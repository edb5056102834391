// Kernels on shared virtual memory.

//-- indirect
typedef struct {
    global uint *a, *b, *c;
} Pointers;

kernel void test(global Pointers *pointers) {
    size_t i = get_global_id(0);
    pointers->a[i] += 1;
    pointers->b[i] += 1;
    pointers->c[i] += 1;
}

//-- increment
kernel void test(global uint *values) {
    values[get_global_id(0)] += 1;
}

//-- address
kernel void test(global ulong *out, global uint *values) {
    size_t i = get_global_id(0);
    out[i] = (ulong)(uintptr_t)(values + i);
}

//-- count
kernel void test(volatile global atomic_uint *count) {
    atomic_fetch_add_explicit(count, 1, memory_order_relaxed, memory_scope_all_svm_devices);
}
