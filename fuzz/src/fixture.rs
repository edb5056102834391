//! A suite folder and a device for adapters. No program is run: its output is given.

use farm_model::{DeviceInfo, SuiteError};
use farm_suites::{Adapter, Captured, Context, Exit, SuiteConfig};
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::sync::LazyLock;
use tempfile::TempDir;

pub struct Fixture(TempDir);

impl Fixture {
    pub fn new(programs: &[&str]) -> Self {
        let fixture = Self(TempDir::new().unwrap());
        for program in programs {
            // The mark by which a GoogleTest binary is known.
            let path = fixture.write(program, "gtest_list_tests");
            fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
        }
        fixture
    }

    pub fn root(&self) -> PathBuf {
        self.0.path().join("suite")
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.root().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    pub fn open(&self, kind: &str) -> Result<Box<dyn Adapter>, SuiteError> {
        // No folder can be made below a device, so no input is answered from another's listing.
        // CTest keeps no listing there, and needs the folder for its cleanups.
        let cache = if kind == "ctest" { self.0.path() } else { "/dev/null".as_ref() };
        let cache = cache.join("cache");
        farm_suites::open(kind, SuiteConfig { path: self.root(), cache, allow_path_options: false })
    }
}

/// Visits the first of two devices, where every helper command prints `output`. It also goes into
/// the file that a listing is asked for, for GoogleTest only if it is a JSON object.
pub fn with_context<T>(output: &str, exit: Exit, visit: impl FnOnce(&Context) -> T) -> T {
    static TOOLS: LazyLock<Fixture> = LazyLock::new(|| Fixture::new(&["ctest", "pytest"]));
    // A driver that can hide the other, for the tests that must not see it.
    let siblings = [(0, "Card"), (1, "Other")].map(|(index, name)| DeviceInfo {
        index,
        name: name.into(),
        platform_name: "NVIDIA CUDA".into(),
        uuid: Some(name.into()),
        ..DeviceInfo::default()
    });
    visit(&Context {
        device: &siblings[0],
        siblings: &siblings,
        cache: &TOOLS.root().join("cache"),
        environment: &[("PATH".into(), TOOLS.root().display().to_string())].into(),
        capture: &|command, _| {
            let option = |start| command.arguments.iter().find_map(|a| a.strip_prefix(start));
            let redirected = command.arguments.get(2).filter(|_| command.program == "/bin/sh");
            let file = option("--gtest_output=json:").filter(|_| output.starts_with('{'));
            if let Some(file) = file.or(option("--farm-list=")).or(redirected.map(String::as_str)) {
                fs::write(file, output).unwrap();
            }
            Ok(Captured { exit, output: output.into() })
        },
    })
}
