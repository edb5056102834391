//! What must be true of a run that has ended, whatever befell the lab.

use super::behaviour::Behaviour;
use super::world::Simulation;
use crate::scheduler::{AttemptRecord, ColumnId, Part, PlannedTest, ResultRow};
use farm_model::{Expected, Outcome, Reading, RunId, RunSpec, RunState, Standing, Verdict};
use std::collections::BTreeMap;

/// The faults after which some doubt is right.
#[derive(Clone, Copy, Default)]
pub struct Excuses {
    pub lasting_loss: bool,
    pub power_cut: bool,
}

/// What is stored of one test in one column.
struct Stored<'a> {
    planned: &'a PlannedTest,
    attempts: Vec<&'a AttemptRecord>,
    results: BTreeMap<&'a Part, &'a ResultRow>,
}

impl Stored<'_> {
    fn counting(&self) -> impl Iterator<Item = &Reading> {
        let own = self.attempts.iter().filter(|tried| tried.replay_time.is_none());
        own.map(|tried| &tried.attempt).filter(|a| a.counts()).map(|attempt| &attempt.reading)
    }
}

impl Simulation {
    /// Returns the tests' verdicts.
    pub fn check(&self, run: RunId, excuses: Excuses) -> Vec<Verdict> {
        let saved = &self.database.runs[&run];
        let cancelled = saved.run.state == RunState::Cancelled;
        for (number, plan) in (0..).zip(&saved.plans) {
            let column = ColumnId { run, number };
            let tests: Vec<_> = plan.tests.iter().map(|test| self.stored(column, test)).collect();
            for test in &tests {
                self.check_verdict(test, &saved.spec, excuses, cancelled);
                self.check_time_limits(test);
                check_subtests(test);
            }
            for group in (0..self.groups).map(|number| format!("g{number}")) {
                let tests = tests.iter().filter(|test| test.planned.spec.group == group);
                self.check_exits(&group, &tests.collect::<Vec<_>>(), &saved.spec);
            }
        }
        let verdicts = self.database.check_run(run, saved.plans[0].tests.len());
        verdicts.into_iter().map(|(_, verdict)| verdict).collect()
    }

    fn stored<'a>(&'a self, column: ColumnId, planned: &'a PlannedTest) -> Stored<'a> {
        let key = (column, planned.id);
        let attempts = self.database.attempts.values().filter(|(c, test, _)| (*c, *test) == key);
        let results = self.database.results.iter().filter(|((c, test, _), _)| (*c, *test) == key);
        Stored {
            planned,
            attempts: attempts.map(|(.., tried)| tried).collect(),
            results: results.map(|((.., part), row)| (part, row)).collect(),
        }
    }

    fn check_verdict(&self, test: &Stored, spec: &RunSpec, excuses: Excuses, cancelled: bool) {
        use Behaviour::*;
        let (case, verdict) = (&test.planned.spec.case, test.results[&Part::Test].verdict);
        let behaviour = self.test(case).behaviour;
        let deaths = self.count(case, |agent| &agent.under_dying_machine);
        let spoiled = self.count(case, |agent| &agent.spoiled);
        // Word of the sickness can come after the run's end, or be lost with its agent.
        let unsuspected = self.count(case, |agent| &agent.failed_unsuspected) > 0;
        let fails = matches!(behaviour, Fails | FailsInSubtest | FailsInPiece | FailsWhole);
        let works = !fails && !matches!(behaviour, Crashes | KillsMachine | Hangs);
        let right = match verdict {
            Verdict::NotRun => {
                cancelled || excuses.lasting_loss || spoiled >= 3 || behaviour == KillsMachine
            }
            Verdict::Pass => works,
            Verdict::Fail => fails || behaviour == Flaky || (unsuspected && spec.retries == 0),
            Verdict::Flake => behaviour == Flaky || (works && unsuspected),
            // Or it was beside a killer once, and under the power cut as well.
            Verdict::Crash => {
                matches!(behaviour, Crashes | KillsMachine) || (deaths >= 2 && excuses.power_cut)
            }
            Verdict::Timeout => behaviour == Hangs,
            // By the baseline's line for its whole row.
            Verdict::ExpectedFail => {
                !spec.expectations.is_empty()
                    && test.counting().any(|reading| reading.outcome == Outcome::Crash)
            }
            _ => false,
        };
        assert!(right, "test {case}, which {behaviour:?}, ended as {verdict}");
    }

