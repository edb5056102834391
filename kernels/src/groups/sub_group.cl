// Reports each work-item's sub-group beside its result, since the driver chooses the partition.

//-- expression
kernel void test(global uint4 *out, global const uint *in, local uint *shared) {
    uint x = in[get_global_id(0)];
    uint lane = get_sub_group_local_id(), size = get_sub_group_size();
    local uint *ours = shared + get_sub_group_id() * get_max_sub_group_size();
    uint value = (VALUE);
    out[get_global_id(0)] = (uint4)(get_sub_group_id(), lane, size, value);
}
