//! Each kind of image, as kernels read and write it.

use super::*;

/// A kind of image.
#[derive(Clone, Copy)]
struct Kind {
    /// Its type in OpenCL C.
    image: &'static str,
    shape: Shape,
    /// A work-item's coordinates in it.
    place: &'static str,
}

const FLAT: Kind = Kind { image: "image2d_t", shape: PLANE, place: "(int2)(X, Y)" };
const VOLUME: Kind = Kind {
    image: "image3d_t",
    shape: shape(CL_MEM_OBJECT_IMAGE3D, [5, 4, 3]),
    place: "(int4)(X, Y, Z, 0)",
};
const LAYERS: Kind = Kind {
    image: "image2d_array_t",
    shape: shape(CL_MEM_OBJECT_IMAGE2D_ARRAY, [5, 4, 3]),
    ..VOLUME
};
const LINE: Kind =
    Kind { image: "image1d_t", shape: shape(CL_MEM_OBJECT_IMAGE1D, [37, 1, 1]), place: "X" };
const LINES: Kind =
    Kind { image: "image1d_array_t", shape: shape(CL_MEM_OBJECT_IMAGE1D_ARRAY, [9, 4, 1]), ..FLAT };

const fn shape(kind: u32, size: [usize; 3]) -> Shape {
    Shape { kind, size }
}

pub fn tests() -> Vec<Test> {
    tests![
        view_of_buffer.claims(NAMES),
        plane_of_buffer.needs(NAMES).claims(&["cl_khr_image2d_from_buffer"]),
        read_write.needs(NAMES).claims(&["__opencl_c_read_write_images"]),
        dimensions.claims(NAMES),
    ]
}

pub fn reads_and_writes() -> Vec<Test> {
    let mut tests = Vec::new();
    let kinds =
        [("1d", LINE), ("1d_array", LINES), ("2d", FLAT), ("2d_array", LAYERS), ("3d", VOLUME)];
    for (name, kind) in kinds {
        tests.push(Test::new(format!("read_{name}"), move |t| read(t, kind)).claims(NAMES));
        let write = Test::new(format!("write_{name}"), move |t| write(t, kind));
        tests.push(match kind.shape.kind {
            CL_MEM_OBJECT_IMAGE3D => {
                write.needs(NAMES).claims(&["cl_khr_3d_image_writes", "__opencl_c_3d_image_writes"])
            }
            _ => write.claims(NAMES),
        });
    }
    tests
}

fn for_kind(name: &str, Kind { image, place, .. }: Kind) -> Source {
    section(name).define("IMAGE", image).define("PLACE", place)
}

fn reads(t: &Bench, kind: Kind, image: &Memory, pixels: &[Pixel]) -> Result {
    t.verify(&t.kernel(&for_kind("read", kind))?, &over(kind.shape), &[image], pixels)
}

fn read(t: &Bench, kind: Kind) -> Result {
    let has_volumes = !t.is_embedded() || t.device.info(CL_DEVICE_IMAGE3D_MAX_DEPTH).number()? > 0;
    require!(
        kind.shape.kind != CL_MEM_OBJECT_IMAGE3D || has_volumes,
        "the device has no 3D images"
    );
    let (image, pixels) = random_image(t, CL_MEM_READ_ONLY, kind.shape)?;
    reads(t, kind, &image, &pixels)
}

fn write(t: &Bench, kind: Kind) -> Result {
    let mut source = for_kind("write", kind);
    match kind.shape.kind {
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
    let (kernel, pixels) = (t.kernel(&source)?, t.random::<Pixel>(kind.shape.pixels()));
    let (input, (image, _)) = (t.buffer(&pixels)?, random_image(t, CL_MEM_WRITE_ONLY, kind.shape)?);
    kernel.set_all(&[&input, &image])?;
    t.launch(&kernel, &over(kind.shape))?;
    holds(t, &image, kind.shape, &pixels)
}

fn reads_buffer(t: &Bench, kind: Kind) -> Result {
    let pixels = t.random::<Pixel>(kind.shape.pixels());
    let buffer = t.buffer(&pixels)?;
    reads(
        t,
        kind,
        &t.context.image::<u8>(CL_MEM_READ_ONLY, WORDS, kind.shape, &[], Some(&buffer))?,
        &pixels,
    )
}

fn view_of_buffer(t: &Bench) -> Result {
    let shape = shape(CL_MEM_OBJECT_IMAGE1D_BUFFER, [64, 1, 1]);
    reads_buffer(t, Kind { image: "image1d_buffer_t", shape, ..LINE })
}

fn plane_of_buffer(t: &Bench) -> Result {
    let alignment = t.device.info(CL_DEVICE_IMAGE_PITCH_ALIGNMENT).number()? as usize;
    ensure!(alignment.is_power_of_two(), "CL_DEVICE_IMAGE_PITCH_ALIGNMENT is {alignment}");
    reads_buffer(t, Kind { shape: Shape { size: [alignment.max(8), 3, 1], ..PLANE }, ..FLAT })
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
    let (image, _) = random_image(t, CL_MEM_READ_ONLY, LAYERS.shape)?;
    t.verify(&t.kernel(&section("dimensions"))?, &Range::items(1), &[&image], &[5, 4, 3, 1, 1])
}
