//! The drivers to use: those that the configuration declares, and those that loaders would find.

use crate::Config;
use farm_model::{driver_name, text};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

const SYSTEM_VENDORS: &str = "/etc/OpenCL/vendors";

#[derive(Debug, Clone, PartialEq)]
pub struct Declared {
    pub name: String,
    /// An absolute path or a soname.
    pub library: String,
    pub env: BTreeMap<String, String>,
    pub discovered: bool,
}

pub fn declared(config: &Config) -> Vec<Declared> {
    let variable = |name: &str| {
        config.env.get(name).cloned().or(std::env::var(name).ok()).filter(|value| !value.is_empty())
    };
    let named =
        config.drivers.iter().filter_map(|(name, d)| Some((name.clone(), d.library.clone()?)));
    let mut drivers: Vec<_> =
        named.map(|(name, library)| (name, absolute(library), false)).collect();
    if config.discover.unwrap_or(drivers.is_empty()) {
        for library in registered(variable).into_iter().map(absolute) {
            let base = driver_name(&library);
            let mut names =
                std::iter::once(base.clone()).chain((2..).map(|n| format!("{base}-{n}")));
            let name = names.find(|name| drivers.iter().all(|(taken, ..)| taken != name));
            if drivers.iter().all(|(_, known, _)| *known != library) {
                drivers.push((name.unwrap_or(base), library, true));
            }
        }
    }
    let declare = |(name, library, discovered): (String, String, bool)| {
        let mut env = config.env.clone();
        env.extend(config.drivers.get(&name).map(|driver| driver.env.clone()).unwrap_or_default());
        Declared { name, library, env, discovered }
    };
    drivers.into_iter().map(declare).collect()
}

/// Tests run in other folders, where a relative path would name nothing.
fn absolute(library: String) -> String {
    if !library.contains('/') && !Path::new(&library).is_file() {
        return library;
    }
    std::path::absolute(&library).map_or(library, |path| path.to_string_lossy().into())
}

/// The union of what ocl-icd and Khronos's loader would load.
fn registered(variable: impl Fn(&str) -> Option<String>) -> Vec<String> {
    let system = PathBuf::from(variable("OPENCL_VENDOR_PATH").unwrap_or(SYSTEM_VENDORS.into()));
    let mut libraries = match variable("OCL_ICD_VENDORS") {
        None => in_folder(&system),
        Some(file) if file.ends_with(".icd") && !Path::new(&file).is_dir() => {
            in_file(&system.join(&file)).or(in_file(Path::new(&file))).into_iter().collect()
        }
        Some(library) if library.contains(".so") && !Path::new(&library).is_dir() => vec![library],
        Some(folder) => in_folder(Path::new(&folder)),
    };
    let listed = variable("OCL_ICD_FILENAMES").unwrap_or_default();
    libraries.extend(listed.split(':').filter(|library| !library.is_empty()).map(Into::into));
    libraries
}

fn in_folder(folder: &Path) -> Vec<String> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let mut files: Vec<_> = entries.map(|entry| entry.path()).collect();
    files.retain(|file| file.extension().is_some_and(|extension| extension == "icd"));
    files.sort();
    files.iter().filter_map(|file| in_file(file)).collect()
}

fn in_file(file: &Path) -> Option<String> {
    let bytes = std::fs::read(file).ok()?;
    text::decode(&bytes).lines().map(str::trim).find(|line| !line.is_empty()).map(Into::into)
}

#[cfg(test)]
mod tests {
    use super::*;

    proptest::proptest! {
        #[test]
        fn blanks_around_a_library_do_not_count(before in "\u{feff}?[ \r\n]{0,4}", library in "[a-z/.]{1,20}", after in "[ \t\r\n]{0,4}") {
            let file = tempfile::NamedTempFile::new().unwrap();
            std::fs::write(&file, format!("{before}{library}{after}")).unwrap();
            proptest::prop_assert_eq!(in_file(file.path()), Some(library));
        }
    }

    #[test]
    fn every_place_of_registration_counts() {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("a.icd"), "liba.so \r\n").unwrap();
        std::fs::write(folder.path().join("a.icd.disabled"), "libold.so").unwrap();
        let root = folder.path().to_str().unwrap();
        let check = |variables: &[(&str, &str)], expected: &[&str]| {
            let variable = |name: &str| variables.iter().find(|v| v.0 == name).map(|v| v.1.into());
            assert_eq!(registered(variable), expected, "{variables:?}");
        };
        check(&[("OCL_ICD_VENDORS", root)], &["liba.so"]);
        check(&[("OCL_ICD_VENDORS", "libb.so.1")], &["libb.so.1"]);
        check(&[("OCL_ICD_VENDORS", "a.icd"), ("OPENCL_VENDOR_PATH", root)], &["liba.so"]);
        let filenames = ("OCL_ICD_FILENAMES", "libb.so:libc.so");
        check(&[("OCL_ICD_VENDORS", "/nowhere"), filenames], &["libb.so", "libc.so"]);
    }
}
