//! A run with its columns, and how far it has come.

use crate::{BuildId, Device, PUSHED_TARGET, Tally, Timestamp, Verdict, same_driver, short_digest};
use crate::{ColumnId, Conclusion, DeviceId, DeviceInfo, Host, Labels, RunId, Variant};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

words! {
    #[derive(Default)]
    RunState {
        #[default]
        Running,
        Finished,
        Cancelled,
    }
}

/// A target with one driver fingerprint and one build of each suite, in one run.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Column {
    /// The target's name; for its second column, `name#2`.
    pub name: String,
    pub target: String,
    pub driver_fingerprint: String,
    /// By suite name.
    pub builds: BTreeMap<String, String>,
    /// Those that matched at submission, and those that joined and took work.
    pub devices: BTreeSet<DeviceId>,
    /// Of the first device.
    pub info: DeviceInfo,
    /// Of the first device.
    pub host: Host,
    /// How many tests are planned. Subtests come on top.
    pub tests: u64,
    /// How many of those a skips file leaves out.
    pub skipped_by_file: u64,
    /// The verdicts so far. A test with subtests counts only for a fault of its own.
    pub tally: Tally,
    /// Those of its driver and suites that were pushed.
    pub pushed: Vec<BuildId>,
    /// For a pushed driver, the target of the same driver as it is installed on that hardware.
    pub stands_for: Option<String>,
    /// The target's name without the chip, if that is another. The first release used it.
    pub former_target: Option<String>,
    /// By agent, the version of its kernel. Empty in a column of the first release.
    pub kernels: BTreeMap<String, String>,
    /// In the column that ended a long run: what set the run's length, as a sentence.
    pub bottleneck: Option<String>,
    pub variant: Option<Variant>,
    /// Under a wrapper, the factor on its tests' time limits. Otherwise zero.
    pub slowdown: u32,
    /// How many of the tests that were asked for a time budget has left out.
    pub left_out: u64,
    /// In a gated run, the columns that hold its references, the newest first.
    pub against: Vec<ColumnId>,
    /// If its results are from another runner's file, their digest. Its driver is then unknown.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub imported: Option<String>,
}

/// Whether a target is of a pushed driver or of a variant.
pub fn is_trial(target: &str) -> bool {
    target.starts_with(PUSHED_TARGET) || target.contains(crate::VARIANT_MARK)
}

impl Column {
    /// Whether it tries something other than what is installed. Its results then say nothing of
    /// the installed target.
    pub fn is_trial(&self) -> bool {
        is_trial(&self.target)
    }

    /// The build of its driver, if that was pushed.
    pub fn pushed_driver(&self) -> Option<&BuildId> {
        self.pushed.iter().find(|id| !self.builds.contains_key(&id.name))
    }

    /// Its target, and then those whose history and expectations it takes over, the nearest first.
    pub fn target_names(&self) -> impl Iterator<Item = &str> {
        self.own_names().chain(self.original_names())
    }

    /// Its target, and then that target's former name.
    pub fn own_names(&self) -> impl Iterator<Item = &str> {
        [&*self.target].into_iter().chain(self.former_target.as_deref())
    }

    /// The same for the target that it stands for.
    pub fn original_names(&self) -> impl Iterator<Item = &str> {
        let chip = self.former_target.as_ref().and_then(|former| self.target.strip_prefix(former));
        let original = self.stands_for.as_deref();
        original
            .into_iter()
            .chain(original.zip(chip).and_then(|(name, chip)| name.strip_suffix(chip)))
    }

    /// Whether the first release planned it, so that its target may be another's former name. In a
    /// later column that name is of other devices, such as PoCL's usual backend.
    pub fn has_former_naming(&self) -> bool {
        self.kernels.is_empty()
    }

    /// Whether a device has this column's target and driver, and reports what its devices do.
    pub fn is_served_by(&self, device: &Device) -> bool {
        device.target_names().any(|name| *name == self.target)
            && same_driver(&self.driver_fingerprint, &device.driver_fingerprint)
            && self.info.is_like(&device.info)
    }

    pub fn has_driver_of(&self, other: &Self) -> bool {
        same_driver(&self.driver_fingerprint, &other.driver_fingerprint)
    }

    pub fn add_device(&mut self, id: &DeviceId, host: &Host) {
        if self.devices.insert(id.clone()) {
            self.kernels.insert(id.agent().into(), host.kernel.clone());
        }
    }

