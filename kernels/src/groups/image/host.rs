//! Images as the host sees them: formats, queries, transfers and errors.

use super::*;

/// A region of `PLANE`.
const ORIGIN: [usize; 3] = [3, 2, 0];
const REGION: [usize; 3] = [5, 4, 1];

pub fn tests() -> Vec<Test> {
    let tests = tests![
        required_formats,
        info,
        sampler_info,
        read_region,
        write_with_pitch,
        copy,
        fill,
        copy_to_buffer,
        copy_from_buffer,
        map,
        invalid_format,
        invalid_size,
        invalid_region,
    ];
    // A wrong error code does not mean that images do not work.
    let about = |test: Test| {
        if test.info.name.starts_with("invalid_") { test.needs(NAMES) } else { test.claims(NAMES) }
    };
    tests.into_iter().map(about).collect()
}

/// The indices of the region's pixels.
fn region() -> impl Iterator<Item = usize> {
    (0..REGION[1])
        .flat_map(|y| (0..REGION[0]).map(move |x| (ORIGIN[1] + y) * PLANE.size[0] + ORIGIN[0] + x))
}

fn plane(t: &Bench) -> Result<(Memory, Vec<Pixel>)> {
    random_image(t, CL_MEM_READ_WRITE, PLANE)
}

fn cut(pixels: &[Pixel]) -> Vec<Pixel> {
    region().map(|i| pixels[i]).collect()
}

fn paste(mut pixels: Vec<Pixel>, patch: impl IntoIterator<Item = Pixel>) -> Vec<Pixel> {
    region().zip(patch).for_each(|(i, pixel)| pixels[i] = pixel);
    pixels
}

fn required_formats(t: &Bench) -> Result {
    let kinds = [
        CL_UNORM_INT8,
        CL_UNORM_INT16,
        CL_SIGNED_INT8,
        CL_SIGNED_INT16,
        CL_SIGNED_INT32,
        CL_UNSIGNED_INT8,
        CL_UNSIGNED_INT16,
        CL_UNSIGNED_INT32,
        CL_HALF_FLOAT,
        CL_FLOAT,
    ];
    let bgra = (!t.is_embedded()).then_some([CL_BGRA, CL_UNORM_INT8]);
    for flags in [CL_MEM_READ_ONLY, CL_MEM_WRITE_ONLY] {
        let formats = t.context.image_formats(flags, CL_MEM_OBJECT_IMAGE2D)?;
        for format in kinds.map(|kind| [CL_RGBA, kind]).into_iter().chain(bgra) {
            ensure!(
                formats.contains(&format),
                "the format {format:x?} is missing for the flags {flags:#x}"
            );
        }
    }
    Ok(())
}

fn info(t: &Bench) -> Result {
    let (image, _) = plane(t)?;
    let (image, ask) = (image.raw(), |image, name| query!(clGetImageInfo(image, name)));
    equal("CL_IMAGE_FORMAT", WORDS, ask(image, CL_IMAGE_FORMAT).value()?)?;
    equal("CL_IMAGE_ELEMENT_SIZE", size_of::<Pixel>(), ask(image, CL_IMAGE_ELEMENT_SIZE).value()?)?;
    equal("CL_IMAGE_WIDTH", PLANE.size[0], ask(image, CL_IMAGE_WIDTH).value()?)?;
    equal("CL_IMAGE_HEIGHT", PLANE.size[1], ask(image, CL_IMAGE_HEIGHT).value()?)?;
    equal("CL_IMAGE_DEPTH", 0usize, ask(image, CL_IMAGE_DEPTH).value()?)
}

fn sampler_info(t: &Bench) -> Result {
    let sampler = t.context.sampler(true, CL_ADDRESS_REPEAT, CL_FILTER_LINEAR)?;
    reports!(sampler, CL_SAMPLER_NORMALIZED_COORDS, CL_TRUE)?;
    reports!(sampler, CL_SAMPLER_ADDRESSING_MODE, CL_ADDRESS_REPEAT)?;
    reports!(sampler, CL_SAMPLER_FILTER_MODE, CL_FILTER_LINEAR)
}

fn read_region(t: &Bench) -> Result {
    let (image, pixels) = plane(t)?;
    elements(&cut(&pixels), &t.queue.read_image(&image, ORIGIN, REGION)?)
}

fn write_with_pitch(t: &Bench) -> Result {
    let (image, pixels) = plane(t)?;
    let row = REGION[0] + 3;
    let host = t.random::<Pixel>(row * REGION[1]);
    let (pitch, start) = (row * size_of::<Pixel>(), host.as_ptr().cast());
    enqueue!(clEnqueueWriteImage(
        t.queue.raw(),
        image.raw(),
        CL_BLOCKING,
        ORIGIN.as_ptr(),
        REGION.as_ptr(),
        pitch,
        0,
        start
    ))?;
    holds(
        t,
        &image,
        PLANE,
        &paste(pixels, host.chunks(row).flat_map(|row| row[..REGION[0]].to_vec())),
    )
}

