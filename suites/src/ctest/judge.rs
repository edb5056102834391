//! Gives one test the outcome that `ctest` would, by the rules of its `cmCTestRunTest::EndTest`.

use super::expression::Search;
use super::listing::Properties;
use crate::Exit;
use crate::reason::{ReasonLines, unstarted, with_detail};
use farm_model::{Outcome, Reading};

#[derive(Default)]
pub struct Judge {
    pass: Vec<Search>,
    fail: Vec<Search>,
    skip: Vec<Search>,
    skip_code: Option<i32>,
    will_fail: bool,
    reasons: ReasonLines,
}

impl Judge {
    pub fn new(test: &Properties) -> Result<Self, String> {
        let searches = |expressions: &[String]| -> Result<Vec<_>, _> {
            expressions.iter().map(|expression| Search::new(expression)).collect()
        };
        Ok(Self {
            pass: searches(&test.pass_regular_expression)?,
            fail: searches(&test.fail_regular_expression)?,
            skip: searches(&test.skip_regular_expression)?,
            skip_code: test.skip_return_code,
            will_fail: test.will_fail,
            reasons: ReasonLines::default(),
        })
    }

    pub fn line(&mut self, line: &str) {
        let searches = self.pass.iter_mut().chain(&mut self.fail).chain(&mut self.skip);
        searches.for_each(|search| search.line(line));
        self.reasons.note(line);
    }

    pub fn finish(self, exit: Exit) -> Reading {
        let Self { pass, fail, skip, skip_code, will_fail, reasons } = self;
        let Exit::Code(status) = exit else { return exit.fault("", reasons.error()) };
        if let Some(reason) = first_match(skip) {
            return Reading::new(Outcome::Skip, reason);
        }
        if skip_code == Some(status) {
            return Reading::new(Outcome::Skip, with_detail(&exit.describe(), reasons.last()));
        }
        let wanted = pass.first().map(|search| search.expression.clone());
        let is_found = first_match(pass).is_some();
        // `ctest` would pass such a test under `WILL_FAIL`, although nothing of it has run.
        if let Some(reading) = unstarted(exit, &reasons).filter(|_| !is_found) {
            return reading;
        }
        // With an expression for a pass, the status does not count.
        let failure = first_match(fail).or(match wanted {
            Some(wanted) if !is_found => {
                Some(with_detail(&format!("its output does not match {wanted}"), reasons.best()))
            }
            None if status != 0 => Some(with_detail(&exit.describe(), reasons.best())),
            _ => None,
        });
        match (failure, will_fail) {
            (None, false) | (Some(_), true) => Reading::pass(),
            (Some(reason), false) => Reading::new(Outcome::Fail, reason),
            (None, true) => Reading::new(Outcome::Fail, "it succeeded, although WILL_FAIL is set"),
        }
    }
}

/// As a reason.
fn first_match(searches: Vec<Search>) -> Option<String> {
    searches.into_iter().find_map(|search| {
        let reason = format!("its output matches {}", search.expression);
        search.finish().map(|line| with_detail(&reason, Some(line).filter(|line| !line.is_empty())))
    })
}
