//! Attends one process while it runs.

use super::transcript::Transcript;
use super::{ATTENTION, Execution};
use crate::board::Wish;
use crate::process::{End, Running, Step};
use farm_model::{Record, Results};
use std::time::{Duration, Instant};

pub struct Watched {
    pub end: End,
    /// The limit at which it was killed.
    pub timed_out: Option<Duration>,
    /// It was killed because nothing more was wanted of it.
    pub abandoned: bool,
}

impl Execution<'_> {
    /// Reads the process to its end, and ends it when its time is up or its lease is withdrawn.
    pub(super) fn watch(
        &mut self,
        mut process: Running,
        transcript: &mut Transcript,
        shared: bool,
    ) -> Watched {
        let (core, job) = (self.core, self.job);
        let (mut timed_out, mut abandoned, mut shortened) = (None, false, false);
        let end = loop {
            let (limit, left) = transcript.time_limit();
            let dying = abandoned || timed_out.is_some();
            match process.next(if dying { ATTENTION } else { left.min(ATTENTION) }) {
                Step::Output(bytes) => transcript.read(&bytes),
                Step::Quiet if left.is_zero() && !dying => timed_out = Some(limit),
                Step::Quiet => {}
                Step::Ended(end) => break end,
            }
            let finished = transcript.take_overtaken();
            if !finished.is_empty() && !abandoned {
                let paused = Instant::now();
                let attempts = self.conclude(finished, shared, false);
                core.spool.append([Record::Results(Results {
                    lease: job.lease.id,
                    attempts,
                    ..Results::default()
                })]);
                transcript.extend_limit(paused.elapsed());
            }
            let wish = self.wish();
            if let (Wish::Shorten, false, Some(current)) = (wish, shortened, transcript.current()) {
                let given_back =
                    self.untried.extract_if(.., |position| *position != current).collect();
                core.spool.append([Record::Shortened(job.lease.id, given_back)]);
                shortened = true;
            }
            // A test that prints without pause is never quiet, but its time runs out all the same.
            if !dying && transcript.is_far_overdue() {
                timed_out = Some(limit);
            }
            abandoned |= wish == Wish::Stop || self.untried.is_empty();
            if !dying && (abandoned || timed_out.is_some()) {
                process.kill();
            }
        };
        Watched { end, timed_out, abandoned }
    }
}
