//! Brings each target's baseline and flakes file in line with a run.

use crate::baseline::{self, Entry};
use crate::document::Document;
use crate::layout::{self, FAILS, FLAKES};
use crate::{Change, Error, FlakeCause, Sources, TargetUpdate, Update, file, load, patterns};
use farm_model::{Expectations, Expected, Matrix, Outcome, RunState, TestResult, Verdict};
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

type Baseline = BTreeMap<String, Expected>;

/// Makes the folder expect what the run found. The files for all targets are never written.
pub fn update(matrix: &Matrix, directory: &Path) -> Result<Update, Error> {
    std::fs::create_dir_all(directory).map_err(Error::io("create", directory))?;
    let sets = load(&Sources { directory: Some(directory.into()), ..Sources::default() })?;
    let shared = sets.iter().find(|set| set.target.is_none());
    let shared = shared.map(|set| set.baseline.clone()).unwrap_or_default();

    let columns = &matrix.run.columns;
    let mut targets: BTreeMap<&str, Vec<&TestResult>> =
        columns.iter().map(|column| (&*column.target, Vec::new())).collect();
    for result in &matrix.results {
        targets.entry(&columns[result.column].target).or_default().push(result);
    }

    let unmatched = unmatched(shared.keys(), &matrix.results);
    let mut update = Update { targets: Vec::new(), unmatched };
    let mut owners = BTreeMap::new();
    let mut writes = Vec::new();
    for (target, results) in targets {
        let folder = layout::folder(directory, target)?;
        let expectations = Expectations::for_target(&sets, target)
            .map_err(|error| Error::file(&folder, error.to_string()))?;
        let mut fails = Document::read_or_empty(&folder.join(FAILS))?;
        let mut flakes = Document::read_or_empty(&folder.join(FLAKES))?;
        let own = baseline::entries(&fails)?;

        let mut changes = test_changes(&results, &expectations);
        if matrix.run.state == RunState::Finished {
            changes.extend(row_changes(&results, &expectations, |row| own.contains_key(row)));
        }
        edit_baseline(&mut fails, &own, &shared, &changes, &results);
        let flaky = changes.iter().filter(|(_, change)| matches!(change, Change::Flake(_)));
        flakes.append(&flaky.map(|(name, _)| patterns::exact(name)).collect::<Vec<_>>());

        let mut written = Vec::new();
        for document in [&fails, &flakes] {
            if let Some(text) = document.edited_text()? {
                written.push(document.path.clone());
                writes.push((document.path.clone(), text));
            }
        }
        for document in [&fails, &flakes] {
            let real = file::identity(&folder).join(document.path.file_name().unwrap_or_default());
            let edited = written.contains(&document.path);
            if let Some((other, edited_there)) =
                owners.insert(file::identity(&real), (target, edited))
                && (edited || edited_there)
            {
                let cause = format!(
                    "{other} and {target} share this file through a link; give each its own"
                );
                return Err(Error::file(&document.path, cause));
            }
        }
        update.targets.push(TargetUpdate {
            target: target.into(),
            written,
            changes: changes.into_iter().map(|(name, change)| (name.into(), change)).collect(),
            unmatched: self::unmatched(own.keys(), results.iter().copied()),
            not_run: results.iter().filter(|result| result.verdict == Verdict::NotRun).count(),
        });
    }
    // Last, so that a fault in one target's files leaves all as they were.
    writes.iter().try_for_each(|(path, text)| file::replace(path, text.as_bytes()))?;
    Ok(update)
}

fn test_changes<'a>(
    results: &[&'a TestResult],
    expectations: &Expectations,
) -> BTreeMap<&'a str, Change> {
    let mut by_name: BTreeMap<&str, Vec<&TestResult>> = BTreeMap::new();
    for result in results.iter().filter(|result| result.ran()) {
        by_name.entry(&result.name).or_default().push(result);
    }
    // One run cannot show that a known flake has stopped flaking, either way.
    by_name.retain(|name, _| !expectations.is_known_flake(name));
    let change = |name, results: &[_]| test_change(name, results, expectations.expected(name));
    by_name.iter().filter_map(|(name, results)| Some((*name, change(name, results)?))).collect()
}

