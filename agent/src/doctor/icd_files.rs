//! The folder in which drivers register, and its files.

use super::{Finding, user};
use crate::drivers::{Registration, is_icd, library_in};
use crate::{Config, host};
use std::path::{Path, PathBuf};

#[derive(Default)]
pub struct Registry {
    pub findings: Vec<Finding>,
    /// Each with the library that it names.
    files: Vec<(PathBuf, String)>,
}

impl Registry {
    /// Empty where the configuration wants only its own drivers.
    pub fn read(config: &Config) -> Self {
        let mut registry = Self::default();
        if !config.discovers() {
            return registry;
        }
        if let Some(chosen) = config.variable("OCL_ICD_VENDORS") {
            let state = format!("has {chosen} used in place of the system's folder");
            registry.findings.push(Finding::ok("OCL_ICD_VENDORS", state));
        }
        match Registration::find(|name| config.variable(name)) {
            Registration::Folder(folder) => registry.read_folder(&folder),
            Registration::File(file) => registry.read_file(file),
            Registration::Library(_) => {}
        }
        registry
    }

    fn read_folder(&mut self, folder: &Path) {
        let mut files = match host::entries(folder) {
            Ok(files) => files,
            Err(error) => {
                let next = format!("install a driver, or let {} read the folder", user());
                let cause = format!("cannot be read: {error}");
                return self.findings.push(Finding::warning(folder.display(), cause, next));
            }
        };
        for file in files.extract_if(.., |file| !is_icd(file)) {
            let name = file.to_string_lossy().to_lowercase();
            if is_icd(name.trim_end_matches(".txt")) {
                let cause = "is ignored, since its name does not end in .icd";
                self.findings.push(Finding::warning(file.display(), cause, "rename it"));
            }
        }
        if files.is_empty() {
            let next = "install a driver, or write its library's name into NAME.icd there";
            self.findings.push(Finding::warning(folder.display(), "holds no .icd file", next));
        }
        files.into_iter().for_each(|file| self.read_file(file));
    }

    fn read_file(&mut self, file: PathBuf) {
        let shown = file.display();
        let bytes = match std::fs::read(&file) {
            Ok(bytes) => bytes,
            Err(error) => {
                let next = format!("make it a file that {} can read, or remove it", user());
                let cause = format!("cannot be read: {error}");
                return self.findings.push(Finding::problem(shown, cause, next));
            }
        };
        let Some(library) = library_in(&bytes) else {
            let next = "write the name of the driver's library into it, or remove it";
            return self.findings.push(Finding::problem(shown, "names no library", next));
        };
        self.findings.extend(judge(&file, &bytes, &library));
        self.files.push((file, library));
    }

    /// The file that registers a library.
    pub fn file_of(&self, library: &str) -> Option<&Path> {
        let found = self.files.iter().find(|(_, named)| Path::new(library).ends_with(named));
        found.map(|(file, _)| file.as_path())
    }
}

fn judge(file: &Path, bytes: &[u8], library: &str) -> Option<Finding> {
    let flaw = match bytes.split(|byte| *byte == b'\n').next()? {
        line if line == library.as_bytes() => return None,
        [0xef | 0xfe | 0xff, ..] => "a byte-order mark",
        line if line.contains(&b'\r') => "Windows line ends (CRLF)",
        _ => "blanks around the name",
    };
    Some(Finding::warning(
        file.display(),
        format!("has {flaw}; farm copes, but other programs will not find the driver"),
        format!("save it as the one line {library}, in plain ASCII with a Unix line end"),
    ))
}
