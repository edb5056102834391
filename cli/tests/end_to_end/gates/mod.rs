//! Testing one change: its build, its base, its budget, its variants, and the commit to blame.

mod against;
mod bisecting;
mod budgets;
mod labels;
mod pipelines;
mod variants;

use crate::lab::{Done, Farm, Lab, OCLGRIND, text};
use serde_json::Value;

/// A lab whose agents have Oclgrind, and take pushed builds of it.
struct DriverLab {
    _agents: Vec<Farm>,
    coordinator: Farm,
    lab: Lab,
}

impl DriverLab {
    fn new(script: &str, agents: &[&str]) -> Self {
        let lab = Lab::with(script);
        lab.build_driver();
        let coordinator = lab.coordinator();
        let agent = |name: &&str| lab.agent(name, &format!("{OCLGRIND} --allow-pushed"));
        Self { _agents: agents.iter().map(agent).collect(), coordinator, lab }
    }
}

impl Lab {
    /// Pushes `mine` for a commit, with these variables set. Returns the digest.
    fn push_commit(&self, commit: &str, variables: &str) -> String {
        let set: String = variables.split_whitespace().map(|v| format!(" --env {v}=1")).collect();
        self.push_driver(&format!("--commit {commit}{set}")).exits(0).stdout.trim().into()
    }

    fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.farm(line).exits(0).stdout).unwrap()
    }

    /// The lines that the stand-in's `record` has written since this was last asked, by test.
    fn recorded(&self, file: &str) -> Vec<String> {
        let all = std::fs::read_to_string(self.path(file)).unwrap_or_default();
        self.write(file, "");
        let mut tests: Vec<_> = all.lines().map(|l| l.split(' ').next().unwrap().into()).collect();
        tests.sort();
        tests
    }
}

impl Done {
    /// As `name=change`, without `api@`.
    fn changes(&self) -> String {
        let one = |r: &Value| format!("{}={}", &text(&r["test"])[4..], text(&r["change"]));
        Vec::from_iter(self.results().iter().map(one)).join(" ")
    }
}