    /// A group has at most one result for its exits, which one of its tests must explain. A
    /// process that always ends badly is not missed, once it has been seen to.
    fn check_exits(&self, group: &str, tests: &[&Stored], spec: &RunSpec) {
        use Behaviour::{CrashesAtExit, FlakyAtExit, HangsAtExit, SlowAtExit, Slowed};
        let has = |behaviour| {
            tests.iter().any(|t| self.test(&t.planned.spec.case).behaviour == behaviour)
        };
        let is_excused =
            spec.expectations.iter().any(|set| set.baseline.get(group) == Some(&Expected::Crash));
        let attempts = tests.iter().flat_map(|test| &test.attempts);
        let sound: Vec<_> = attempts.filter(|t| t.attempt.standing != Standing::Void).collect();
        let ended = |tried: &AttemptRecord, outcome| {
            tried.late_fault.as_ref().is_some_and(|fault| fault.outcome == outcome)
        };
        // Word of the sickness can come after the run's end, or be lost with its agent.
        let unsuspected = sound.iter().any(|tried| ended(tried, Outcome::Fail));
        let rows = tests.iter().filter_map(|test| test.results.get(&Part::LateFault));
        let found: Vec<_> = rows.map(|row| row.verdict).collect();
        let crashes = has(CrashesAtExit) || has(FlakyAtExit);
        let is_explained = match found[..] {
            [] => true,
            [Verdict::Crash] => crashes && !is_excused,
            [Verdict::ExpectedFail] => crashes && is_excused,
            // An exit has what is left of the last test's limit.
            [Verdict::Timeout] => has(HangsAtExit) || (has(SlowAtExit) && has(Slowed)),
            [Verdict::Flake] => has(FlakyAtExit) || unsuspected,
            [Verdict::Fail] => unsuspected,
            [Verdict::UnexpectedImprovement] => unsuspected && is_excused,
            [Verdict::NotRun] => {
                tests.iter().flat_map(|test| &test.attempts).any(|t| t.late_fault.is_some())
            }
            _ => false,
        };
        assert!(is_explained, "nothing in {group} explains its exits' results: {found:?}");

        let deciding = || sound.iter().filter(|tried| tried.attempt.purpose.decides());
        let crashed = deciding().any(|tried| ended(tried, Outcome::Crash));
        let hung = deciding().any(|tried| ended(tried, Outcome::Timeout)) && !has(SlowAtExit);
        assert!(!(crashed || hung) || !found.is_empty(), "a fault at exit of {group} is lost");
        if ((crashed && !is_excused) || hung) && !has(FlakyAtExit) {
            let is_green = |verdict: &Verdict| !verdict.is_failure() && *verdict != Verdict::NotRun;
            assert!(
                !found.iter().any(is_green),
                "a consistent fault at exit of {group} is {found:?}"
            );
        }
    }

    /// No timeout counts that came before the suite's limit.
    fn check_time_limits(&self, test: &Stored) {
        let case = &test.planned.spec.case;
        let own = test.attempts.iter().filter(|tried| tried.replay_time.is_none());
        for attempt in own.map(|tried| &tried.attempt).filter(|attempt| attempt.counts()) {
            let is_early = attempt.duration < self.test(case).suite_limit();
            let cut_short = attempt.reading.outcome == Outcome::Timeout && is_early;
            assert!(!cut_short, "a learned limit has decided on test {case}");
        }
    }
}

/// A test has a result for each subtest of its counting attempts, and for no other.
fn check_subtests(test: &Stored) {
    let (case, ran) =
        (&test.planned.spec.case, test.results[&Part::Test].verdict != Verdict::NotRun);
    for name in ["good", "bad", "symptom"] {
        let subtests = test.counting().flat_map(|reading| &reading.subtests);
        let outcomes: Vec<_> = subtests.filter(|s| s.name == name).map(|s| s.outcome).collect();
        let right = match (outcomes.contains(&Outcome::Pass), outcomes.contains(&Outcome::Fail)) {
            (true, true) => Some(Verdict::Flake),
            (true, false) => Some(Verdict::Pass),
            (false, true) => Some(Verdict::Fail),
            (false, false) => None,
        };
        let found = test.results.get(&Part::Subtest(name.into())).map(|row| row.verdict);
        assert_eq!(found, right.filter(|_| ran), "subtest {name} of test {case}");
    }
}
