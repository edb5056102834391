//! Gathers the files that a run's options name into one set for all targets and one for each.

use crate::layout::FolderScan;
use crate::patterns::Patterns;
use crate::text_file::TextFile;
use crate::{Error, baseline, cts_json, file};
use farm_model::{CtsRow, ExpectationSet, Expected};
use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

/// What `--baseline`, `--skips`, `--flakes`, `--single-thread` and `--expectations` name.
#[derive(Debug, Clone, Default)]
pub struct Sources {
    pub baselines: Vec<PathBuf>,
    pub skips: Vec<PathBuf>,
    pub flakes: Vec<PathBuf>,
    pub single_thread: Vec<PathBuf>,
    pub directory: Option<PathBuf>,
    /// The rows of the run's lists, which give names to the tests in a results JSON of the CTS.
    pub rows: Vec<CtsRow>,
}

/// Reads the files. Sets with nothing in them are left out; the one for all targets comes first.
pub fn load(sources: &Sources) -> Result<Vec<ExpectationSet>, Error> {
    let mut layout =
        sources.directory.as_deref().map(FolderScan::scan).transpose()?.unwrap_or_default();
    let [baselines, skips, flakes, single_thread] = layout.targets.entry(None).or_default();
    baselines.extend_from_slice(&sources.baselines);
    skips.extend_from_slice(&sources.skips);
    flakes.extend_from_slice(&sources.flakes);
    single_thread.extend_from_slice(&sources.single_thread);

    let mut read = BTreeSet::new();
    let mut sets = Vec::new();
    for (target, [baselines, skips, flakes, single_thread]) in &layout.targets {
        let mut baseline_notes = BTreeMap::new();
        let baseline = merge_baselines(baselines, &sources.rows, &mut read, &mut baseline_notes)?;
        let skips = merge_patterns(skips, &mut read)?;
        let flakes = merge_patterns(flakes, &mut read)?;
        sets.push(ExpectationSet {
            target: target.clone(),
            baseline,
            skips: skips.patterns,
            skip_lines: skips.lines,
            flakes: flakes.patterns,
            flake_lines: flakes.lines,
            flake_notes: flakes.notes,
            scope: None,
            baseline_notes,
            single_thread: merge_patterns(single_thread, &mut read)?.patterns,
        });
    }
    layout.check_strays(&read)?;
    sets.retain(|set| !set.is_empty());
    Ok(sets)
}

fn merge_baselines(
    paths: &[PathBuf],
    rows: &[CtsRow],
    read: &mut BTreeSet<PathBuf>,
    notes: &mut BTreeMap<String, String>,
) -> Result<BTreeMap<String, Expected>, Error> {
    let mut merged = BTreeMap::new();
    for path in paths {
        let document = TextFile::read(path)?;
        read.insert(file::identity(&document.path));
        let mut by_line = document.notes();
        for (name, expected, index) in baseline_entries(&document, rows)? {
            notes.extend(index.and_then(|i| by_line.remove(&i)).map(|note| (name.clone(), note)));
            let here = (expected, path, index);
            let (first, first_path, first_index) = *merged.entry(name.clone()).or_insert(here);
            if first != expected {
                let line = first_index.map(|index| format!(":{}", index + 1)).unwrap_or_default();
                let there = format!("{}{line}", first_path.display());
                let cause = format!("{name:?} is {expected} here but {first} at {there}; keep one");
                return Err(match index {
                    Some(index) => Error::line(&document.path, index, cause),
                    None => Error::file(&document.path, cause),
                });
            }
        }
    }
    Ok(merged.into_iter().map(|(name, (expected, ..))| (name, expected)).collect())
}

/// Each with the index of its line, unless the file is JSON.
fn baseline_entries(
    document: &TextFile,
    rows: &[CtsRow],
) -> Result<Vec<(String, Expected, Option<usize>)>, Error> {
    if cts_json::is_one(document) {
        let entries = cts_json::entries(document, rows)?.into_iter();
        return Ok(entries.map(|(name, expected)| (name, expected, None)).collect());
    }
    let entries = baseline::entries(document)?.into_iter();
    Ok(entries.map(|(name, (index, entry))| (name, entry.expected, Some(index))).collect())
}

fn merge_patterns(paths: &[PathBuf], read: &mut BTreeSet<PathBuf>) -> Result<Patterns, Error> {
    let mut merged = Patterns::default();
    paths.iter().try_for_each(|path| merged.read(path))?;
    read.append(&mut merged.files);
    Ok(merged)
}
