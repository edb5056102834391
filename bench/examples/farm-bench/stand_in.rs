//! A CTS of one scripted binary, whose tests load no driver.

use crate::lab::Lab;
use crate::options::Options;
use anyhow::{Result, ensure};
use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

pub struct StandIn {
    program: PathBuf,
    driver_option: String,
    device_name: String,
}

pub struct Suite {
    pub binary: PathBuf,
    /// As the binary names them.
    pub cases: Vec<String>,
    /// As `farm` names them.
    pub tests: BTreeSet<String>,
    /// For `farm agent` or `farm run`.
    pub agent_options: Vec<String>,
}

impl StandIn {
    pub fn new(options: &Options) -> Result<Self> {
        let beside = std::env::current_exe()?.with_file_name("cts-stand-in");
        let program = options.stand_in.clone().unwrap_or(beside);
        ensure!(program.exists(), "there is no {}; give --stand-in", program.display());

        // `farm` takes a result only from the device that it asked for, so learn that one's name.
        let (lab, driver_option) =
            (Lab::new(options)?, format!("--driver=bench={}", options.agent_driver));
        let mut stand_in = Self { program, driver_option, device_name: String::new() };
        let suite = stand_in.install(&lab, "basic", &[String::new()])?;
        lab.time(lab.farm("run").args(suite.agent_options))?;
        stand_in.device_name = lab.latest_outcomes()?.device_name;
        Ok(stand_in)
    }

    /// One test for each of `actions`. `farm` goes by the binary's name in batching them.
    pub fn install(&self, lab: &Lab, name: &str, actions: &[String]) -> Result<Suite> {
        let folder = lab.path("cts").join(name);
        let binary = folder.join(format!("test_{name}"));
        fs::create_dir_all(folder)?;
        std::os::unix::fs::symlink(&self.program, &binary)?;
        let cases: Vec<_> = (0..actions.len()).map(|number| format!("t{number:05}")).collect();
        let mut script = match self.device_name.as_str() {
            "" => String::new(),
            device => format!("@start: device {device}\n"),
        };
        script
            .extend(cases.iter().zip(actions).map(|(case, action)| format!("{case}: {action}\n")));
        fs::write(binary.with_extension("script"), script)?;
        let tests = cases.iter().map(|case| format!("{name}@{case}")).collect();
        let agent_options = vec![self.driver_option.clone(), "--suite=cts=cts".into()];
        Ok(Suite { binary, cases, tests, agent_options })
    }
}
