//! Divides a process's output among a test's steps, and judges those that matter.

use super::command::lacks;
use super::judge::Judge;
use super::locks::Held;
use super::script::{STEP_ENDS, STEP_STARTS};
use super::steps::{Role, Steps};
use crate::reason::with_detail;
use crate::{Event, Exit, Reader};
use farm_model::{Outcome, Reading, SuiteError};
use std::collections::VecDeque;

pub struct CtestReader {
    /// Those that have not ended. None is left once the test has its reading.
    steps: VecDeque<Step>,
    is_script: bool,
    test_takes_over: bool,
    has_started: bool,
    /// The agent drops a reader when its process has ended.
    _locks: Held,
}

struct Step {
    name: String,
    role: Role,
    judge: Judge,
}

impl CtestReader {
    pub fn new(steps: &Steps, is_script: bool, locks: Held) -> Result<Self, SuiteError> {
        let test_takes_over = steps.test_takes_over();
        let steps = steps.all.iter().map(|(test, role)| {
            let judge = match role {
                Role::Other => Judge::default(),
                _ => Judge::new(&test.properties).map_err(SuiteError::Lab)?,
            };
            Ok(Step { name: test.name.clone(), role: *role, judge })
        });
        Ok(Self {
            steps: steps.collect::<Result<_, _>>()?,
            is_script,
            test_takes_over,
            has_started: false,
            _locks: locks,
        })
    }

    /// Ends the current step. `end` is an error if the step never began.
    fn end_step(&mut self, end: Result<Exit, String>, is_last: bool) -> Vec<Event> {
        let Some(Step { name, role, judge }) = self.steps.pop_front() else { return Vec::new() };
        let not_run = |cause| Reading::new(Outcome::NotRun, cause);
        let reading = end.map_or_else(not_run, |exit| judge.finish(exit));
        let is_fine =
            role == Role::Other || matches!(reading.outcome, Outcome::Pass | Outcome::Skip);
        let reading = match role {
            Role::Test => reading,
            _ if is_fine && !is_last => return Vec::new(),
            _ => not_run(with_detail(
                &format!("{name} must run before it, and failed"),
                reading.reason,
            )),
        };
        self.steps.clear();
        vec![Event::Ended(0, reading)]
    }
}

impl Reader for CtestReader {
    fn line(&mut self, line: &str) -> Vec<Event> {
        let Some(step) = self.steps.front_mut() else { return Vec::new() };
        // A step's last line may lack its ending.
        if let Some((rest, end)) = line.rsplit_once(STEP_ENDS).filter(|_| self.is_script) {
            if !rest.is_empty() {
                step.judge.line(rest);
            }
            return self
                .end_step(end.parse().map(Exit::through_shell).map_err(|_| lacks(end)), false);
        }
        if !(self.is_script && line.starts_with(STEP_STARTS)) {
            step.judge.line(line);
        }
        if step.role == Role::Test {
            Event::once_started(&mut self.has_started)
        } else {
            Vec::new()
        }
    }

    fn finish(&mut self, exit: Exit) -> Vec<Event> {
        // The script's own status says nothing of a step.
        let is_the_tests = !self.is_script || (self.test_takes_over && self.has_started);
        let is_cut_short = !is_the_tests && exit.is_orderly();
        let cut_short = || format!("the shell around it {} too early", exit.describe());
        self.end_step(if is_cut_short { Err(cut_short()) } else { Ok(exit) }, true)
    }
}
