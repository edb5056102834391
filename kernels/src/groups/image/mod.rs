//! Images and samplers.

mod host;
mod kinds;
mod sampling;

use super::prelude::*;

const NAMES: &[&str] = &[feature::IMAGES, "__opencl_c_images"];

/// A format that every device has, and whose pixels pass through a kernel unchanged.
const WORDS: Format = [CL_RGBA, CL_UNSIGNED_INT32];
type Pixel = [u32; 4];

const PLANE: Shape = Shape { kind: CL_MEM_OBJECT_IMAGE2D, size: [13, 7, 1] };

pub fn tests() -> Vec<Test> {
    [host::tests(), kinds::tests(), sampling::tests(), kinds::reads_and_writes()].concat()
}

fn section(name: &str) -> Source {
    Source::section(include_str!("image.cl"), name)
}

fn over(shape: Shape) -> Range {
    Range { global: shape.size.into(), ..Range::default() }
}

fn random_image(t: &Bench, flags: u64, shape: Shape) -> Result<(Memory, Vec<Pixel>)> {
    let pixels = t.random(shape.pixels());
    Ok((t.context.image(flags, WORDS, shape, &pixels, None)?, pixels))
}

fn holds(t: &Bench, image: &Memory, shape: Shape, expected: &[Pixel]) -> Result {
    elements(expected, &t.queue.read_image(image, [0; 3], shape.size)?)
}
