// Prints, and keeps what printf returns. `seven` comes from the host, so nothing is folded away.

//-- print
kernel void test(global int *out, int seven) {
    int me = get_global_id(0);
    out[me] = printf(ARGUMENTS);
}
