//! Lets a lab begin as a machine on which `farm` has met PoCL before.
//!
//! An agent's first start compiles a kernel with an empty cache, to learn the driver's libraries.
//! That takes a second, which would be a third of all the tests' time.

use super::{Lab, POCL};
use std::fs::{self, DirBuilder};
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;
use std::sync::LazyLock;

struct Learned {
    /// The name of `farm run`'s agent.
    host: String,
    /// Within an agent's folder.
    file: PathBuf,
    libraries: Vec<u8>,
}

static LEARNED: LazyLock<Learned> = LazyLock::new(|| {
    let lab = Lab::with("passes\n");
    lab.farm(&format!("run {POCL} --suite cts=cts")).exits(0);
    let first = |folder: PathBuf| fs::read_dir(folder).unwrap().next().unwrap().unwrap().path();
    let agent = first(lab.path("farm/agents"));
    let file = first(agent.join("drivers/pocl")).join("libraries.json");
    Learned {
        host: agent.file_name().unwrap().to_str().unwrap().into(),
        file: file.strip_prefix(&agent).unwrap().into(),
        libraries: fs::read(&file).unwrap(),
    }
});

impl Lab {
    /// For the agent of this name, or else for that of `farm run`.
    pub(super) fn know_pocl(&self, agent: Option<&str>) {
        let file =
            self.path("farm/agents").join(agent.unwrap_or(&LEARNED.host)).join(&LEARNED.file);
        if !file.exists() {
            DirBuilder::new().recursive(true).mode(0o700).create(file.parent().unwrap()).unwrap();
            fs::write(file, &LEARNED.libraries).unwrap();
        }
    }
}
