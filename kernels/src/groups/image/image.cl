// Kernels that read and write images. The range is the image's extent.

#define X (int)get_global_id(0)
#define Y (int)get_global_id(1)
#define Z (int)get_global_id(2)
#define INDEX ((Z * get_global_size(1) + Y) * get_global_size(0) + X)

//-- read
kernel void test(global uint4 *out, read_only IMAGE image) {
    out[INDEX] = read_imageui(image, PLACE);
}

//-- write
kernel void test(global const uint4 *in, write_only IMAGE image) {
    write_imageui(image, PLACE, in[INDEX]);
}

//-- read_write
kernel void test(read_write image2d_t image) {
    write_imageui(image, (int2)(X, Y), ~read_imageui(image, (int2)(X, Y)));
}

//-- dimensions
kernel void test(global int *out, read_only image2d_array_t image) {
    out[0] = get_image_width(image);
    out[1] = get_image_height(image);
    out[2] = get_image_array_size(image);
    out[3] = get_image_channel_order(image) == CLK_RGBA;
    out[4] = get_image_channel_data_type(image) == CLK_UNSIGNED_INT32;
}

//-- sample
kernel void test(global float4 *out, read_only image2d_t image, sampler_t sampler,
                 global const float2 *places) {
    out[X] = read_imagef(image, sampler, places[X]);
}

//-- constant_sampler
constant sampler_t edge = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_NEAREST;

kernel void test(global int4 *out, read_only image2d_t image) {
    out[INDEX] = read_imagei(image, edge, (int2)(X + 1, Y));
}

//-- write_float
kernel void test(global const float4 *in, write_only image2d_t image) {
    write_imagef(image, (int2)(X, Y), in[INDEX]);
}
