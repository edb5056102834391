//! Cuts an image test into pieces by format, and sums up the formats that a process has printed.

use super::invocation::Invocation;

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

/// The words of which each, added to the row, picks one piece. None if the test cannot be cut.
pub fn words(row: &Invocation, case: &str) -> &'static [&'static str] {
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

/// What a line adds to [`crate::Reader::coverage`]. A test announces each format in brackets.
pub fn coverage_of(line: &str) -> u32 {
    if !line.starts_with("[CL_") {
        return 0;
    }
    let [a, b, c, d, ..] = *blake3::hash(line.trim_end().as_bytes()).as_bytes();
    u32::from_le_bytes([a, b, c, d])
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
        ] {
            assert_eq!(words(&command.parse().unwrap(), case).len(), pieces, "{command} {case}");
        }
    }
}
