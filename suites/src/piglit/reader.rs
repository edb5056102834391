//! Reads one piglit test's output, with the statuses that deqp-runner gives.

use super::profile::public_name;
use crate::program::failure_to_start;
use crate::reason::{ReasonLines, quote, with_detail, wrong_device};
use crate::subtests::Subtests;
use crate::{Event, Exit, Reader};
use farm_model::{DeviceInfo, Outcome, Reading};
use regex::regex;

#[derive(Default)]
pub struct PiglitReader {
    platform_name: String,
    device_name: String,
    has_started: bool,
    /// Where the dynamic loader says why the program cannot start.
    first_line: Option<String>,
    /// Piglit itself has printed something, so the program did start.
    has_spoken: bool,
    has_usage: bool,
    result: Option<Outcome>,
    /// Why no result counts.
    invalid: Option<Reading>,
    subtests: Subtests,
    /// Of the lines since the last subtest.
    reasons: ReasonLines,
}

impl PiglitReader {
    pub fn new(device: &DeviceInfo) -> Self {
        Self {
            platform_name: device.platform_name.trim().to_owned(),
            device_name: device.name.trim().to_owned(),
            ..Self::default()
        }
    }

    fn report(&mut self, report: &str) {
        // It looks like JSON, but names are not escaped.
        let form = regex!(r#"^\{"(?:result"|subtest": *\{"(.*)") *: *"([a-z]*)" *\}"#);
        let Some(found) = form.captures(report) else { return };
        let outcome = found[2].parse().unwrap_or(Outcome::Crash);
        let Some(name) = found.get(1).map(|name| public_name(name.as_str())) else {
            self.result.get_or_insert(outcome);
            return;
        };
        let detail = std::mem::take(&mut self.reasons).best().filter(|_| outcome != Outcome::Pass);
        if self.subtests.contains(&name) {
            // Baselines that deqp-runner wrote expect this.
            let reason = "two subtests have this name, which counts as a failure";
            self.subtests.add(&name, Outcome::Fail, Some(reason.into()));
        } else {
            self.subtests.add(&name, outcome, detail);
        }
    }

    fn reading(&self, exit: Exit) -> Reading {
        let first_line = self.first_line.as_deref().unwrap_or_default();
        if let Some(cause) = failure_to_start(exit, first_line).filter(|_| !self.has_spoken) {
            let reason =
                format!("the program cannot start; install what it lacks: {}", quote(cause));
            return Reading::new(Outcome::NotRun, reason);
        }
        let detail = self.reasons.best();
        match (self.result, exit) {
            (None, _) => exit.fault("before its result", self.reasons.error()),
            (Some(Outcome::Warn), _) if self.has_usage => Reading::new(
                Outcome::NotRun,
                with_detail(
                    "the program printed its usage; check piglit's files",
                    self.reasons.error(),
                ),
            ),
            (Some(Outcome::Pass), Exit::Code(0)) => Reading::pass(),
            (Some(outcome), Exit::Code(0 | 1)) if outcome != Outcome::Pass => {
                let failures = self.subtests.failures().filter(|_| outcome.is_failure());
                let reason =
                    failures.or(detail).unwrap_or_else(|| format!("piglit says {outcome}"));
                Reading::new(outcome, reason)
            }
            (Some(_), _) => exit.fault("after its result", None),
        }
    }
}

impl Reader for PiglitReader {
    fn line(&mut self, line: &str) -> Vec<Event> {
        self.first_line.get_or_insert_with(|| line.to_owned());
        self.has_spoken |= line.starts_with('#') || line.contains("PIGLIT: ");
        let named = [("#   Platform: ", &self.platform_name), ("#   Device: ", &self.device_name)];
        for (label, wanted) in named {
            if let Some(found) = line.strip_prefix(label).filter(|found| found.trim() != wanted) {
                self.invalid.get_or_insert_with(|| wrong_device(found, wanted));
            }
        }
        if let Some((_, report)) = line.split_once("PIGLIT: ") {
            self.report(report);
        } else if line.contains("Could not find platform: ")
            || line.contains("Could not find device: ")
        {
            // A skip or a warning follows, which says nothing of the driver.
            let reason = format!("{}; check the driver's library and environment", quote(line));
            self.invalid = Some(Reading::new(Outcome::NotRun, reason));
        } else if !line.starts_with('#') || line.starts_with("# Skipping") {
            self.has_usage |= line.starts_with("Usage:");
            self.reasons.note(line);
        }
        Event::once_started(&mut self.has_started)
    }

    fn finish(&mut self, exit: Exit) -> Vec<Event> {
        let reading = self.invalid.take().unwrap_or_else(|| {
            let reading = self.reading(exit);
            Reading { subtests: self.subtests.take(), ..reading }
        });
        vec![Event::Ended(0, reading)]
    }
}
