//! What a column's processes teach of their tests' needs, and the failures that only a lack of room
//! has caused.

use super::OpenColumn;
use crate::scheduler::{AttemptRecord, Coverage, Decisions, LearnedNeeds, LeaseRecord, Write};
use farm_model::{Outcome, Process, Purpose, Usage};
use std::time::Duration;

/// Quicker tests only wait for their context, and there can be millions.
const LEAST_TELLING_TIME: Duration = Duration::from_millis(500);
/// A test that has run short beside others runs alone this often, and then in company again.
const RUNS_ALONE: u32 = 20;
/// Company can slow a test down by about this much. One that needs less alone has hung.
const MOST_SLOWDOWN: u32 = 4;

impl OpenColumn {
    /// Each test of a shared process is taken to be like the whole.
    pub fn learn(
        &self,
        lease: &LeaseRecord,
        process: &Process,
        coverage: Option<u32>,
        out: &mut Decisions,
    ) {
        let tests = lease.tests.iter().filter(|t| t.ran.is_some() && t.process == process.number);
        let is_telling = process.wall_time >= LEAST_TELLING_TIME * tests.clone().count() as u32;
        if !is_telling || process.cpu_time.is_zero() || lease.replays.is_some() {
            return;
        }
        let sum = match lease.cut {
            Some(cut) if cut.is_shared() => None,
            // It ran whole after all, and would do so each time.
            Some(cut) if coverage == Some(cut.coverage) => Some(0),
            _ => coverage,
        };
        for test in tests.filter(|test| test.purpose == Purpose::Scheduled) {
            let needs = self.learned(test.cell, process.usage(), process.wall_time);
            let planned = self.test(test.cell);
            let coverage = sum
                .filter(|_| planned.spec.pieces > 0)
                .map(|sum| Coverage { sum, basis: Coverage::basis(&self.summary, &planned.suite) });
            out.writes.push(Write::Needs(LearnedNeeds { coverage, ..needs }));
        }
    }

    fn learned(&self, cell: u32, usage: Usage, wall_time: Duration) -> LearnedNeeds {
        LearnedNeeds {
            target: self.summary.target.clone(),
            execution: self.test(cell).execution,
            cpu_percent: (100.0 * usage.cpu_time.div_duration_f64(wall_time)) as u32,
            memory_mib: (usage.peak_memory_bytes >> 20).try_into().unwrap_or(u32::MAX),
            runs_alone: 0,
            coverage: None,
        }
    }

    /// Once a test has passed alone, its running out of memory or time beside others is the lab's fault.
    pub fn excuse_crowding(&mut self, cell: u32, out: &mut Decisions) {
        let evidence = self.evidence(cell);
        let is_proof = |tried: &&AttemptRecord| {
            tried.attempt.purpose == Purpose::Alone && !tried.attempt.reading.outcome.is_failure()
        };
        let Some(alone) = evidence.counting().find(is_proof).map(|tried| tried.attempt.clone())
        else {
            return;
        };
        let is_excused = |tried: &&AttemptRecord| match tried.attempt.reading.outcome {
            Outcome::Timeout => {
                tried.attempt.crowded && alone.work() * MOST_SLOWDOWN >= tried.attempt.duration
            }
            _ => tried.lacked_memory(),
        };
        let failures =
            evidence.counting().filter(|tried| tried.attempt.reading.outcome.is_failure());
        if evidence.is_exit
            || failures.clone().next().is_none()
            || !failures.clone().all(|t| is_excused(&t))
        {
            return;
        }
        let excused: Vec<_> = failures.map(|tried| tried.attempt.id).collect();
        let needs = self.learned(cell, alone.usage.unwrap_or_default(), alone.duration);
        out.writes.push(Write::Needs(LearnedNeeds { runs_alone: RUNS_ALONE, ..needs }));
        self.notes.insert(format!(
            "{}: {} ran out of memory or time beside other tests and passed alone, so its next \
             {RUNS_ALONE} runs will be alone",
            self.summary.name,
            self.test(cell).spec.name
        ));
        excused.into_iter().for_each(|attempt| self.void(cell, attempt, out));
    }
}
