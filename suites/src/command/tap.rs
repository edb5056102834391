//! Reads the Test Anything Protocol. Indented subtests are left to the line that sums them up.

use crate::reason::{quote, with_detail};
use crate::subtests::Subtests;
use farm_model::{Outcome, Reading, Subtest};
use regex::regex;

#[derive(Default)]
pub struct Tap {
    subtests: Subtests,
    count: u64,
    planned: Option<u64>,
    /// Why the plan is empty.
    excuse: Option<String>,
    /// The first sign that the stream cannot be trusted.
    fault: Option<String>,
}

impl Tap {
    pub fn line(&mut self, line: &str) {
        let plan_line = regex!(r"^1\.\.([0-9]+)\s*(?:#\s*(?i:skip\S*)?\s*(.*))?$");
        let point_line = regex!(r"^(not )?ok(?:\s+([0-9]+))?(?:\s+(.*))?$");
        if let Some(point) = point_line.captures(line) {
            let text = |group| point.get(group).map(|found| found.as_str());
            self.point(text(1).is_none(), text(2), text(3).unwrap_or_default());
        } else if let Some(plan) = plan_line.captures(line) {
            if self.planned.replace(plan[1].parse().unwrap_or(u64::MAX)).is_some() {
                self.fault.get_or_insert("its TAP has two plans".into());
            }
            self.excuse = plan.get(2).map(|why| quote(why.as_str())).filter(|why| !why.is_empty());
        } else if line.get(..9).is_some_and(|start| start.eq_ignore_ascii_case("Bail out!")) {
            self.fault.get_or_insert(quote(line));
        } else if line.strip_prefix("not ok").is_some_and(|rest| !rest.starts_with("ay")) {
            // A failure that is merely misspelled must not be lost.
            self.fault.get_or_insert(quote(line));
        }
    }

    fn point(&mut self, is_ok: bool, number: Option<&str>, rest: &str) {
        self.count += 1;
        let directive = regex!(r"(?i)(?:^|\s)#\s*(?:(skip)\S*|todo\b:?)\s*(.*)$").captures(rest);
        let description = &rest[..directive.as_ref().map_or(rest.len(), |d| d.get_match().start())];
        let why = directive.as_ref().map(|found| quote(&found[2])).filter(|why| !why.is_empty());
        let is_skip = directive.map(|found| found.get(1).is_some());
        let (outcome, reason) = match (is_ok, is_skip) {
            (true, Some(true)) => (Outcome::Skip, why.or(Some("it skipped itself".into()))),
            (true, _) => (Outcome::Pass, None),
            (false, Some(false)) => (Outcome::Skip, Some(with_detail("expected to fail", why))),
            (false, _) => (Outcome::Fail, Some("not ok".into())),
        };
        let description = description.strip_prefix("- ").unwrap_or(description).trim();
        let name = match description {
            "" | "-" => number.map_or_else(|| self.count.to_string(), String::from),
            _ => description.replace(r"\#", "#"),
        };
        self.subtests.add(&name, outcome, reason);
    }

    /// Why the stream is not whole. That is the test's own failure, whatever its subtests say.
    pub fn fault(&self) -> Option<String> {
        self.fault.clone().or_else(|| match self.planned {
            None => Some("its output has no TAP plan, such as 1..3".into()),
            Some(planned) if planned == self.count => None,
            Some(planned) => Some(format!("it planned {planned} tests, and ran {}", self.count)),
        })
    }

    /// What the subtests come to.
    pub fn reading(&self) -> Reading {
        let skip = |why: &Option<String>| {
            Reading::new(Outcome::Skip, why.as_deref().unwrap_or("it planned no test"))
        };
        match (self.subtests.failures(), self.subtests.worst()) {
            (Some(failures), _) => Reading::new(Outcome::Fail, failures),
            (None, Some(worst)) if worst.outcome == Outcome::Pass => Reading::pass(),
            (None, Some(skipped)) => skip(&skipped.reason),
            (None, None) => skip(&self.excuse),
        }
    }

    pub fn take_subtests(&mut self) -> Vec<Subtest> {
        self.subtests.take()
    }
}
