//! Images, and blocking transfers to and from them.

use super::*;
use bytemuck::Pod;

/// A channel order and a channel type.
pub type Format = [u32; 2];

/// An image's kind, and its extent as a transfer's region counts it.
#[derive(Debug, Clone, Copy)]
pub struct Shape {
    pub kind: cl_mem_object_type,
    pub size: [usize; 3],
}

impl Shape {
    pub fn pixels(self) -> usize {
        self.size.iter().product()
    }
}

impl Context {
    /// Makes an image that starts with `content`, or that is a view of `buffer`.
    pub fn image<T: Pod>(
        &self,
        flags: u64,
        [order, kind]: Format,
        shape: Shape,
        content: &[T],
        buffer: Option<&Memory>,
    ) -> Result<Memory> {
        let [width, second, third] = shape.size;
        let (height, depth, layers) = match shape.kind {
            CL_MEM_OBJECT_IMAGE1D_ARRAY => (0, 0, second),
            CL_MEM_OBJECT_IMAGE2D => (second, 0, 0),
            CL_MEM_OBJECT_IMAGE2D_ARRAY => (second, 0, third),
            CL_MEM_OBJECT_IMAGE3D => (second, third, 0),
            _ => (0, 0, 0),
        };
        let description = cl_image_desc {
            image_type: shape.kind,
            image_width: width,
            image_height: height,
            image_depth: depth,
            image_array_size: layers,
            image_row_pitch: 0,
            image_slice_pitch: 0,
            num_mip_levels: 0,
            num_samples: 0,
            buffer: buffer.map_or(null_mut(), Memory::raw),
        };
        let format = cl_image_format { image_channel_order: order, image_channel_data_type: kind };
        let (flags, host) = match content {
            [] => (flags, null_mut()),
            _ => (flags | CL_MEM_COPY_HOST_PTR, content.as_ptr().cast_mut().cast()),
        };
        create!(clCreateImage(self.raw(), flags, &format, &description, host)).map(Memory::own)
    }

    pub fn image_formats(&self, flags: u64, kind: cl_mem_object_type) -> Result<Vec<Format>> {
        let ask = |room, formats, count| {
            call!(clGetSupportedImageFormats(self.raw(), flags, kind, room, formats, count))
        };
        let mut count = 0;
        ask(0, null_mut(), &mut count)?;
        let mut formats = vec![[0; 2]; count as usize];
        if count > 0 {
            ask(count, formats.as_mut_ptr().cast(), null_mut())?;
        }
        Ok(formats)
    }

    pub fn sampler(&self, normalized: bool, addressing: u32, filter: u32) -> Result<Sampler> {
        create!(clCreateSampler(self.raw(), normalized.into(), addressing, filter))
            .map(Sampler::own)
    }
}

impl Queue {
    /// `P` is a whole pixel.
    pub fn read_image<P: Pod>(
        &self,
        image: &Memory,
        origin: [usize; 3],
        region: [usize; 3],
    ) -> Result<Vec<P>> {
        let mut pixels = unwritten::<P>(region.iter().product());
        let host = pixels.as_mut_ptr().cast();
        enqueue!(clEnqueueReadImage(
            self.raw(),
            image.raw(),
            CL_BLOCKING,
            origin.as_ptr(),
            region.as_ptr(),
            0,
            0,
            host
        ))?;
        Ok(pixels)
    }
}
