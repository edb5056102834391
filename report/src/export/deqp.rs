//! deqp-runner's `results.csv` and `failures.csv`, for one column.

use crate::wording::urgency;
use farm_model::Verdict;
use farm_model::text::printable;
use farm_results::TestResult;
use std::io::{self, Write};

/// One result for each name, in byte order. These files know no suites, and a baseline may not
/// repeat a name, so where two suites share one, the more urgent result stands.
pub fn lines<'a>(results: &[&'a TestResult]) -> Vec<&'a TestResult> {
    let mut lines = results.to_vec();
    lines.sort_by_key(|result| (&result.name, urgency(result.verdict)));
    lines.dedup_by_key(|result| &result.name);
    lines
}

pub fn results(lines: &[&TestResult], out: &mut dyn Write) -> io::Result<()> {
    lines
        .iter()
        .try_for_each(|line| writeln!(out, "{},{}", entry(line), line.duration.as_secs_f32()))
}

pub fn failures(lines: &[&TestResult], out: &mut dyn Write) -> io::Result<()> {
    let mut failed =
        lines.iter().filter(|line| line.verdict.is_unexpected() || line.verdict == Verdict::NotRun);
    failed.try_for_each(|line| writeln!(out, "{}", entry(line)))
}

/// Names are raw, as deqp-runner's are, unless one would break its line.
fn entry(result: &TestResult) -> String {
    let name = &result.name;
    let name = if name.contains(['\r', '\n']) { printable(name) } else { name.into() };
    match result.verdict {
        Verdict::UnexpectedImprovement => {
            format!("{name},UnexpectedImprovement({})", status(result.outcome.into()))
        }
        verdict => format!("{name},{}", status(verdict)),
    }
}

fn status(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::Pass => "Pass",
        Verdict::Warn => "Warn",
        Verdict::Skip => "Skip",
        Verdict::ExpectedFail => "ExpectedFail",
        Verdict::KnownFlake => "KnownFlake",
        Verdict::Flake => "Flake",
        Verdict::UnexpectedImprovement => "UnexpectedImprovement",
        Verdict::Fail => "Fail",
        Verdict::Crash => "Crash",
        Verdict::Timeout => "Timeout",
        Verdict::NotRun => "Missing",
    }
}
