//! A state folder of its own, and the `farm` processes that use it.

use crate::driver::{self, Cache};
use crate::options::Options;
use crate::outcomes::Outcomes;
use crate::process::Process;
use anyhow::{Error, Result};
use farm_proto::FarmUrl;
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

    pub fn coordinator(&self) -> Result<Process> {
        let mut command = self.farm("coordinator");
        command.args(["--listen", "127.0.0.1:0"]);
        let mut coordinator = Process::start(&mut command, &self.path("coordinator.log"))?;
        coordinator.says("listening at")?;
        Ok(coordinator)
    }

    /// Waits until all have joined.
    pub fn agents(&self, count: u32, arguments: &[String]) -> Result<Vec<Process>> {
        let start = |number| {
            let name = format!("agent{number}");
            let mut command = self.farm("agent");
            command.args(["--url", "state/agent.url", "--name", &name]).args(arguments);
            Process::start(&mut command, &self.path(&format!("{name}.log")))
        };
        let mut agents = (0..count).map(start).collect::<Result<Vec<_>>>()?;
        agents.iter_mut().try_for_each(|agent| agent.says("has joined"))?;
        Ok(agents)
    }

    pub fn url(&self, role: &str) -> Result<FarmUrl> {
        let line = std::fs::read_to_string(self.path(&format!("state/{role}.url")))?;
        line.parse().map_err(Error::msg)
    }

    /// The seconds that a command takes to succeed, and its output.
    pub fn time(&self, command: &mut Command) -> Result<(f64, String)> {
        let mut process = Process::start(command, &self.path("command.log"))?;
        Ok((process.finish(&[0])?, process.output()))
    }

    pub fn latest_outcomes(&self) -> Result<Outcomes> {
        let folder = self.options.folder()?;
        let out = folder.path().join("out");
        self.time(self.farm("export").args(["latest", "--out"]).arg(&out))?;
        Outcomes::of_farm(&out)
    }

    /// Times `farm run`, reports included, on one driver.
    pub fn run(
        &self,
        library: &str,
        cache: Cache,
        arguments: &[String],
    ) -> Result<(f64, Outcomes)> {
        let folder = self.options.folder()?;
        let out = folder.path().join("out");
        let mut command = self.farm("run");
        command.arg(format!("--driver=bench={library}")).arg("--out").arg(&out);
        command.args(arguments).args(&self.options.farm_options);
        let seconds =
            driver::start(&mut command, library, cache, folder.path())?.finish(&[0, 1, 2])?;
        Ok((seconds, Outcomes::of_farm(&out)?))
    }
}
