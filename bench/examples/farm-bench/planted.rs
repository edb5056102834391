//! Runs of the built-in suite on a real driver, with the faults that `fault-layer` plants in it.

use crate::lab::Lab;
use crate::options::Options;
use crate::process::Process;
use anyhow::Result;
use serde_json::Value;
use std::path::Path;

const FAULTS: &str = "hold_flush drop_svm_pointer reverse_time freeze_time jitter_time skip_barrier \
    racy_atomics mute_printf ulp=8 corrupt wrong_error low_limit wrong_device mute_status \
    ignore_wait_list drop_callback drop_options crash";

/// Each one's name, and the options of `farm run` that plant it.
pub fn faults(layer: &Path) -> impl Iterator<Item = (&'static str, Vec<String>)> {
    FAULTS.split_whitespace().map(|fault| {
        let words = [format!("OPENCL_LAYERS={}", layer.display()), format!("FAULT_LAYER={fault}")];
        (fault, words.map(|word| format!("--env={word}")).to_vec())
    })
}

pub struct Runner<'a> {
    pub options: &'a Options,
    pub lab: Lab<'a>,
    /// The compiler's.
    pub cache: &'a Path,
}

impl Runner<'_> {
    /// The seconds that it took, and its results.
    pub fn run(&self, library: &str, words: &[String]) -> Result<(f64, Vec<Value>)> {
        let (folder, mut command) = (self.options.folder()?, self.lab.farm("run"));
        command.arg(format!("--driver=bench={library}")).args(["--retries=0", "--out"]);
        command.arg(folder.path()).args(words).env("XDG_CACHE_HOME", self.cache);
        let seconds =
            Process::start(&mut command, &self.lab.path("run.log"))?.finish(&[0, 1, 2, 3])?;
        let mut report: Value =
            serde_json::from_slice(&std::fs::read(folder.path().join("results.json"))?)?;
        Ok((seconds, serde_json::from_value(report["results"].take())?))
    }

    /// The results that are worse than in the lab's first run.
    pub fn regressions(&self, library: &str, words: &[String]) -> Result<Vec<Value>> {
        let (_, mut results) = self.run(library, &[words, &["--against=1".into()]].concat())?;
        results.retain(|result| result["change"] == "regression");
        Ok(results)
    }
}
