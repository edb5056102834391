//! Brings each target's baseline and flakes file in line with a run.

mod decide;
mod target;

use crate::{Error, Sources, Update, file, load};
use farm_results::{Matrix, TestResult};
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use target::{TargetFiles, baseline_of};

/// Makes the folder expect what the run found. The files for all targets are never written.
pub fn update(matrix: &Matrix, directory: &Path) -> Result<Update, Error> {
    std::fs::create_dir_all(directory).map_err(Error::io("create", directory))?;
    let sets = load(&Sources { directory: Some(directory.into()), ..Sources::default() })?;
    let names: BTreeSet<_> = matrix.run.columns.iter().map(|column| &*column.target).collect();
    let open = |name| TargetFiles::open(name, matrix, &sets, directory);
    let mut targets = names.into_iter().map(open).collect::<Result<Vec<_>, _>>()?;
    let updates = targets.iter_mut().map(TargetFiles::edit).collect::<Result<_, _>>()?;

    // All is checked first, so that a fault in one target's files leaves all as they were.
    check_unshared(&targets)?;
    let mut writes = Vec::new();
    for document in targets.iter().flat_map(TargetFiles::documents) {
        writes.extend(document.edited_text()?.map(|text| (&document.path, text)));
    }
    writes.iter().try_for_each(|(path, text)| file::replace(path, text.as_bytes()))?;
    let unmatched = unmatched(baseline_of(&sets, None).keys(), &matrix.results);
    Ok(Update { targets: updates, unmatched })
}

/// Fails if an edit for one target would reach another through a link.
fn check_unshared(targets: &[TargetFiles]) -> Result<(), Error> {
    let mut owners = BTreeMap::new();
    for target in targets {
        for document in target.documents() {
            // The file may not exist yet, while its folder is the link.
            let name = document.path.file_name().unwrap_or_default();
            let real = file::identity(&file::identity(&target.folder).join(name));
            if let Some((other, edited_there)) =
                owners.insert(real, (target.name, document.is_edited()))
                && (document.is_edited() || edited_there)
            {
                let cause = format!(
                    "{other} and {} share this file through a link; give each its own",
                    target.name
                );
                return Err(Error::file(&document.path, cause));
            }
        }
    }
    Ok(())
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