fn test_change(name: &str, results: &[&TestResult], current: Option<Expected>) -> Option<Change> {
    use {Expected as E, Outcome as O};
    if results.iter().any(|result| matches!(result.verdict, Verdict::Flake | Verdict::KnownFlake)) {
        return Some(Change::Flake(FlakeCause::Flaked));
    }
    let outcomes: BTreeSet<_> = results.iter().map(|result| result.outcome).collect();
    let wanted = match Vec::from_iter(outcomes.iter().copied())[..] {
        [O::Timeout] => E::Timeout,
        [.., O::Timeout] => return Some(Change::Flake(FlakeCause::ColumnsDisagree)),
        [.., O::Fail | O::Crash] if current == Some(E::AnyFailure) => return None,
        [O::Fail] => E::Fail,
        [O::Crash] => E::Crash,
        [.., O::Fail | O::Crash] => E::AnyFailure,
        _ if current == Some(E::Warn) && outcomes.contains(&O::Warn) => return None,
        _ => E::Pass,
    };
    match (current.unwrap_or(E::Pass), wanted) {
        (from, to) if from == to => None,
        _ if !baseline::can_hold(name) => Some(Change::Flake(FlakeCause::Name)),
        (E::Pass, to) => Some(Change::Added(to)),
        (from, E::Pass) => Some(Change::Fixed(from)),
        (from, to) => Some(Change::Changed { from, to }),
    }
}

/// Retires the lines for rows that ran to their end and have no result of their own.
fn row_changes<'a>(
    results: &[&'a TestResult],
    expectations: &Expectations,
    is_own: impl Fn(&str) -> bool,
) -> Vec<(&'a str, Change)> {
    let mut rows: BTreeSet<&str> =
        results.iter().filter(|result| result.ran()).map(|result| &*result.group).collect();
    for result in results {
        rows.remove(&*result.name);
        if result.verdict == Verdict::NotRun {
            rows.remove(&*result.group);
        }
    }
    let change = |row| match expectations.expected(row)? {
        Expected::Pass => None,
        from @ (Expected::Crash | Expected::Timeout) => Some((row, Change::Row(from))),
        // Such a line excuses no test, so a shared one needs no undoing.
        from => is_own(row).then_some((row, Change::Row(from))),
    };
    rows.into_iter().filter_map(change).collect()
}

fn edit_baseline(
    document: &mut Document,
    own: &BTreeMap<String, (usize, Entry)>,
    shared: &Baseline,
    changes: &BTreeMap<&str, Change>,
    results: &[&TestResult],
) {
    let delimiter = own.values().next().map_or(',', |(_, entry)| entry.delimiter);
    let groups: BTreeMap<&str, &str> = results.iter().map(|r| (&*r.name, &*r.group)).collect();
    let mut replacements: BTreeMap<usize, Vec<String>> = BTreeMap::new();
    let mut appended = Vec::new();
    for (&name, &change) in changes {
        let wanted = match change {
            Change::Added(to) | Change::Changed { to, .. } => to,
            Change::Fixed(_) | Change::Row(_) => Expected::Pass,
            Change::Flake(_) => continue,
        };
        let needs_line = shared.get(name).copied().unwrap_or(Expected::Pass) != wanted;
        if let Some((index, entry)) = own.get(name) {
            let line = needs_line.then(|| entry.with_status(document.line(*index), wanted));
            replacements.entry(*index).or_default().extend(line);
        } else if needs_line {
            // A row's tests take its place, under whatever comment it had.
            let row =
                groups.get(name).filter(|row| matches!(changes.get(*row), Some(Change::Row(_))));
            let place = match row.and_then(|row| own.get(*row)) {
                Some((index, _)) => replacements.entry(*index).or_default(),
                None => &mut appended,
            };
            place.push(baseline::line(name, wanted, delimiter));
        }
    }
    replacements.iter().for_each(|(index, lines)| document.replace(*index, lines));
    document.append(&appended);
}

fn unmatched<'a>(
    entries: impl Iterator<Item = &'a String>,
    results: impl IntoIterator<Item = &'a TestResult>,
) -> Vec<String> {
    let mut entries: BTreeSet<_> = entries.collect();
    for result in results {
        entries.remove(&result.name);
        entries.remove(&result.group);
    }
    entries.into_iter().cloned().collect()
}
