//! The samplers' modes, and conversions of channels.

use super::*;

/// The image that samplers are tried on. Powers of two keep normalized coordinates exact.
const GRID: Shape = Shape { size: [8, 4, 1], ..PLANE };

/// A test's name, its addressing mode, whether its coordinates are normalized, and a function that
/// maps a coordinate into a side of the image, or to the border.
type Addressing = (&'static str, u32, bool, fn(i32, i32) -> Option<i32>);

const ADDRESSING: &[Addressing] = &[
    ("clamp_to_edge", CL_ADDRESS_CLAMP_TO_EDGE, false, |at, side| Some(at.clamp(0, side - 1))),
    ("clamp_to_border", CL_ADDRESS_CLAMP, false, |at, side| (0..side).contains(&at).then_some(at)),
    ("repeat", CL_ADDRESS_REPEAT, true, |at, side| Some(at.rem_euclid(side))),
    ("mirrored_repeat", CL_ADDRESS_MIRRORED_REPEAT, true, |at, side| {
        Some(at.rem_euclid(2 * side).min((-1 - at).rem_euclid(2 * side)))
    }),
];

pub fn tests() -> Vec<Test> {
    let tabled = ADDRESSING.iter().map(|&row| Test::new(row.0, move |t| addressing(t, row)));
    let others = tests![linear_filter, constant_sampler, channel_order, write_normalized];
    tabled.chain(others).map(|test| test.claims(NAMES)).collect()
}

/// A place in an image of bytes, and its colour, whose channels count from 0 to 255.
type Sample = ([f32; 2], [f32; 4]);

fn check(t: &Bench, image: &Memory, sampler: &Sampler, samples: &[Sample], slack: f32) -> Result {
    let kernel = t.kernel(&section("sample"))?;
    let places: Vec<_> = samples.iter().map(|(place, _)| *place).collect();
    let (input, range) = (t.buffer(&places)?, Range::items(places.len()));
    let colours: Vec<[f32; 4]> =
        t.compute(&kernel, &range, &[image, sampler, &input], places.len())?;
    for ((place, expected), colour) in samples.iter().zip(colours) {
        let actual = colour.map(|channel| channel * 255.0);
        let close = expected
            .iter()
            .zip(actual)
            .all(|(expected, actual)| (expected - actual).abs() <= slack);
        ensure!(close, "at {place:?}: expected {expected:?}, got {actual:?}, out of 255");
    }
    Ok(())
}

fn grid(t: &Bench, order: u32) -> Result<(Memory, Vec<[f32; 4]>)> {
    let pixels = t.random::<[u8; 4]>(GRID.pixels());
    let image = t.context.image(CL_MEM_READ_ONLY, [order, CL_UNORM_INT8], GRID, &pixels, None)?;
    Ok((image, pixels.iter().map(|pixel| pixel.map(f32::from)).collect()))
}

/// Reads the centres of pixels in and all around the image.
fn addressing(t: &Bench, (_, mode, normalized, address): Addressing) -> Result {
    let (image, pixels) = grid(t, CL_RGBA)?;
    let [width, height, _] = GRID.size.map(|side| side as i32);
    let mut samples = Vec::new();
    for (x, y) in (-6..10).flat_map(|y| (-10..18).map(move |x| (x, y))) {
        let centre =
            |at: i32, side: i32| (at as f32 + 0.5) / if normalized { side as f32 } else { 1.0 };
        let inside = address(x, width).zip(address(y, height));
        let colour = inside.map_or([0.0; 4], |(x, y)| pixels[(y * width + x) as usize]);
        samples.push(([centre(x, width), centre(y, height)], colour));
    }
    let sampler = t.context.sampler(normalized, mode, CL_FILTER_NEAREST)?;
    check(t, &image, &sampler, &samples, 0.01)
}

/// The specification bounds no filter's error, so the weights are ones that any hardware holds
/// exactly, and the tolerance is wide.
fn linear_filter(t: &Bench) -> Result {
    let (image, pixels) = grid(t, CL_RGBA)?;
    let width = GRID.size[0];
    let corners = (0..GRID.pixels() - width).filter(|i| i % width < width - 1);
    let blend = |i: usize| {
        let weights = [(0, 0.375), (1, 0.125), (width, 0.375), (width + 1, 0.125)];
        let colour = [0, 1, 2, 3]
            .map(|c| weights.iter().map(|(step, weight)| pixels[i + step][c] * weight).sum());
        ([(i % width) as f32 + 0.75, (i / width) as f32 + 1.0], colour)
    };
    let samples: Vec<_> = corners.map(blend).collect();
    let sampler = t.context.sampler(false, CL_ADDRESS_CLAMP_TO_EDGE, CL_FILTER_LINEAR)?;
    check(t, &image, &sampler, &samples, 3.0)
}

fn channel_order(t: &Bench) -> Result {
    require!(!t.is_embedded(), "the embedded profile need not have CL_BGRA");
    let (image, pixels) = grid(t, CL_BGRA)?;
    let places = (0..GRID.size[0]).map(|x| [x as f32 + 0.5, 0.5]);
    let samples: Vec<_> = places.zip(pixels.iter().map(|&[b, g, r, a]| [r, g, b, a])).collect();
    let sampler = t.context.sampler(false, CL_ADDRESS_NONE, CL_FILTER_NEAREST)?;
    check(t, &image, &sampler, &samples, 0.01)
}

fn constant_sampler(t: &Bench) -> Result {
    let pixels = t.random::<[i8; 4]>(PLANE.pixels());
    let image =
        t.context.image(CL_MEM_READ_ONLY, [CL_RGBA, CL_SIGNED_INT8], PLANE, &pixels, None)?;
    let width = PLANE.size[0];
    let right_of = |i: usize| pixels[i + usize::from(i % width < width - 1)].map(i32::from);
    let expected: Vec<_> = (0..pixels.len()).map(right_of).collect();
    t.verify(&t.kernel(&section("constant_sampler"))?, &over(PLANE), &[&image], &expected)
}

/// Each channel is a little above a step, where every permitted rounding agrees, or out of range.
fn write_normalized(t: &Bench) -> Result {
    let steps: Vec<_> = t
        .random::<[u16; 4]>(PLANE.pixels())
        .iter()
        .map(|pixel| pixel.map(|c| i32::from(c % 320) - 32))
        .collect();
    let colours: Vec<_> =
        steps.iter().map(|pixel| pixel.map(|step| (step as f32 + 0.1) / 255.0)).collect();
    let image =
        t.context.image::<u8>(CL_MEM_WRITE_ONLY, [CL_RGBA, CL_UNORM_INT8], PLANE, &[], None)?;
    let (kernel, input) = (t.kernel(&section("write_float"))?, t.buffer(&colours)?);
    kernel.set_all(&[&input, &image])?;
    t.launch(&kernel, &over(PLANE))?;
    let expected: Vec<_> =
        steps.iter().map(|pixel| pixel.map(|step| step.clamp(0, 255) as u8)).collect();
    elements(&expected, &t.queue.read_image(&image, [0; 3], PLANE.size)?)
}
