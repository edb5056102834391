//! Cuts an image test into pieces by format and a maths test by type, and sums up the formats and
//! types that a process has printed.

use super::invocation::Invocation;
use farm_model::DeviceInfo;

/// The largest first. These binaries loop over the three, so the pieces are the loop's own turns.
const KINDS: &[&str] = &["float", "uint", "int"];
const BY_KIND: &[&str] = &["cl_fill_images", "image_streams", "samplerless_reads"];

/// Those of core OpenCL. On a device with an extension's, the pieces fall short, and are not used.
const CHANNEL_TYPES: &[&str] = &[
    "CL_UNORM_INT8",
    "CL_SNORM_INT8",
    "CL_SIGNED_INT8",
    "CL_UNSIGNED_INT8",
    "CL_UNORM_INT16",
    "CL_SNORM_INT16",
    "CL_SIGNED_INT16",
    "CL_UNSIGNED_INT16",
    "CL_HALF_FLOAT",
    "CL_FLOAT",
    "CL_SIGNED_INT32",
    "CL_UNSIGNED_INT32",
    "CL_UNORM_SHORT_565",
    "CL_UNORM_SHORT_555",
    "CL_UNORM_INT_101010",
    "CL_UNORM_INT_101010_2",
];
const BY_CHANNEL_TYPE: &[&str] = &["cl_copy_images", "cl_read_write_images"];

/// The switches of `bruteforce` for double, float, relaxed and half, each with what a device needs
/// for that type to be on. A switch toggles, so on a device without the type it would turn it on.
const TYPES: [(&str, Option<&str>); 4] =
    [("-d", Some("cl_khr_fp64")), ("-f", None), ("-r", None), ("-g", Some("cl_khr_fp16"))];

/// The same on every device.
pub fn count(row: &Invocation, case: &str) -> u32 {
    words(row, case, &DeviceInfo::default()).len() as u32
}

/// For each piece, the words that pick it when added to the row. None if the test cannot be cut.
pub fn words(row: &Invocation, case: &str, device: &DeviceInfo) -> Vec<String> {
    if row.binary() != "bruteforce" {
        return image_words(row, case).iter().map(ToString::to_string).collect();
    }
    // With `-a`, a newer build has cut the tests already.
    if row.has_letter("adfglr") {
        return Vec::new();
    }
    let is_on = |needed: Option<&str>| needed.is_none_or(|name| device.extensions.contains(name));
    let all_but = |(own, _)| {
        let others = TYPES.iter().filter(|(switch, needed)| *switch != own && is_on(*needed));
        Vec::from_iter(others.map(|(switch, _)| *switch)).join(" ")
    };
    TYPES.map(all_but).into()
}

fn image_words(row: &Invocation, case: &str) -> &'static [&'static str] {
    // The other tests ignore the words. So does one that a newer build has cut by format already.
    let is_shape = case.starts_with(['1', '2', '3']) && !case.contains('_');
    let is_narrowed = row.arguments.iter().any(|word| {
        KINDS.contains(&word.as_str())
            || (word.starts_with("CL_") && !word.starts_with("CL_FILTER"))
    });
    match row.binary() {
        _ if !is_shape || is_narrowed => &[],
        binary if BY_KIND.contains(&binary) => KINDS,
        binary if BY_CHANNEL_TYPE.contains(&binary) => CHANNEL_TYPES,
        _ => &[],
    }
}

/// What a line adds to [`crate::Reader::coverage`].
pub fn coverage_of(line: &str) -> u32 {
    let format = line.starts_with("[CL_").then_some(line);
    let Some(case) = format.or_else(|| function_and_type(line)) else { return 0 };
    let [a, b, c, d, ..] = *blake3::hash(case.trim().as_bytes()).as_bytes();
    u32::from_le_bytes([a, b, c, d])
}

/// Of a line such as `  2:     acos fp32  rlx....Wimp pass`, whose number differs in a piece.
fn function_and_type(line: &str) -> Option<&str> {
    let rest = after_number(line)?;
    rest.get(..rest.find(" fp")? + " fp32  rlx".len())
}

/// What follows the number, if this is the line of one of `bruteforce`'s cases.
pub fn after_number(line: &str) -> Option<&str> {
    let (number, rest) = line.split_once(": ")?;
    number.trim().parse::<u32>().is_ok().then_some(rest)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_test_that_heeds_the_words_and_has_none_yet_is_cut() {
        for (command, case, pieces) in [
            ("images/test_cl_fill_images max_images", "3D", 3),
            ("images/test_image_streams CL_FILTER_NEAREST", "2Darray", 3),
            ("images/test_cl_copy_images", "2Dto3D", 16),
            ("images/test_image_streams", "image2d_from_buffer_positive", 0),
            ("images/test_image_streams", "2D_CL_FLOAT", 0),
            ("images/test_image_streams int", "2D", 0),
            ("images/test_cl_copy_images CL_FLOAT", "2D", 0),
            ("images/test_cl_get_info", "2D", 0),
            ("math_brute_force/test_bruteforce -w", "acos", 4),
            ("math_brute_force/test_bruteforce -wd", "acos", 0),
            ("math_brute_force/test_bruteforce -a", "acos", 0),
        ] {
            assert_eq!(count(&command.parse().unwrap(), case), pieces, "{command} {case}");
        }
    }

    #[test]
    fn a_type_that_the_device_lacks_is_never_toggled() {
        let row = "math_brute_force/test_bruteforce".parse().unwrap();
        let device = DeviceInfo { extensions: ["cl_khr_fp64".into()].into(), ..Default::default() };
        assert_eq!(words(&row, "acos", &device), ["-f -r", "-d -r", "-d -f", "-d -f -r"]);
    }

    #[test]
    fn a_maths_line_counts_by_its_function_and_type_alone() {
        let float = coverage_of("  2:            acos fp32     ....Wimp pass\t    1.20 @ 0x1p-1");
        assert_eq!(coverage_of("  1:            acos fp32     ..passed"), float);
        for other in ["  1:            acos fp32  rlx..", "  1:            acos fp64     .."] {
            assert!(![0, float].contains(&coverage_of(other)), "{other}");
        }
        assert_eq!(coverage_of("Testing half precision? fp16 is on"), 0);
    }
}
