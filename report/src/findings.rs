//! The results that need a person's attention, with those that say the same folded into one.

use crate::wording::{count, label, some_of, weakened_mark};
use farm_model::{Run, Verdict};
use farm_results::{Change, TestResult};
use indexmap::IndexMap;
use std::collections::BTreeSet;

pub struct Section {
    pub title: &'static str,
    pub results: usize,
    pub findings: Vec<Finding>,
}

pub struct Finding {
    pub verdict: Verdict,
    /// A test, or how many did not run.
    pub subject: String,
    pub columns: String,
    pub details: Vec<String>,
}

/// The sections that have something in them.
pub fn sections(run: &Run, results: &[&TestResult]) -> Vec<Section> {
    let section = |title, belongs: fn(&TestResult) -> bool| {
        let mut members: Vec<_> =
            results.iter().copied().filter(|r| !r.sums_up && belongs(r)).collect();
        // A bounded list should be spent on what is new.
        members.sort_by_key(|result| result.cell().age());
        Section { title, results: members.len(), findings: fold(run, &members) }
    };
    let sections = [
        section("Unexpected failures", |result| result.verdict.is_failure()),
        section("Expected failures that fail in a new way", TestResult::fails_in_a_new_way),
        section("Unexpected improvements", |r| r.verdict == Verdict::UnexpectedImprovement),
        section("Flakes", |result| result.verdict == Verdict::Flake),
        section("Not run", |result| result.verdict == Verdict::NotRun),
    ];
    sections.into_iter().filter(|section| section.results > 0).collect()
}

/// What has been mended, in a gated run.
pub fn fixed(run: &Run, results: &[&TestResult]) -> Section {
    let is_fix =
        |result: &&TestResult| result.cell().is_listed() && result.cell().change() == Change::Fix;
    let members: Vec<_> = results.iter().copied().filter(is_fix).collect();
    Section { title: "Fixed", results: members.len(), findings: fold(run, &members) }
}

/// What is known of a result besides its verdict, a line for each kind of knowledge.
pub fn details(result: &TestResult) -> Vec<String> {
    let improved = result.verdict == Verdict::UnexpectedImprovement;
    let lines = [
        result.unconfirmed.then(|| "not yet confirmed: its retries are still to come".into()),
        improved.then(|| format!("now {}, which is better than the baseline says", result.outcome)),
        reason(result).map(Into::into),
        result.diagnosis.filter(|_| !result.unconfirmed).map(|diagnosis| diagnosis.to_string()),
        result.past.as_ref().filter(|past| past.previous.is_some()).map(ToString::to_string),
        result.backtrace().and_then(|b| Some(format!("no backtrace: {}", b.missing.as_ref()?))),
    ];
    lines.into_iter().flatten().chain(what_is_known(result)).collect()
}

/// Its note, and how its signature stands to those of its reference and of expected failures.
pub fn what_is_known(result: &TestResult) -> Vec<String> {
    let mut lines = Vec::from_iter(result.note.iter().map(|note| format!("note: {note}")));
    let Some(signature) = &result.signature else { return lines };
    if let Some((former, was)) = signature.former.as_ref().zip(result.reference.as_ref()) {
        lines.push(format!("it failed in another way in run {}: {former}", was.run));
        lines.push(format!("now: {}", signature.text));
    }
    if let Some(test) = &signature.known_test {
        let note = signature.known_note.as_ref().map(|note| format!(": {note}"));
        lines
            .push(format!("it fails like the known failure of {test}{}", note.unwrap_or_default()));
    }
    lines
}

/// The address in its own note, or in that of the known failure that it is like.
pub fn bug(result: &TestResult) -> Option<&str> {
    let known = result.signature.as_ref().and_then(|signature| signature.known_note.as_ref());
    result.note.iter().chain(known).find_map(|note| farm_model::text::first_link(note))
}

/// A flake that ended in a pass has its reason in the attempt that failed.
pub fn reason(result: &TestResult) -> Option<&str> {
    result.reason.as_deref().or_else(|| result.telling_attempt()?.reading.reason.as_deref())
}

fn fold(run: &Run, results: &[&TestResult]) -> Vec<Finding> {
    let mut alike: IndexMap<_, Vec<_>> = IndexMap::new();
    for &result in results {
        let test = (result.verdict != Verdict::NotRun).then_some((&result.suite, &result.name));
        alike.entry((test, result.verdict, details(result))).or_default().push(result);
    }
    alike.values().map(|results| finding(run, results)).collect()
}

fn finding(run: &Run, results: &[&TestResult]) -> Finding {
    let first = results[0];
    let columns: BTreeSet<_> = results.iter().map(|result| result.column).collect();
    let columns: Vec<_> = columns.into_iter().map(|index| &run.columns[index].name).collect();
    let mut tests: Vec<_> = results.iter().map(|result| (&result.suite, &result.name)).collect();
    tests.dedup();
    let name = label(run, &first.suite, &first.name) + weakened_mark(first.weakened);
    let subject = match tests.len() - 1 {
        0 => name,
        others => format!("{name} and {}", count(others, "other test")),
    };
    Finding {
        verdict: first.verdict,
        subject,
        columns: some_of(&columns, 3),
        details: details(first),
    }
}