    /// What differs from an earlier column of the same target, as far as it bears on this suite.
    pub fn changes_since(&self, earlier: &Self, suite: &str) -> Vec<String> {
        if self.imported.is_some() || earlier.imported.is_some() {
            return vec!["unknown, as imported results name no driver".into()];
        }
        let change = |what: &str, of: &dyn Fn(&Self) -> String| {
            let [old, new] = [earlier, self].map(of);
            (old != new).then(|| format!("{what} {old} → {new}"))
        };
        let parts = |what: &str, of: fn(&Self) -> &BTreeMap<String, String>| {
            let names: BTreeSet<_> = of(earlier).keys().chain(of(self).keys()).collect();
            let part = |name: &String| {
                let version =
                    |column: &Self| of(column).get(name).cloned().unwrap_or("none".into());
                change(&format!("{what} {name}"), &version)
            };
            // A column of the first release does not say.
            let both_say = !earlier.info.libraries.is_empty() && !self.info.libraries.is_empty();
            names.into_iter().filter(|_| both_say).filter_map(part).collect::<Vec<_>>()
        };
        let mut changes =
            Vec::from_iter(change("driver version", &|c| c.info.driver_version.clone()));
        let pushed = |c: &Self| c.pushed_driver().map_or("installed".into(), BuildId::to_string);
        changes.extend(change("driver build", &pushed));
        // Another version has other libraries as a matter of course.
        if changes.is_empty() && !self.has_driver_of(earlier) {
            // The word stands for one thing only where there is a pushed build.
            let what = self.pushed_driver().map_or("driver build", |_| "driver fingerprint");
            changes.extend(change(what, &|c| short_digest(&c.driver_fingerprint)));
            changes.extend(parts("library", |column| &column.info.libraries));
        }
        changes.extend(parts("Linux kernel module", |column| &column.info.modules));
        let build =
            |column: &Self| short_digest(column.builds.get(suite).map_or("", |build| build));
        changes.extend(change("suite build", &build));
        changes.extend(change("Linux kernel", &|column| {
            let kernels: BTreeSet<_> =
                column.kernels.values().chain([&column.host.kernel]).collect();
            kernels.into_iter().cloned().collect::<Vec<_>>().join(" and ")
        }));
        changes
    }
}

/// A run without its results.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Run {
    pub id: RunId,
    pub state: RunState,
    /// It is open, but no coordinator is running to go on with it.
    pub interrupted: bool,
    pub submitted_at: Timestamp,
    pub finished_at: Option<Timestamp>,
    pub suites: Vec<String>,
    pub conformance: bool,
    pub columns: Vec<Column>,
    /// Warnings for the submitter, such as baseline entries that match no test.
    pub notes: Vec<String>,
    pub labels: Labels,
    pub gate: Option<Gate>,
    /// It tries the failures of this other run on that run's base.
    pub base_for: Option<RunId>,
}

/// What a run is held against, so that only what has changed since can fail it.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Gate {
    /// In words: `run 6`, `mesa@3f1c0a7be2d4`.
    pub base: String,
    /// The base is a driver, not a run.
    pub is_driver: bool,
    /// The run that tries this one's failures on a base driver.
    pub base_run: Option<RunId>,
    /// Why some failure could not be tried there. The run is then incomplete.
    pub fault: Option<String>,
}

impl Run {
    pub fn is_open(&self) -> bool {
        self.state == RunState::Running
    }

    /// Whether it is held against a driver, which is asked only about its failures.
    pub fn has_base_driver(&self) -> bool {
        self.gate.as_ref().is_some_and(|gate| gate.is_driver)
    }

    pub fn is_imported(&self) -> bool {
        self.columns.iter().any(|column| column.imported.is_some())
    }

    pub fn left_out(&self) -> u64 {
        self.columns.iter().map(|column| column.left_out).sum()
    }

    pub fn base_fault(&self) -> Option<&str> {
        self.gate.as_ref()?.fault.as_deref()
    }

    pub fn bottleneck(&self) -> Option<&str> {
        self.columns.iter().find_map(|column| column.bottleneck.as_deref())
    }

    pub fn tally(&self) -> Tally {
        let mut sum = Tally::default();
        self.columns.iter().for_each(|column| sum.merge(&column.tally));
        sum
    }

    /// The column of this name; else those of the driver of this name; else those of pushed
    /// drivers that stand for such a target or driver.
    pub fn columns_named(&self, name: &str) -> Vec<usize> {
        let is_of_driver = |target: &str| {
            let mut spellings = [target, target.trim_start_matches(PUSHED_TARGET)].into_iter();
            spellings.any(|one| one.strip_prefix(name).is_some_and(|rest| rest.starts_with('/')))
        };
        let rules: [&dyn Fn(&Column) -> bool; 3] =
            [&|column| column.name == name, &|column| is_of_driver(&column.target), &|column| {
                column.target_names().skip(1).any(|other| other == name || is_of_driver(other))
            }];
        let mut found = rules.into_iter().map(|picks| {
            (0..self.columns.len()).filter(|index| picks(&self.columns[*index])).collect::<Vec<_>>()
        });
        found.find(|columns| !columns.is_empty()).unwrap_or_default()
    }

