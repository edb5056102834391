//! The results JSON that each of the CTS's binaries would have written, for one column.

use super::{Logs, names};
use farm_model::{CtsRow, NOTHING_TESTED, Outcome};
use farm_results::TestResult;
use serde::Serialize;
use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};

#[derive(Serialize)]
pub struct ResultsFile<'a> {
    cmd: String,
    args: String,
    results: BTreeMap<&'a str, Status>,
}

/// Where two rows have the same test, the later of these stands.
#[derive(Serialize, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[serde(rename_all = "lowercase")]
enum Status {
    Skip,
    Pass,
    Fail,
}

/// One for each binary and set of options, by a name that is safe for a file.
pub fn files<'a>(
    results: &[&'a TestResult],
    rows: &[CtsRow],
    logs: &mut dyn Logs,
) -> io::Result<BTreeMap<String, ResultsFile<'a>>> {
    let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for &result in results.iter().filter(|result| result.ran()) {
        groups.entry((&result.suite, &result.group)).or_default().push(result);
    }
    let (mut merged, mut is_cts) =
        (BTreeMap::<_, BTreeMap<_, _>>::new(), BTreeMap::<&String, bool>::new());
    for ((suite, group), results) in groups {
        let row = match rows.iter().find(|row| row.name == *group) {
            Some(row) => row.clone(),
            None => {
                if !is_cts.contains_key(suite) {
                    is_cts.extend(ran_the_cts(results[0], logs)?.map(|answer| (suite, answer)));
                }
                if is_cts.get(suite) != Some(&true) {
                    continue;
                }
                // A second binary of one name goes by its path.
                let file = group.rsplit_once('/').map(|(_, file)| file.to_owned());
                CtsRow::of_binary(&file.unwrap_or_else(|| format!("test_{group}")))
            }
        };
        // It has one result, whatever cases it runs.
        let only_name = (row.binary == "test_conversions").then_some("conversions");
        let tests = merged.entry((row.binary, row.options, suite)).or_default();
        for result in results {
            let name = result.name.strip_prefix(group).and_then(|name| name.strip_prefix('@'));
            if let Some(name) = name {
                let known = tests.entry(only_name.unwrap_or(name)).or_insert(Status::Skip);
                *known = status(result).max(*known);
            }
        }
    }
    let (mut files, mut taken) = (BTreeMap::new(), BTreeSet::new());
    for ((cmd, args, _), results) in merged.into_iter().filter(|(_, tests)| !tests.is_empty()) {
        let name = names::distinct(format!("{cmd} {args}").trim_end(), &mut taken);
        files.insert(name, ResultsFile { cmd, args, results });
    }
    Ok(files)
}

/// A run does not know its suites' kinds, but only the CTS's processes get this variable from farm.
fn ran_the_cts(result: &TestResult, logs: &mut dyn Logs) -> io::Result<Option<bool>> {
    let process = result.telling_attempt().map(|attempt| logs.process(attempt)).transpose()?;
    Ok(process.flatten().map(|process| {
        let program = process.command.program.rsplit('/').next().unwrap_or_default();
        program.starts_with("test_") && process.command.environment.contains_key("CL_DEVICE_INDEX")
    }))
}

/// In the harness's own words, which are what other files of this form hold.
fn status(result: &TestResult) -> Status {
    let is_idle_pass = result.reason.as_ref().is_some_and(|why| why.starts_with(NOTHING_TESTED));
    match result.outcome {
        Outcome::Skip if !is_idle_pass => Status::Skip,
        outcome if outcome.is_failure() => Status::Fail,
        _ => Status::Pass,
    }
}

impl ResultsFile<'_> {
    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        serde_json::to_writer_pretty(&mut *out, self)?;
        writeln!(out)
    }
}