fn copy(t: &Bench) -> Result {
    let ((from, source), (to, pixels)) = (plane(t)?, plane(t)?);
    enqueue!(clEnqueueCopyImage(
        t.queue.raw(),
        from.raw(),
        to.raw(),
        [0; 3].as_ptr(),
        ORIGIN.as_ptr(),
        REGION.as_ptr()
    ))?;
    let corner = source.chunks(PLANE.size[0]).flat_map(|row| row[..REGION[0]].to_vec());
    holds(t, &to, PLANE, &paste(pixels, corner))
}

fn fill(t: &Bench) -> Result {
    let ((image, pixels), colour) = (plane(t)?, t.random::<Pixel>(1));
    enqueue!(clEnqueueFillImage(
        t.queue.raw(),
        image.raw(),
        colour.as_ptr().cast(),
        ORIGIN.as_ptr(),
        REGION.as_ptr()
    ))?;
    holds(t, &image, PLANE, &paste(pixels, std::iter::repeat(colour[0])))
}

fn copy_to_buffer(t: &Bench) -> Result {
    let ((image, pixels), buffer) = (plane(t)?, t.output::<Pixel>(22)?);
    enqueue!(clEnqueueCopyImageToBuffer(
        t.queue.raw(),
        image.raw(),
        buffer.raw(),
        ORIGIN.as_ptr(),
        REGION.as_ptr(),
        16
    ))?;
    let untouched = vec![[SENTINEL; 4]];
    t.expect(&buffer, &[untouched.clone(), cut(&pixels), untouched].concat())
}

fn copy_from_buffer(t: &Bench) -> Result {
    let ((image, pixels), patch) = (plane(t)?, t.random::<Pixel>(21));
    let buffer = t.buffer(&patch)?;
    enqueue!(clEnqueueCopyBufferToImage(
        t.queue.raw(),
        buffer.raw(),
        image.raw(),
        16,
        ORIGIN.as_ptr(),
        REGION.as_ptr()
    ))?;
    holds(t, &image, PLANE, &paste(pixels, patch.into_iter().skip(1)))
}

fn map(t: &Bench) -> Result {
    let (image, pixels) = plane(t)?;
    let (mut pitch, flags) = (0, CL_MAP_READ | CL_MAP_WRITE);
    let mapped = create!(clEnqueueMapImage(
        t.queue.raw(),
        image.raw(),
        CL_BLOCKING,
        flags,
        ORIGIN.as_ptr(),
        REGION.as_ptr(),
        &mut pitch,
        null_mut(),
        0,
        null(),
        null_mut(),
    ))?;
    let row = REGION[0] * size_of::<Pixel>();
    ensure!(pitch >= row, "the row pitch is {pitch}, for rows of {row} bytes");
    for y in 0..REGION[1] {
        // SAFETY: the blocking map lends the host each of the region's rows, `pitch` bytes apart.
        let bytes =
            unsafe { std::slice::from_raw_parts_mut(mapped.cast::<u8>().add(y * pitch), row) };
        bytes.iter_mut().for_each(|byte| *byte = !*byte);
    }
    enqueue!(clEnqueueUnmapMemObject(t.queue.raw(), image.raw(), mapped))?;
    let inverted = cut(&pixels).into_iter().map(|pixel| pixel.map(|channel| !channel));
    holds(t, &image, PLANE, &paste(pixels, inverted))
}

fn invalid_format(t: &Bench) -> Result {
    let image = t.context.image::<u8>(CL_MEM_READ_ONLY, [CL_RGBA, 0x7777], PLANE, &[], None);
    refused_with_any(
        "an unknown channel type",
        image,
        &[CL_INVALID_IMAGE_FORMAT_DESCRIPTOR, CL_IMAGE_FORMAT_NOT_SUPPORTED],
    )
}

fn invalid_size(t: &Bench) -> Result {
    let width = t.device.info(CL_DEVICE_IMAGE2D_MAX_WIDTH).value::<usize>()? + 1;
    let image = t.context.image::<u8>(
        CL_MEM_READ_ONLY,
        WORDS,
        Shape { size: [width, 1, 1], ..PLANE },
        &[],
        None,
    );
    refused_with_any(
        "a width over the limit",
        image,
        &[CL_INVALID_IMAGE_SIZE, CL_INVALID_IMAGE_DESCRIPTOR],
    )
}

fn invalid_region(t: &Bench) -> Result {
    refused(
        "a region beyond the edge",
        t.queue.read_image::<Pixel>(&plane(t)?.0, [1, 0, 0], PLANE.size),
        CL_INVALID_VALUE,
    )
}
