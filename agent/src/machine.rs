//! What all parts of an agent act through: its configuration, its disk and its processes.

use crate::offer::{Suites, open_suites};
use crate::process::{Supervisor, Unwinder};
use crate::slots::Resources;
use crate::spool::Spool;
use crate::{Config, StartError, host};
use farm_state::Folder;
use std::path::Path;

pub struct Machine {
    pub name: String,
    pub config: Config,
    pub folder: Folder,
    pub spool: Spool,
    pub suites: Suites,
    pub supervisor: Supervisor,
    pub unwinder: Unwinder,
    /// As they were before any test ran.
    pub resources: Resources,
}

impl Machine {
    /// Takes the agent's state folder.
    pub fn open(config: Config, state: &Path) -> Result<Self, StartError> {
        config.check().map_err(StartError::Config)?;
        let name = config.name.clone().unwrap_or_else(host::name);
        let folder = Folder::lock(&state.join("agents").join(&name))?;
        let supervisor = Supervisor::new(folder.path().join("tmp"))?;
        let suites = open_suites(&config, folder.path(), &supervisor.own_program);
        let suites = suites.map_err(StartError::Config)?;
        let spool = Spool::open(&folder.path().join("spool"), host::boot_id())?;
        let resources =
            Resources { cores: host::cores(), memory: host::available_memory(), jobs: config.jobs };
        let unwinder = config.unwinder();
        Ok(Self { name, config, folder, spool, suites, supervisor, unwinder, resources })
    }

    /// Why results cannot be kept at present.
    pub fn disk_fault(&self) -> Option<String> {
        let full = || format!("the disk of {} is full", self.folder.path().display());
        host::disk_is_full(self.folder.path()).then(full).or_else(|| self.spool.fault())
    }
}
