//! The two files of a Khronos submission, for one column.

use super::{Logs, Submission};
use crate::repro::shell;
use crate::wording::{self, instant, weakened_mark};
use farm_model::text::{duration, printable};
use farm_model::{Attempt, Column, Outcome, Run, Standing};
use farm_results::TestResult;
use std::collections::HashMap;
use std::io::{self, Write};

const RULE: &str =
    "================================================================================";

/// Every attempt in the order of its start, with its output as the test wrote it.
pub fn log(
    run: &Run,
    column: &Column,
    results: &[&TestResult],
    logs: &mut dyn Logs,
    out: &mut dyn Write,
) -> io::Result<()> {
    let info = &column.info;
    line(
        out,
        &format!("OpenCL conformance run {}, submitted {}", run.id, instant(run.submitted_at)),
    )?;
    line(out, &format!("Platform: {}, {}", info.platform_name, info.platform_version))?;
    line(out, &format!("Device: {}, {}, driver {}", info.name, info.version, info.driver_version))?;
    for (suite, build) in &column.builds {
        line(out, &format!("Suite: {suite}, build {build}"))?;
    }

    let mut attempts = Vec::new();
    let mut found: HashMap<_, Vec<_>> = HashMap::new();
    for &result in results {
        for attempt in &result.attempts {
            match result.found_in {
                None => attempts.push((attempt, result)),
                Some(_) => found.entry(attempt.id).or_default().push((attempt, result)),
            }
        }
    }
    attempts.sort_by_key(|(attempt, _)| (attempt.started_at, attempt.id));
    for (attempt, result) in attempts {
        row(attempt, result, logs, out)?;
        for (attempt, result) in found.get(&attempt.id).into_iter().flatten() {
            line(out, &format!("  {}: {}", result.name, attempt.reading.outcome))?;
        }
    }

    writeln!(out, "\n{RULE}")?;
    // By outcome: a submission knows no baseline.
    for result in results.iter().filter(|r| r.outcome.is_failure() || r.outcome == Outcome::NotRun)
    {
        line(out, &format!("{}: {}", result.name, ending(result.outcome, &result.reason)))?;
    }
    let outcomes = results.iter().filter(|r| !r.sums_up).map(|r| r.outcome.into()).collect();
    line(out, &format!("The run is {}. Outcomes: {}", run.state, wording::tally(&outcomes)))?;
    if results.iter().any(|result| result.weakened) {
        line(out, "Some rows ran weakened (wimpy), so this is not a full conformance run.")?;
    }
    Ok(())
}

fn row(
    attempt: &Attempt,
    result: &TestResult,
    logs: &mut dyn Logs,
    out: &mut dyn Write,
) -> io::Result<()> {
    writeln!(out, "\n{RULE}")?;
    line(out, &format!("Row: {}{}", result.name, weakened_mark(result.weakened)))?;
    line(out, &format!("Started: {} on {}", instant(attempt.started_at), attempt.device))?;
    match logs.process(attempt)? {
        Some(process) => {
            write!(out, "Command:\n{}", shell(&process.command, &process.command.arguments))?
        }
        None => line(out, "Command: not recorded")?,
    }
    writeln!(out, "{}", RULE.replace('=', "-"))?;
    // A submission's log must be whole, so only what is no evidence anyway may be missing.
    let is_evidence =
        attempt.standing == Standing::Valid && attempt.reading.outcome != Outcome::NotRun;
    match logs.copy_log(attempt.id, out) {
        Err(error) if error.kind() == io::ErrorKind::NotFound && !is_evidence => {
            line(out, "(no output)")?
        }
        Err(error) => {
            let message = format!("the log of {} is needed in full: {error}", result.name);
            return Err(io::Error::new(error.kind(), message));
        }
        Ok(()) => {}
    }
    let standing = match attempt.standing {
        Standing::Valid => String::new(),
        standing => format!("; this attempt is {standing}"),
    };
    let ending = ending(attempt.reading.outcome, &attempt.reading.reason);
    writeln!(out)?;
    line(out, &format!("Result: {ending} after {}{standing}", duration(attempt.duration)))
}

fn ending(outcome: Outcome, reason: &Option<String>) -> String {
    reason.as_ref().map_or(outcome.to_string(), |reason| format!("{outcome} ({reason})"))
}

/// The fields of the CTS's form, in its order. What only the submitter knows is left empty.
pub fn details(column: &Column, submission: &Submission, out: &mut dyn Write) -> io::Result<()> {
    let Column { info, host, .. } = column;
    let known = |parts: &[&str]| {
        parts.iter().filter(|part| !part.is_empty()).copied().collect::<Vec<_>>().join(", ")
    };
    // A device's version is `OpenCL MAJOR.MINOR`, and then whatever its vendor likes.
    let version = info.version.strip_prefix("OpenCL ").and_then(|rest| rest.split(' ').next());
    let fields: [(&str, &str); _] = [
        ("Company", ""),
        ("Contact Name", ""),
        ("Contact Email", ""),
        ("Contact Telephone", ""),
        ("OpenCL Version", version.unwrap_or_default()),
        (
            "Conformant Product",
            &known(&[&info.name, &info.platform_name, &info.driver_version, &host.os]),
        ),
        ("CPU Type", &known(&[&host.arch, &host.cpu])),
        ("OS Name and Version Number", &known(&[&host.os, &host.kernel])),
        (
            "Compute Device Type",
            &format!("CL_DEVICE_TYPE_{}", info.device_type.as_str().to_uppercase()),
        ),
        ("Compute Device Name", &info.name),
        ("Compute Device Version", &info.version),
        ("Compute Device Driver Version", &info.driver_version),
        ("Compute Device OpenCL C Version", &info.c_version),
        ("Platform Profile", &info.platform_profile),
        ("Platform Version", &info.platform_version),
        ("Tests version", ""),
        ("Patches", ""),
        ("Loader used", ""),
        ("Conformance Process Document date", ""),
        ("OpenCL Conformance Process Attachment date", ""),
        ("List of skipped tests in accordance with conformance process", &submission.left_out()),
    ];
    submission.verdict().lines().try_for_each(|text| line(out, &format!("# {text}")))?;
    line(
        out,
        "# farm filled in what the device and its machine report. Check that, and add the rest.",
    )?;
    fields.iter().try_for_each(|(name, value)| line(out, format!("{name}: {value}").trim_end()))
}

fn line(out: &mut dyn Write, text: &str) -> io::Result<()> {
    writeln!(out, "{}", printable(text))
}
