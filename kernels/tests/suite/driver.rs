//! Starts the `builtin` example with one driver, and reads its messages back.

use farm_kernels::Message;
use farm_model::Reading;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

#[derive(Debug, Clone)]
pub struct Driver {
    pub library: String,
    faults: Option<String>,
}

impl Driver {
    pub fn new(library: &str) -> Self {
        Self { library: library.into(), faults: None }
    }

    fn registered(name: &str, package: &str) -> Self {
        let library = std::fs::read_to_string(format!("/etc/OpenCL/vendors/{name}.icd"));
        Self::new(library.unwrap_or_else(|_| panic!("install {package}")).trim())
    }

    pub fn pocl() -> Self {
        Self::registered("pocl", "pocl-opencl-icd")
    }

    pub fn rusticl() -> Self {
        Self::registered("rusticl", "mesa-opencl-icd")
    }

    pub fn oclgrind() -> Self {
        let library = "/usr/lib/oclgrind/liboclgrind-rt-icd.so";
        assert!(Path::new(library).exists(), "install oclgrind");
        Self::new(library)
    }

    pub fn with_faults(self, faults: &str) -> Self {
        Self { faults: Some(faults.into()), ..self }
    }

    /// The example, about to carry out `action` with this driver as the only one.
    pub fn command(&self, action: &str) -> Command {
        let scratch = Path::new(env!("CARGO_TARGET_TMPDIR"));
        let vendors = scratch.join("vendors").join(self.library.replace('/', "_"));
        std::fs::create_dir_all(&vendors).unwrap();
        // Renamed into place, since other tests' processes may be reading it.
        let entry = tempfile::NamedTempFile::new_in(scratch).unwrap();
        std::fs::write(&entry, &self.library).unwrap();
        entry.persist(vendors.join("only.icd")).unwrap();

        let mut command = Command::new(example());
        command
            .args([action, &self.library])
            .env_remove("OCL_ICD_FILENAMES")
            .env("OCL_ICD_VENDORS", vendors.join(""))
            .env("RUSTICL_ENABLE", "llvmpipe")
            .env("POCL_CACHE_DIR", scratch.join("pocl-cache"));
        if let Some(faults) = &self.faults {
            command.env("OPENCL_LAYERS", fault_layer::library()).env(fault_layer::VARIABLE, faults);
        }
        command
    }

    /// Runs tests or whole groups in one process, which must end well.
    pub fn run(&self, tests: &[&str]) -> BTreeMap<String, Reading> {
        let output = self.command("run").args(tests).output().unwrap();
        let last = messages(&output).pop();
        assert!(
            output.status.success(),
            "{self:?}: {} after {last:?}\n{}",
            output.status,
            errors(&output)
        );
        readings(&output)
    }
}

fn example() -> PathBuf {
    let test = std::env::current_exe().unwrap();
    let example = test.parent().unwrap().with_file_name("examples").join("builtin");
    assert!(example.exists(), "build the example: cargo build -p farm-kernels --examples");
    example
}

pub fn messages(output: &Output) -> Vec<Message> {
    String::from_utf8_lossy(&output.stdout).lines().filter_map(Message::parse).collect()
}

pub fn readings(output: &Output) -> BTreeMap<String, Reading> {
    let ended = |message| match message {
        Message::Started(_) => None,
        Message::Ended(name, reading) => Some((name, reading)),
    };
    messages(output).into_iter().filter_map(ended).collect()
}

pub fn errors(output: &Output) -> String {
    String::from_utf8_lossy(&output.stderr).into()
}