    pub fn conclusion(&self) -> Conclusion {
        let tally = self.tally();
        let skipped_by_file: u64 = self.columns.iter().map(|column| column.skipped_by_file).sum();
        let whole = tally.total() > skipped_by_file && tally.count(Verdict::NotRun) == 0;
        if self.state != RunState::Finished || !whole || self.base_fault().is_some() {
            Conclusion::Incomplete
        } else if tally.failures() > 0 {
            Conclusion::Failures
        } else if tally.count(Verdict::UnexpectedImprovement) > 0 {
            Conclusion::OnlyImprovements
        } else {
            Conclusion::AsExpected
        }
    }
}

/// How far one column has come.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Progress {
    pub column: String,
    pub tests: u64,
    /// Tests that have a verdict, or wait only for retries.
    pub done: u64,
    pub failed: u64,
    pub time_left: Duration,
    /// The column has no device in service, and ends after this long without one.
    pub waiting: Option<Duration>,
}

/// An unexpected outcome, told as it happens. Retries may yet make it a flake.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Alert {
    pub column: String,
    pub test: String,
    pub verdict: Verdict,
    pub reason: Option<String>,
}

#[cfg(test)]
mod tests {
    use super::*;
    use Verdict::*;

    fn column(fingerprint: &str, llvm: Option<&str>, module: &str, kernels: &[&str]) -> Column {
        let mut column = Column { driver_fingerprint: fingerprint.into(), ..Column::default() };
        if let Some(llvm) = llvm {
            column.info.libraries =
                [("libLLVM.so".into(), llvm.into()), ("libz.so".into(), "z".into())].into();
            column.info.modules = [("amdgpu".into(), module.into())].into();
        }
        column.host.kernel = kernels[0].into();
        for (agent, kernel) in kernels.iter().enumerate() {
            let host = Host { kernel: kernel.to_string(), ..Host::default() };
            column.add_device(&DeviceId(format!("{agent}/x/0")), &host);
        }
        column
    }

    #[test]
    fn changes_name_the_library_the_module_and_the_kernels() {
        let (old, new) = (
            column("a+i", Some("1"), "6.2", &["6.8"]),
            column("b+i", Some("2"), "6.3", &["6.8", "6.9"]),
        );
        let expected = [
            "driver build a+i → b+i",
            "library libLLVM.so 1 → 2",
            "Linux kernel module amdgpu 6.2 → 6.3",
            "Linux kernel 6.8 → 6.8 and 6.9",
        ];
        assert_eq!(new.changes_since(&old, "cts"), expected);
    }

    #[test]
    fn a_fingerprint_that_covers_more_is_no_change_of_driver() {
        let new = column("a+i", Some("1"), "6.2", &["6.8"]);
        assert!(new.changes_since(&column("i", None, "", &["6.8"]), "cts").is_empty());
        assert_eq!(
            new.changes_since(&column("j", None, "", &["6.8"]), "cts"),
            ["driver build j → a+i"]
        );
    }

    #[test]
    fn a_pushed_driver_follows_former_names_too() {
        let column = Column {
            target: "pushed/x/apu-renoir".into(),
            former_target: Some("pushed/x/apu".into()),
            stands_for: Some("mesa/apu-renoir".into()),
            ..Column::default()
        };
        let expected = ["pushed/x/apu-renoir", "pushed/x/apu", "mesa/apu-renoir", "mesa/apu"];
        assert_eq!(Vec::from_iter(column.target_names()), expected);
    }

    #[test]
    fn incompleteness_outranks_failures_and_those_improvements() {
        let check = |state, verdicts: &[Verdict], expected| {
            let column = Column { tally: verdicts.iter().copied().collect(), ..Column::default() };
            let run = Run { state, columns: vec![column], ..Run::default() };
            assert_eq!(run.conclusion(), expected, "{verdicts:?}");
        };
        let finished = RunState::Finished;
        check(
            finished,
            &[Pass, Warn, Skip, Flake, KnownFlake, ExpectedFail],
            Conclusion::AsExpected,
        );
        check(finished, &[Pass, UnexpectedImprovement], Conclusion::OnlyImprovements);
        check(finished, &[Timeout, UnexpectedImprovement], Conclusion::Failures);
        check(finished, &[Fail, NotRun], Conclusion::Incomplete);
        check(finished, &[], Conclusion::Incomplete);
        check(RunState::Cancelled, &[Pass], Conclusion::Incomplete);
    }
}
