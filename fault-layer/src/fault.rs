//! Which faults the environment asks for.

use std::collections::BTreeMap;
use std::sync::LazyLock;

pub const VARIABLE: &str = "FAULT_LAYER";

const KNOWN: &[&str] = &[
    "advertise",
    "amd_topology",
    "corrupt",
    "crash",
    "drop_callback",
    "drop_options",
    "drop_svm_pointer",
    "freeze_time",
    "gl_drop_properties",
    "gl_foreign_device",
    "gl_no_current_device",
    "gl_no_function",
    "gl_on_other_device",
    "gl_sharing",
    "gl_wrong_size",
    "hang",
    "hide_first_device",
    "hold_flush",
    "ignore_wait_list",
    "jitter_time",
    "lazy",
    "load",
    "low_limit",
    "mute_printf",
    "mute_status",
    "nvidia_topology",
    "only",
    "racy_atomics",
    "reverse_devices",
    "reverse_time",
    "sick",
    "skip_barrier",
    "stall",
    "sub_group_inclusive_scan",
    "sub_group_wrong_count",
    "sub_groups",
    "sub_groups_partial",
    "ulp",
    "wrong_device",
    "wrong_error",
];

static CHOSEN: LazyLock<BTreeMap<String, String>> = LazyLock::new(|| {
    let text = std::env::var(VARIABLE).unwrap_or_default();
    let faults = text.split(',').filter(|fault| !fault.is_empty());
    let pairs = faults.map(|fault| fault.split_once('=').unwrap_or((fault, "")));
    let mut chosen: BTreeMap<String, String> =
        pairs.map(|(name, value)| (name.into(), value.into())).collect();
    if chosen.get("only").is_some_and(|file| !strikes(file)) {
        chosen.clear();
    }
    chosen
});

/// Whether this process is among the percentage that the file gives, if there is a file.
fn strikes(file: &str) -> bool {
    let percent = std::fs::read_to_string(file).ok().and_then(|text| text.trim().parse().ok());
    percent.is_some_and(|percent: u8| fastrand::u8(..100) < percent)
}

/// Aborts on a misspelt fault, which would otherwise leave the driver well-behaved.
pub fn check_names() {
    for name in CHOSEN.keys() {
        assert!(
            KNOWN.contains(&name.as_str()),
            "{VARIABLE} names {name}, which is none of {KNOWN:?}"
        );
    }
}

/// What follows the `=` of a fault that is chosen.
pub fn value(name: &str) -> Option<&'static str> {
    CHOSEN.get(name).map(String::as_str)
}

pub fn chosen(name: &str) -> bool {
    CHOSEN.contains_key(name)
}

/// Whether a fault that names a file is chosen, and the file is there.
pub fn is_switched_on(name: &str) -> bool {
    value(name).is_some_and(|flag| std::path::Path::new(flag).exists())
}
