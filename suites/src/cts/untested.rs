//! Recognises the tests that the harness calls passed although they have tested nothing.
//!
//! Words such as "skipping" prove nothing alone: `geom_cross` prints them after its float cases.
//! So each line here is tied to the tests in whose source it comes before all work, or to a line
//! that shows work.

use super::invocation::Invocation;
use super::options::IMAGE_BINARIES;
use super::pieces::after_number;
use crate::reason::quote;
use farm_model::{DeviceInfo, NOTHING_TESTED};

/// Watches the lines of one test.
pub struct Untested {
    /// Parts of the lines by which the test says that it leaves something out, the most telling
    /// first. Once one has been seen, only those before it stay.
    notices: &'static [&'static str],
    /// Whether a line shows that something was tested all the same.
    shows_work: fn(&str) -> bool,
    reason: Option<String>,
    has_worked: bool,
}

impl Untested {
    pub fn new(row: &Invocation, test: &str, device: &DeviceInfo) -> Self {
        let (binary, certain) = (row.binary(), known_in_advance(row, test, device));
        // These two pass over the types that are absent or turned off without a word.
        let is_silent = binary == "conversions" || (binary == "bruteforce" && row.has_letter("f"));
        let silent = is_silent.then_some("the device lacks the types, or the row turns them off");
        Self {
            notices: notices(binary, test),
            shows_work: if certain.is_some() { |_| false } else { work(binary) },
            reason: certain.or(silent).map(String::from),
            has_worked: false,
        }
    }

    pub fn note(&mut self, line: &str) {
        self.has_worked = self.has_worked || (self.shows_work)(line);
        if let Some(rank) = self.notices.iter().position(|notice| line.contains(notice)) {
            self.notices = &self.notices[..rank];
            self.reason = Some(quote(line));
        }
    }

    /// Why a pass would be a skip.
    pub fn reason(&self) -> Option<String> {
        let reason = self.reason.as_ref().filter(|_| !self.has_worked)?;
        Some(format!("{NOTHING_TESTED}: {reason}"))
    }
}

/// The tests that return at once and print nothing about it.
fn known_in_advance(row: &Invocation, test: &str, device: &DeviceInfo) -> Option<&'static str> {
    let lacks = |extension| !device.extensions.contains(extension);
    match (row.binary(), test) {
        ("cl_copy_images" | "cl_read_write_images", _)
            if test.contains("1Dbuffer") && row.has("test_mipmaps") =>
        {
            Some("an image from a buffer has no mipmaps")
        }
        ("buffers", "buffer_map_read_long" | "buffer_map_read_ulong")
            if device.profile.contains("EMBEDDED") && lacks("cles_khr_int64") =>
        {
            Some("the device has no 64-bit integers")
        }
        ("api", "min_max_double_fp_config") if lacks("cl_khr_fp64") => {
            Some("the device has no doubles")
        }
        _ => None,
    }
}

const NO_LONGS: &str = "Device does not support 64-bit integers. Skipping test.";

fn notices(binary: &str, test: &str) -> &'static [&'static str] {
    match (binary, test) {
        ("allocations", _) => &["Can not test image allocation because"],
        ("api", "get_image3d_info") => &["Device doesn't support 3D images"],
        ("api", "min_max_write_image_args") => &["Skipping test (implicitly passes)"],
        ("api", "native_kernel") => &["Device does not support CL_EXEC_NATIVE_KERNEL"],
        ("api", "queue_hint") => &["cl_khr_throttle_hints is not supported"],
        ("api", "queue_properties") => &["cl_khr_create_command_queue is not supported"],
        ("atomics", _) => &["Base atomics not supported", "Global int32 not supported"],
        ("basic", "explicit_s2v_double") => &["Extension cl_khr_fp64 not supported"],
        ("basic", "image_r8") => &["Image type not supported; skipping test"],
        ("basic", "kernel_memory_alignment_constant") => &["Allowing device to escape testing"],
        ("basic", _) => &["Device does not support extended async copies"],
        ("bruteforce", _) => &["skipping function.", "Skipping function #"],
        ("buffers", "image_migrate") => &["Device does not support images"],
        ("buffers", _) => &[NO_LONGS, "Unable to run dual-device sub-buffer test"],
        ("c11_atomics", _) => &["SVM_ATOMICS not supported", "Skipping atomic_flag test"],
        // It passes over the formats that the row does not ask for without a word.
        ("cl_copy_images", _) => &["cl_khr_mipmap_image", "Skipping mipmapped", " tests..."],
        ("compiler", "options_denorm_cache") => &["Device does not support denormalized"],
        ("contractions", _) => &["Double is not supported, test not run"],
        ("device_partition", _) => &["is not supported on device", "Maximal number of sub-devices"],
        ("events", _) => {
            &["Device does not support out-of-order exec mode", "Failed to obtain two devices"]
        }
        ("gl" | "gles", _) => &[
            "Test not run because",
            "skipping fence sync test",
            "does not support fence/sync",
            "does not support 3D image writes",
            "Device does not support images",
            "Renderbuffers are not supported",
        ],
        ("integer_ops", _) if test.split('_').any(|word| word == "long" || word == "ulong") => {
            &["64 bit integers are not supported on this device", "kipping long test"]
        }
        ("integer_ops", _) => &["kipping long test"],
        ("mem_host_flags", _) => &["Images are not supported by the device"],
        ("multiples", "two_devices") => &["unable to get two devices"],
        ("pipes", _) => &[NO_LONGS, "is not supported on this plat", "Only 1 subgroup per"],
        ("printf", _) if test.starts_with("vector_") => &["Long is not supported, test not run"],
        ("profiling", _) => &["Long types unsupported"],
        ("select", _) => {
            &["Skipping double because", "Skipping half because", "Long types unsupported"]
        }
        ("spir", _) => &["Skipped. (Cannot run on device"],
        ("spirv_new", _) if test.contains("double") || test.contains("half") => {
            &["not supported; skipping double tests", "not supported; skipping half tests"]
        }
        ("svm", _) => &["test not executed"],
        ("thread_dimensions", _) => &["Wimpy mode enabled, skipping", "when device only supports"],
        _ if IMAGE_BINARIES.contains(&binary) => &[
            "does not support cl_khr_mipmap_image",
            "Skipping mipmapped image",
            "Skipping 3d image write test",
            "3D image is not supported, test not run",
            "READ_WRITE_IMAGE tests skipped",
            "tests a feature not supported by the device version",
            "No formats supported for",
            "NOT RUNNING:",
        ],
        _ => &[],
    }
}

fn work(binary: &str) -> fn(&str) -> bool {
    match binary {
        "api" => |line| line.starts_with("Testing cl_khr_"),
        "atomics" => |line| line.starts_with("\tlocal ") || line.starts_with("\tglobal "),
        "bruteforce" => |line| after_number(line).is_some() || ["half", "double"].contains(&line),
        "c11_atomics" => |line| line.starts_with('\t') && line.ends_with("..."),
        // With `-l` it only builds.
        "conversions" => |line| line.contains("Testing...") || line.starts_with("Building "),
        "device_partition" => |line| line.starts_with("Testing on all devices in context"),
        "spir" => |line| line.ends_with(" passed.") || line.ends_with("Passed"),
        // Each format's line, such as `[CL_RGBA CL_FLOAT 4]`.
        _ if IMAGE_BINARIES.contains(&binary) => |line| line.starts_with("[CL_"),
        _ => |_| false,
    }
}
