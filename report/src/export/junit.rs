//! JUnit XML: a test suite for each column. It is red exactly when the run's exit status is not 0.

use super::logs::SavedLogs;
use crate::findings::{details, reason};
use crate::wording::{self};
use farm_model::text::{printable, printable_lines, shorten};
use farm_model::{Conclusion, Run, Verdict};
use farm_results::TestResult;
use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::Path;

/// GitLab refuses a report of more than 30 MB, so logs get a part of that, and each its end only.
const LOG_TAIL: u64 = 8 << 10;
const MOST_LOGS: usize = 500;
const LONGEST_MESSAGE: usize = 500;

pub fn write(
    run: &Run,
    columns: &[Vec<&TestResult>],
    logs: &SavedLogs,
    dir: &Path,
    out: &mut dyn Write,
) -> io::Result<()> {
    let mut report = Report::new(format!("farm run {}", run.id));
    let mut logs_left = MOST_LOGS;
    for (column, results) in run.columns.iter().zip(columns) {
        let mut suite = TestSuite::new(line(&column.name));
        let mut add = |name: &str, value: &str| _ = suite.add_property((line(name), line(value)));
        add("driver_version", &column.info.driver_version);
        run.labels.title.iter().for_each(|title| add("title", title));
        run.labels.submitter.iter().for_each(|name| add("submitter", name));
        if column.left_out > 0 {
            add("left_out", &column.left_out.to_string());
        }
        run.labels.tags.iter().for_each(|(key, value)| add(&format!("tag.{key}"), value));
        suite.set_time(results.iter().map(|result| result.duration).sum());
        for result in results.iter().filter(|result| !result.sums_up) {
            let mut output = notes(result);
            if let Some(log) = result.telling_attempt().and_then(|attempt| logs.of(attempt))
                && !matches!(result.verdict, Verdict::Pass | Verdict::Skip)
            {
                output.push(format!("log: {log}"));
                if logs_left > 0 {
                    logs_left -= 1;
                    output.push(tail(&dir.join(log))?);
                }
            }
            let mut case = TestCase::new(line(&result.name), status(result));
            // Jenkins and GitLab tell tests apart by class and name; Jenkins splits at the last dot.
            let class = format!("{}.{}", column.name, result.suite.replace('.', "_"));
            case.set_classname(line(&class)).set_time(result.duration);
            if !output.is_empty() {
                case.set_system_out(lines(&output));
            }
            suite.add_test_case(case);
        }
        report.add_test_suite(suite);
    }
    if run.conclusion() == Conclusion::Incomplete && run.tally().count(Verdict::NotRun) == 0 {
        report.add_test_suite(incomplete(run));
    }
    report.serialize(out).map_err(io::Error::other)
}

fn status(result: &TestResult) -> TestCaseStatus {
    let verdict = result.verdict;
    let mut status = match verdict {
        Verdict::Pass | Verdict::Warn | Verdict::Flake | Verdict::KnownFlake => {
            return TestCaseStatus::success();
        }
        Verdict::Skip | Verdict::ExpectedFail => TestCaseStatus::skipped(),
        Verdict::NotRun => TestCaseStatus::non_success(NonSuccessKind::Error),
        Verdict::Fail | Verdict::Crash | Verdict::Timeout | Verdict::UnexpectedImprovement => {
            let mut status = TestCaseStatus::non_success(NonSuccessKind::Failure);
            status.set_description(lines(&details(result)));
            status
        }
    };
    let message = match reason(result) {
        Some(reason) => format!("{verdict}: {}", shorten(reason, LONGEST_MESSAGE)),
        None => verdict.to_string(),
    };
    status.set_message(line(&message));
    if !matches!(status, TestCaseStatus::Skipped { .. }) {
        status.set_type(verdict.as_str());
    }
    status
}

/// What the status cannot say.
fn notes(result: &TestResult) -> Vec<String> {
    let mut notes = Vec::from_iter(result.weakened.then(|| "weakened (wimpy) test".into()));
    if result.verdict.is_flake() || result.verdict == Verdict::Warn {
        notes.push(format!("verdict: {}", result.verdict));
        notes.extend(details(result));
    }
    notes
}

/// Keeps a cancelled or empty run from showing as green.
fn incomplete(run: &Run) -> TestSuite {
    let mut status = TestCaseStatus::non_success(NonSuccessKind::Error);
    status
        .set_type("incomplete")
        .set_message(wording::conclusion(run))
        .set_description(lines(&[wording::limits(run), run.notes.clone()].concat()));
    let mut case = TestCase::new("the run is complete", status);
    case.set_classname("farm.run");
    let mut suite = TestSuite::new("farm");
    suite.add_test_case(case);
    suite
}

fn tail(path: &Path) -> io::Result<String> {
    let mut file = File::open(path)?;
    file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(LOG_TAIL)))?;
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).replace("\r\n", "\n"))
}

pub(crate) fn line(text: &str) -> String {
    legal(&printable(text))
}

fn lines(texts: &[String]) -> String {
    legal(&printable_lines(&texts.join("\n")))
}

/// XML forbids two characters besides the control characters.
fn legal(text: &str) -> String {
    text.replace('\u{fffe}', r"\u{fffe}").replace('\u{ffff}', r"\u{ffff}")
}
