//! One target's files, edited in memory.

use super::{decide, unmatched};
use crate::baseline::{self, Entry};
use crate::layout::{self, FAILS, FLAKES};
use crate::text_file::TextFile;
use crate::{Edit, Error, TargetUpdate, patterns};
use farm_model::{ExpectationSet, Expectations, Expected, RunState, Verdict};
use farm_results::{Matrix, TestResult};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

type Baseline = BTreeMap<String, Expected>;

pub struct TargetFiles<'a> {
    pub name: &'a str,
    pub folder: PathBuf,
    results: Vec<&'a TestResult>,
    is_finished: bool,
    expectations: Expectations,
    shared: Baseline,
    /// A baseline that replaces an inherited one must never empty, or that would apply again.
    keeps_every_line: bool,
    fails: TextFile,
    flakes: TextFile,
}

impl<'a> TargetFiles<'a> {
    /// The first baseline of a pushed driver or a renamed target starts as a copy of the one that
    /// it has inherited, which it replaces.
    pub fn open(
        name: &'a str,
        matrix: &'a Matrix,
        sets: &[ExpectationSet],
        directory: &Path,
    ) -> Result<Self, Error> {
        let folder = layout::folder(directory, name)?;
        let columns = &matrix.run.columns;
        let own_columns = columns.iter().filter(|column| column.target == name);
        let mut installed = ExpectationSet::default();
        for original in own_columns.flat_map(|column| column.target_names().skip(1)) {
            let set = set_of(sets, Some(original)).cloned().unwrap_or_default();
            installed.skips.extend(set.skips);
            installed.flakes.extend(set.flakes);
            if installed.baseline.is_empty() {
                installed.baseline = set.baseline;
            }
        }
        let keeps_every_line = !installed.baseline.is_empty();

        let mut inherited = ExpectationSet { target: Some(name.into()), ..installed };
        if !baseline_of(sets, Some(name)).is_empty() {
            inherited.baseline.clear();
        }
        let mut fails = TextFile::read_or_empty(&folder.join(FAILS))?;
        let copy =
            inherited.baseline.iter().map(|(test, status)| baseline::line(test, *status, ','));
        fails.append(&copy.collect::<Vec<_>>());

        let expectations = Expectations::for_target(&[sets, &[inherited]].concat(), name)
            .map_err(|error| Error::file(&folder, error.to_string()))?;
        Ok(Self {
            name,
            results: matrix.results.iter().filter(|r| columns[r.column].target == name).collect(),
            is_finished: matrix.run.state == RunState::Finished,
            expectations,
            shared: baseline_of(sets, None),
            keeps_every_line,
            fails,
            flakes: TextFile::read_or_empty(&folder.join(FLAKES))?,
            folder,
        })
    }

    pub fn documents(&self) -> [&TextFile; 2] {
        [&self.fails, &self.flakes]
    }

    pub fn edit(&mut self) -> Result<TargetUpdate, Error> {
        let own = baseline::entries(&self.fails)?;
        let mut edits = decide::test_edits(&self.results, &self.expectations);
        if self.is_finished {
            let is_own = |row: &str| own.contains_key(row);
            edits.extend(decide::row_edits(&self.results, &self.expectations, is_own));
        }
        self.edit_baseline(&own, &edits);
        let flaky = edits.iter().filter(|(_, edit)| matches!(edit, Edit::Flake(_)));
        self.flakes.append(&flaky.map(|(name, _)| patterns::exact(name)).collect::<Vec<_>>());

        let edited = self.documents().into_iter().filter(|document| document.is_edited());
        Ok(TargetUpdate {
            target: self.name.into(),
            written: edited.map(|document| document.path.clone()).collect(),
            edits: edits.into_iter().map(|(name, edit)| (name.into(), edit)).collect(),
            unmatched: unmatched(own.keys(), self.results.iter().copied()),
            not_run: self.results.iter().filter(|r| r.verdict == Verdict::NotRun).count(),
        })
    }

    fn edit_baseline(
        &mut self,
        own: &BTreeMap<String, (usize, Entry)>,
        edits: &BTreeMap<&str, Edit>,
    ) {
        let delimiter = own.values().next().map_or(',', |(_, entry)| entry.delimiter);
        let groups: BTreeMap<&str, &str> =
            self.results.iter().map(|r| (&*r.name, &*r.group)).collect();
        let mut replacements: BTreeMap<usize, Vec<String>> = BTreeMap::new();
        let mut appended = Vec::new();
        for (&name, &edit) in edits {
            let wanted = match edit {
                Edit::Added(to) | Edit::Changed { to, .. } => to,
                Edit::Fixed(_) | Edit::Row(_) => Expected::Pass,
                Edit::Flake(_) => continue,
            };
            let needs_line = self.keeps_every_line
                || self.shared.get(name).copied().unwrap_or(Expected::Pass) != wanted;
            if let Some((index, entry)) = own.get(name) {
                let line = needs_line.then(|| entry.with_status(self.fails.line(*index), wanted));
                replacements.entry(*index).or_default().extend(line);
            } else if needs_line {
                // A row's tests take its place, under whatever comment it had.
                let row =
                    groups.get(name).filter(|row| matches!(edits.get(*row), Some(Edit::Row(_))));
                let place = match row.and_then(|row| own.get(*row)) {
                    Some((index, _)) => replacements.entry(*index).or_default(),
                    None => &mut appended,
                };
                place.push(baseline::line(name, wanted, delimiter));
            }
        }
        replacements.iter().for_each(|(index, lines)| self.fails.replace(*index, lines));
        self.fails.append(&appended);
    }
}

/// `target` is none for the files that all targets share.
fn set_of<'a>(sets: &'a [ExpectationSet], target: Option<&str>) -> Option<&'a ExpectationSet> {
    sets.iter().find(|set| set.target.as_deref() == target)
}

pub fn baseline_of(sets: &[ExpectationSet], target: Option<&str>) -> Baseline {
    set_of(sets, target).map(|set| set.baseline.clone()).unwrap_or_default()
}
