//! Images as kernels see them: each kind, the samplers' modes, and conversions of channels.

use super::*;

/// A kind of image: its name in tests and in OpenCL C, its shape, and a work-item's coordinates.
#[derive(Clone, Copy)]
struct Kind(&'static str, &'static str, Shape, &'static str);

const FLAT: Kind = Kind("2d", "image2d_t", PLANE, "(int2)(X, Y)");
const VOLUME: Kind =
    Kind("3d", "image3d_t", shape(CL_MEM_OBJECT_IMAGE3D, [5, 4, 3]), "(int4)(X, Y, Z, 0)");
const LAYERS: Kind =
    Kind("2d_array", "image2d_array_t", shape(CL_MEM_OBJECT_IMAGE2D_ARRAY, [5, 4, 3]), VOLUME.3);
const LINE: Kind = Kind("1d", "image1d_t", shape(CL_MEM_OBJECT_IMAGE1D, [37, 1, 1]), "X");
const LINES: Kind =
    Kind("1d_array", "image1d_array_t", shape(CL_MEM_OBJECT_IMAGE1D_ARRAY, [9, 4, 1]), FLAT.3);

/// The image that samplers are tried on. Powers of two keep normalized coordinates exact.
const GRID: Shape = shape(CL_MEM_OBJECT_IMAGE2D, [8, 4, 1]);

const fn shape(kind: u32, size: [usize; 3]) -> Shape {
    Shape { kind, size }
}

pub fn tests() -> Vec<Test> {
    let mut tests = tests![
        view_of_buffer.claims(NAMES),
        plane_of_buffer.needs(NAMES).claims(&["cl_khr_image2d_from_buffer"]),
        read_write.needs(NAMES).claims(&["__opencl_c_read_write_images"]),
        dimensions.claims(NAMES),
        clamp_to_edge.claims(NAMES),
        clamp_to_border.claims(NAMES),
        repeat.claims(NAMES),
        mirrored_repeat.claims(NAMES),
        linear_filter.claims(NAMES),
        constant_sampler.claims(NAMES),
        channel_order.claims(NAMES),
        write_normalized.claims(NAMES),
    ];
    for kind in [LINE, LINES, FLAT, LAYERS, VOLUME] {
        tests.push(Test::new(format!("read_{}", kind.0), move |t| read(t, kind)).claims(NAMES));
        let write = Test::new(format!("write_{}", kind.0), move |t| write(t, kind));
        tests.push(match kind.2.kind {
            CL_MEM_OBJECT_IMAGE3D => {
                write.needs(NAMES).claims(&["cl_khr_3d_image_writes", "__opencl_c_3d_image_writes"])
            }
            _ => write.claims(NAMES),
        });
    }
    tests
}

fn section(name: &str) -> Source {
    Source::section(include_str!("sampling.cl"), name)
}

fn over(shape: Shape) -> Range {
    Range { global: shape.size.into(), ..Range::default() }
}

fn for_kind(name: &str, Kind(_, image, _, place): Kind) -> Source {
    section(name).define("IMAGE", image).define("PLACE", place)
}

fn reads(t: &Bench, kind: Kind, image: &Memory, pixels: &[Pixel]) -> Result {
    t.verify(&t.kernel(&for_kind("read", kind))?, &over(kind.2), &[image], pixels)
}

fn read(t: &Bench, kind: Kind) -> Result {
    let has_volumes = !t.is_embedded() || t.device.info(CL_DEVICE_IMAGE3D_MAX_DEPTH).number()? > 0;
    require!(kind.2.kind != CL_MEM_OBJECT_IMAGE3D || has_volumes, "the device has no 3D images");
    let (image, pixels) = random_image(t, CL_MEM_READ_ONLY, kind.2)?;
    reads(t, kind, &image, &pixels)
}

fn write(t: &Bench, kind: Kind) -> Result {
    let mut source = for_kind("write", kind);
    match kind.2.kind {
        CL_MEM_OBJECT_IMAGE3D if t.has("cl_khr_3d_image_writes") => {
            source = source.enable("cl_khr_3d_image_writes")
        }
        CL_MEM_OBJECT_IMAGE3D => source = source.modern(),
        CL_MEM_OBJECT_IMAGE2D_ARRAY => {
            require!(
                !t.is_embedded() || t.has("cles_khr_2d_image_array_writes"),
                "the device cannot write 2D arrays"
            );
        }
        _ => {}
    }
    let (kernel, pixels) = (t.kernel(&source)?, t.random::<Pixel>(kind.2.pixels()));
    let (input, (image, _)) = (t.buffer(&pixels)?, random_image(t, CL_MEM_WRITE_ONLY, kind.2)?);
    kernel.set_all(&[&input, &image])?;
    t.launch(&kernel, &over(kind.2))?;
    holds(t, &image, kind.2, &pixels)
}

fn reads_buffer(t: &Bench, kind: Kind) -> Result {
    let pixels = t.random::<Pixel>(kind.2.pixels());
    let buffer = t.buffer(&pixels)?;
    reads(
        t,
        kind,
        &t.context.image::<u8>(CL_MEM_READ_ONLY, WORDS, kind.2, &[], Some(&buffer))?,
        &pixels,
    )
}

fn view_of_buffer(t: &Bench) -> Result {
    reads_buffer(
        t,
        Kind("", "image1d_buffer_t", shape(CL_MEM_OBJECT_IMAGE1D_BUFFER, [64, 1, 1]), "X"),
    )
}

fn plane_of_buffer(t: &Bench) -> Result {
    let alignment = t.device.info(CL_DEVICE_IMAGE_PITCH_ALIGNMENT).number()? as usize;
    ensure!(alignment.is_power_of_two(), "CL_DEVICE_IMAGE_PITCH_ALIGNMENT is {alignment}");
    reads_buffer(
        t,
        Kind("", FLAT.1, shape(CL_MEM_OBJECT_IMAGE2D, [alignment.max(8), 3, 1]), FLAT.3),
    )
}

fn read_write(t: &Bench) -> Result {
    if t.is_embedded() {
        // That profile requires no format of such images.
        let formats = t.context.image_formats(CL_MEM_KERNEL_READ_AND_WRITE, PLANE.kind)?;
        require!(formats.contains(&WORDS), "no kernel may both read and write 32-bit RGBA");
    }
    let kernel = t.kernel(&section("read_write").modern())?;
    let (image, pixels) = random_image(t, CL_MEM_READ_WRITE, PLANE)?;
    kernel.set(0, &image)?;
    t.launch(&kernel, &over(PLANE))?;
    holds(
        t,
        &image,
        PLANE,
        &pixels.iter().map(|pixel| pixel.map(|channel| !channel)).collect::<Vec<_>>(),
    )
}

fn dimensions(t: &Bench) -> Result {
    let (image, _) = random_image(t, CL_MEM_READ_ONLY, LAYERS.2)?;
    t.verify(&t.kernel(&section("dimensions"))?, &Range::items(1), &[&image], &[5, 4, 3, 1, 1])
}

/// Samples an image of bytes, and compares with `expected`, whose channels count from 0 to 255.
fn samples(
    t: &Bench,
    image: &Memory,
    sampler: &Sampler,
    places: &[[f32; 2]],
    expected: &[[f32; 4]],
    tolerance: f32,
) -> Result {
    let kernel = t.kernel(&section("sample"))?;
    let colours: Vec<[f32; 4]> = t.compute(
        &kernel,
        &Range::items(places.len()),
        &[image, sampler, &t.buffer(places)?],
        places.len(),
    )?;
    for ((place, expected), colour) in places.iter().zip(expected).zip(colours) {
        let actual = colour.map(|channel| channel * 255.0);
        let close = expected
            .iter()
            .zip(actual)
            .all(|(expected, actual)| (expected - actual).abs() <= tolerance);
        ensure!(close, "at {place:?}: expected {expected:?}, got {actual:?}, out of 255");
    }
    Ok(())
}

fn grid(t: &Bench, order: u32) -> Result<(Memory, Vec<[f32; 4]>)> {
    let pixels = t.random::<[u8; 4]>(GRID.pixels());
    let image = t.context.image(CL_MEM_READ_ONLY, [order, CL_UNORM_INT8], GRID, &pixels, None)?;
    Ok((image, pixels.iter().map(|pixel| pixel.map(f32::from)).collect()))
}

/// Reads the centres of pixels in and all around the image. `address` maps a coordinate into a side
/// of the image, or to the border.
fn addressing(
    t: &Bench,
    mode: u32,
    normalized: bool,
    address: fn(i32, i32) -> Option<i32>,
) -> Result {
    let (image, pixels) = grid(t, CL_RGBA)?;
    let [width, height, _] = GRID.size.map(|side| side as i32);
    let (mut places, mut expected) = (Vec::new(), Vec::new());
    for (x, y) in (-6..10).flat_map(|y| (-10..18).map(move |x| (x, y))) {
        let centre =
            |at: i32, side: i32| (at as f32 + 0.5) / if normalized { side as f32 } else { 1.0 };
        places.push([centre(x, width), centre(y, height)]);
        let inside = address(x, width).zip(address(y, height));
        expected.push(inside.map_or([0.0; 4], |(x, y)| pixels[(y * width + x) as usize]));
    }
    samples(
        t,
        &image,
        &t.context.sampler(normalized, mode, CL_FILTER_NEAREST)?,
        &places,
        &expected,
        0.01,
    )
}

fn clamp_to_edge(t: &Bench) -> Result {
    addressing(t, CL_ADDRESS_CLAMP_TO_EDGE, false, |at, side| Some(at.clamp(0, side - 1)))
}

fn clamp_to_border(t: &Bench) -> Result {
    addressing(t, CL_ADDRESS_CLAMP, false, |at, side| (0..side).contains(&at).then_some(at))
}

fn repeat(t: &Bench) -> Result {
    addressing(t, CL_ADDRESS_REPEAT, true, |at, side| Some(at.rem_euclid(side)))
}

fn mirrored_repeat(t: &Bench) -> Result {
    addressing(t, CL_ADDRESS_MIRRORED_REPEAT, true, |at, side| {
        Some(at.rem_euclid(2 * side).min((-1 - at).rem_euclid(2 * side)))
    })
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
    let (places, expected): (Vec<_>, Vec<_>) = corners.map(blend).unzip();
    samples(
        t,
        &image,
        &t.context.sampler(false, CL_ADDRESS_CLAMP_TO_EDGE, CL_FILTER_LINEAR)?,
        &places,
        &expected,
        3.0,
    )
}

fn channel_order(t: &Bench) -> Result {
    require!(!t.is_embedded(), "the embedded profile need not have CL_BGRA");
    let (image, pixels) = grid(t, CL_BGRA)?;
    let places: Vec<_> = (0..GRID.size[0]).map(|x| [x as f32 + 0.5, 0.5]).collect();
    let expected: Vec<_> = pixels.iter().map(|&[b, g, r, a]| [r, g, b, a]).collect();
    samples(
        t,
        &image,
        &t.context.sampler(false, CL_ADDRESS_NONE, CL_FILTER_NEAREST)?,
        &places,
        &expected,
        0.01,
    )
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
