//! Pushing suites and drivers to a lab, and running on them.

mod drivers;
mod keeping;
mod suites;
mod transfers;

use crate::lab::{Done, Farm, Lab, POCL};
use serde_json::Value;
use std::fs;
use std::path::PathBuf;

impl Lab {
    /// Makes `suite/` a CTS whose `test_api` plays this script. No agent has it.
    pub fn build_suite(&self, script: &str) {
        self.binary("api", script);
        fs::create_dir_all(self.path("suite/api")).unwrap();
        for file in ["api/test_api", "api/test_api.script"] {
            fs::copy(self.path("cts").join(file), self.path("suite").join(file)).unwrap();
        }
        fs::remove_dir_all(self.path("cts")).unwrap();
    }

    /// Makes `driver/` a build of Oclgrind.
    pub fn build_driver(&self) {
        self.write(
            "driver/lib/libgrind.so.1",
            fs::read("/usr/lib/oclgrind/liboclgrind-rt-icd.so").unwrap(),
        );
        std::os::unix::fs::symlink("libgrind.so.1", self.path("driver/lib/libgrind.so")).unwrap();
    }

    /// Pushes `suite/` as `nightly`.
    pub fn push_suite(&self, options: &str) -> Done {
        self.farm(&format!("push suite cts suite --name nightly {options}"))
    }

    /// Pushes `driver/` as `mine`.
    pub fn push_driver(&self, options: &str) -> Done {
        self.farm(&format!("push driver driver --name mine --icd libgrind.so {options}"))
    }

    /// On PoCL.
    fn willing_agent(&self, name: &str, options: &str) -> Farm {
        self.agent(name, &format!("{POCL} --allow-pushed {options}"))
    }

    fn working_copy(&self, agent: &str, digest: &str) -> PathBuf {
        self.path(&format!("farm/agents/{agent}/builds/unpacked/{digest}/files"))
    }

    fn builds(&self) -> Vec<Value> {
        let listing: Value =
            serde_json::from_str(&self.farm("builds --json").exits(0).stdout).unwrap();
        listing["builds"].as_array().unwrap().clone()
    }

    /// The whole files in a vault, largest first.
    fn vault(&self, folder: &str) -> Vec<PathBuf> {
        let inside =
            |folder: PathBuf| fs::read_dir(folder).into_iter().flatten().map(|e| e.unwrap().path());
        let mut files: Vec<_> = inside(self.path(folder).join("files")).flat_map(inside).collect();
        files.sort_by_cached_key(|file| {
            std::cmp::Reverse(file.metadata().map_or(0, |file| file.len()))
        });
        files
    }
}

const UPLOADS: &str = "farm/coordinator/uploads";

impl Done {
    /// Of a push that has succeeded.
    #[track_caller]
    fn digest(self) -> String {
        self.exits(0).stdout.trim().into()
    }

    /// One field of each of a run's columns.
    fn columns(&self, field: &str) -> Vec<Value> {
        self.exported()["targets"]
            .as_array()
            .unwrap()
            .iter()
            .map(|column| column[field].clone())
            .collect()
    }
}

/// Bytes that no compression makes smaller, or changes on the wire.
fn random(bytes: usize) -> Vec<u8> {
    let mut content = vec![0; bytes];
    fastrand::fill(&mut content);
    content
}
