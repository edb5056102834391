//! Feeds libFuzzer's bytes to the parser that `FARM_FUZZ` names. One binary links faster than many.

#![no_main]

mod expectations;
mod fixture;
mod imports;
mod input;
mod listings;
mod readers;
mod settings;
mod spool_file;

// Private to the agent. What they need of its other modules follows.
#[path = "../../agent/src/builtin.rs"]
mod builtin;
#[allow(dead_code)]
#[path = "../../agent/src/spool/mod.rs"]
mod spool;

mod internal {
    use farm_model::{CommandLine, DeviceInfo};

    pub fn device_command(_: &str, _: &str, _: &DeviceInfo, _: u32) -> CommandLine {
        CommandLine::default()
    }
}

fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap()
}

type FuzzTarget = fn(&[u8]);

const TARGETS: &[(&str, FuzzTarget)] = &[
    ("cts-list", listings::cts_list),
    ("cts-listing", listings::cts_listing),
    ("gtest-listing", listings::gtest_listing),
    ("piglit-profile", listings::piglit_profile),
    ("command-file", listings::command_file),
    ("ctest-listing", listings::ctest_listing),
    ("ctest-folder", listings::ctest_folder),
    ("pytest-listing", listings::pytest_listing),
    ("cts-output", readers::cts),
    ("gtest-output", readers::gtest),
    ("piglit-output", readers::piglit),
    ("command-output", readers::command),
    ("ctest-output", readers::ctest),
    ("pytest-output", readers::pytest),
    ("builtin-output", readers::builtin),
    ("baseline", expectations::baseline),
    ("patterns", expectations::patterns),
    ("update", expectations::update),
    ("results-csv", imports::results_csv),
    ("runner-log", imports::runner_log),
    ("selector", settings::selector),
    ("url", settings::url),
    ("config", settings::config),
    ("spool", spool_file::open),
];

static TARGET: std::sync::LazyLock<FuzzTarget> = std::sync::LazyLock::new(|| {
    let wanted = std::env::var("FARM_FUZZ").unwrap_or_default();
    let found = TARGETS.iter().find(|(name, _)| *name == wanted);
    found.expect("FARM_FUZZ must name one of TARGETS").1
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| TARGET(bytes));
