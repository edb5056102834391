//! The drivers to use: those that the configuration declares, and those that loaders would find.

use crate::{Config, host};
use farm_model::{driver_name, text};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

const SYSTEM_VENDORS: &str = "/etc/OpenCL/vendors";

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Declared {
    pub name: String,
    /// An absolute path or a soname.
    pub library: String,
    pub env: BTreeMap<String, String>,
    pub discovered: bool,
}

pub fn declared(config: &Config) -> Vec<Declared> {
    let named =
        config.drivers.iter().filter_map(|(name, d)| Some((name.clone(), d.library.clone()?)));
    let mut drivers: Vec<_> =
        named.map(|(name, library)| (name, absolute(library), false)).collect();
    if config.discovers() {
        for library in registered(|name| config.variable(name)).into_iter().map(absolute) {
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

/// Where loaders look for drivers, besides `OCL_ICD_FILENAMES`.
pub enum Registration {
    Folder(PathBuf),
    File(PathBuf),
    Library(String),
}

impl Registration {
    pub fn find(variable: impl Fn(&str) -> Option<String>) -> Self {
        let system = PathBuf::from(variable("OPENCL_VENDOR_PATH").unwrap_or(SYSTEM_VENDORS.into()));
        match variable("OCL_ICD_VENDORS") {
            None => Self::Folder(system),
            Some(folder) if Path::new(&folder).is_dir() => Self::Folder(folder.into()),
            Some(file) if is_icd(&file) => {
                Self::File(Some(system.join(&file)).filter(|f| f.exists()).unwrap_or(file.into()))
            }
            Some(library) if library.contains(".so") => Self::Library(library),
            Some(folder) => Self::Folder(folder.into()),
        }
    }
}

/// The union of what ocl-icd and Khronos's loader would load.
fn registered(variable: impl Fn(&str) -> Option<String>) -> Vec<String> {
    let mut libraries = match Registration::find(&variable) {
        Registration::Folder(folder) => {
            let files = host::entries(&folder).unwrap_or_default().into_iter();
            files.filter(|file| is_icd(file)).filter_map(|file| in_file(&file)).collect()
        }
        Registration::File(file) => Vec::from_iter(in_file(&file)),
        Registration::Library(library) => vec![library],
    };
    let listed = variable("OCL_ICD_FILENAMES").unwrap_or_default();
    libraries.extend(listed.split(':').filter(|library| !library.is_empty()).map(Into::into));
    libraries
}

pub fn is_icd(file: impl AsRef<Path>) -> bool {
    file.as_ref().extension().is_some_and(|extension| extension == "icd")
}

fn in_file(file: &Path) -> Option<String> {
    library_in(&std::fs::read(file).ok()?)
}

/// The library that the content of an ICD file names.
pub fn library_in(bytes: &[u8]) -> Option<String> {
    text::decode(bytes).lines().map(str::trim).find(|line| !line.is_empty()).map(Into::into)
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
