//! A suite folder and a device for adapters. No program is run: its output is given.

use farm_model::{DeviceInfo, SuiteError};
use farm_suites::{Adapter, Captured, Context, Exit, SuiteConfig};
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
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
        let cache = "/dev/null/cache".into();
        farm_suites::open(kind, SuiteConfig { path: self.root(), cache, allow_path_options: false })
    }
}

/// Visits the first of two devices, where every helper command prints `output`. A JSON object also
/// goes into the file that GoogleTest is asked for.
pub fn with_context<T>(output: &str, exit: Exit, visit: impl FnOnce(&Context) -> T) -> T {
    let siblings = [(0, "Card"), (1, "Other")].map(|(index, name)| DeviceInfo {
        index,
        name: name.into(),
        platform_name: "Platform".into(),
        ..DeviceInfo::default()
    });
    visit(&Context {
        device: &siblings[0],
        siblings: &siblings,
        cache: &std::env::temp_dir(),
        environment: &Default::default(),
        capture: &|command, _| {
            let file =
                command.arguments.iter().find_map(|a| a.strip_prefix("--gtest_output=json:"));
            if let Some(file) = file.filter(|_| output.starts_with('{')) {
                fs::write(file, output).unwrap();
            }
            Ok(Captured { exit, output: output.into() })
        },
    })
}
