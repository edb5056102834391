//! A state folder of its own, and the `farm` processes that use it.

use crate::driver;
use crate::options::Options;
use crate::outcomes::Outcomes;
use crate::process::Process;
use anyhow::Result;
use std::path::PathBuf;
use std::process::Command;
use tempfile::TempDir;

pub struct Lab<'a> {
    options: &'a Options,
    folder: TempDir,
}

impl<'a> Lab<'a> {
    pub fn new(options: &'a Options) -> Result<Self> {
        Ok(Self { options, folder: options.folder()? })
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn farm(&self, subcommand: &str) -> Command {
        let mut command = Command::new(&self.options.farm);
        command.current_dir(self.folder.path()).env_remove("FARM_URL");
        command.args([subcommand, "--state", "state"]);
        command
    }

    /// Times `farm run`, reports included, on one driver with a cold compiler cache.
    pub fn run_cold(&self, library: &str, arguments: &[String]) -> Result<(f64, Outcomes)> {
        let folder = self.options.folder()?;
        let out = folder.path().join("out");
        let mut command = self.farm("run");
        command.arg(format!("--driver=bench={library}")).arg("--out").arg(&out);
        command.args(arguments).args(&self.options.farm_options);
        driver::isolate(&mut command, library, folder.path())?;
        let seconds = Process::start(&mut command, &self.path("run.log"))?.finish(&[0, 1, 2])?;
        Ok((seconds, Outcomes::of_farm(&out)?))
    }
}
