//! The CTS's results JSON as a baseline: as a binary writes it, and as the CTS's CI and clvk gather it.

use crate::Error;
use crate::text_file::TextFile;
use farm_model::{CtsRow, Expected};
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use std::collections::BTreeMap;

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
enum Status {
    Pass,
    Fail,
    Skip,
}

type Results = BTreeMap<String, Status>;

/// What `CL_CONFORMANCE_RESULTS_FILENAME` names.
#[derive(Deserialize)]
struct OfBinary {
    cmd: String,
    /// Older builds write none.
    #[serde(default)]
    args: String,
    results: Results,
}

/// The CI's `golden.json`: by binary, and then by its `args`.
type Golden = BTreeMap<String, BTreeMap<String, Results>>;

#[derive(Deserialize)]
struct OfClvk {
    #[serde(rename = "test-results")]
    rows: BTreeMap<String, ClvkRow>,
}

#[derive(Deserialize)]
struct ClvkRow {
    results: Results,
    /// Negative after a signal.
    #[serde(default)]
    retcode: i64,
}

pub fn is_one(document: &TextFile) -> bool {
    let name = document.path.to_string_lossy().to_lowercase();
    let mut start =
        document.lines().flat_map(|(_, line)| line.chars()).filter(|c| !c.is_whitespace());
    name.trim_end_matches(".zst").ends_with(".json")
        || [start.next(), start.next()] == [Some('{'), Some('"')]
}

/// The failures, by the names that they have in a run of these rows. No rows means no list.
pub fn entries(document: &TextFile, rows: &[CtsRow]) -> Result<Vec<(String, Expected)>, Error> {
    let keys: BTreeMap<String, IgnoredAny> = parse(document)?;
    let mut entries = Vec::new();
    if keys.contains_key("test-results") {
        for (name, row) in parse::<OfClvk>(document)?.rows {
            entries.extend(failures(&name, &row.results));
            entries.extend((row.retcode < 0).then_some((name, Expected::Crash)));
        }
        return Ok(entries);
    }
    let golden: Golden = if keys.contains_key("cmd") || keys.contains_key("results") {
        let OfBinary { cmd, args, results } = parse(document)?;
        [(cmd, [(args, results)].into())].into()
    } else {
        parse(document)?
    };
    for (command, by_options) in &golden {
        for (options, results) in by_options {
            let names = row_names(command, options, rows);
            entries.extend(names.iter().flat_map(|row| failures(row, results)));
        }
    }
    Ok(entries)
}

fn failures<'a>(row: &'a str, results: &'a Results) -> impl Iterator<Item = (String, Expected)> {
    let failed = results.iter().filter(|(_, status)| **status == Status::Fail);
    failed.map(move |(test, _)| (format!("{row}@{test}"), Expected::Fail))
}

/// Results that no row has are named after their command, and the run then says that they match nothing.
fn row_names(command: &str, options: &str, rows: &[CtsRow]) -> Vec<String> {
    let binary = command.rsplit(['/', '\\']).next().unwrap_or(command).trim_end_matches(".exe");
    let unlisted = [CtsRow::of_binary(binary)];
    let rows = if rows.is_empty() { &unlisted[..] } else { rows };
    let fitting = rows.iter().filter(|row| row.binary == binary && row.has_options(options));
    let names = Vec::from_iter(fitting.map(|row| row.name.clone()));
    if names.is_empty() { vec![format!("{binary} {options}").trim_end().into()] } else { names }
}

fn parse<T: DeserializeOwned>(document: &TextFile) -> Result<T, Error> {
    let text = Vec::from_iter(document.lines().map(|(_, line)| line)).join("\n");
    serde_json::from_str(&text).map_err(|error| {
        let message = error.to_string();
        let cause = message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause);
        let cause = format!("this is no results JSON of the CTS: {cause}");
        Error::line(&document.path, error.line().saturating_sub(1), cause)
    })
}
