//! Takes in other runners' results, each file's only once.

use super::Lab;
use crate::error::{Error, Result};
use crate::limits;
use crate::scheduler::Import;
use crate::store::imported_test;
use farm_model::{
    Column, Device, ImportedFile, Labels, MOST_IMPORTED_LOG_BYTES, RunId, check_name, text,
};
use std::collections::{BTreeSet, HashMap, HashSet};
use tokio::sync::Mutex;

/// Held from the look for an earlier import until the commit, so that two at once add one run.
static IMPORTING: Mutex<()> = Mutex::const_new(());
const LONGEST_REASON: usize = 1000;

impl Lab {
    /// For each file its run, and whether that is new. All are stored in one transaction.
    pub async fn import(
        &self,
        target: String,
        files: Vec<ImportedFile>,
        submitter: Option<String>,
    ) -> Result<Vec<(RunId, bool)>> {
        let parts = target.split('/').try_for_each(|part| check_name("a target", part));
        parts.and_then(|()| files.iter().try_for_each(check)).map_err(Error::invalid_argument)?;
        let notes = self.notes_on_target(&target).await?;
        let digests: Vec<_> = files.iter().map(ImportedFile::digest).collect();

        let _alone = IMPORTING.lock().await;
        let (mut runs, mut imports, mut seen) = (HashMap::new(), Vec::new(), HashSet::new());
        for (file, digest) in files.into_iter().zip(&digests) {
            if !seen.insert(digest) {
                continue;
            }
            if let Some(run) = self.store.imported_run(&target, digest).await? {
                runs.insert(digest.clone(), (run, false));
                continue;
            }
            let (name, imported) = (target.clone(), Some(digest.clone()));
            let mut column = Column { target: name.clone(), name, imported, ..Column::default() };
            column.info.name = text::shorten(&file.device_name, LONGEST_REASON).into();
            let title = Some(format!("Imported from {}", file.name));
            let labels = Labels { title, submitter: submitter.clone(), ..Labels::default() };
            let mut planned: Vec<_> = file.tests.iter().map(imported_test).collect();
            self.store.catalogue(planned.iter_mut().collect()).await?;
            let tests = planned.iter().zip(file.tests).map(|(p, test)| (p.id, p.execution, test));
            let import = Import { column, labels, notes: notes.clone(), tests: tests.collect() };
            imports.push((digest.clone(), import));
        }
        let stored = self.engine.call(move |state| {
            Vec::from_iter(imports.into_iter().map(|(key, one)| (key, (state.import(one), true))))
        });
        runs.extend(stored.await?);
        let mut told = HashSet::new();
        Ok(digests.iter().map(|key| (runs[key].0, runs[key].1 && told.insert(key))).collect())
    }

    async fn notes_on_target(&self, target: &String) -> Result<Vec<String>> {
        let agents = self.agents().await?;
        let devices = || agents.iter().flat_map(|agent| agent.inventory.installed());
        let known = BTreeSet::from_iter(devices().map(|device| device.target.as_str()));
        let is_unknown = !known.is_empty()
            && devices().flat_map(Device::target_names).all(|name| name != target);
        let unknown = is_unknown.then(|| {
            let known = Vec::from_iter(known).join(", ");
            format!(
                "no device of the lab has the target {target}, only {}",
                text::shorten(&known, 300)
            )
        });
        let overtaken = self.store.last_own_run(target).await?.map(|run| {
            format!(
                "later runs on {target} are compared with these results, and not with run {run}'s"
            )
        });
        Ok(unknown.into_iter().chain(overtaken).collect())
    }
}

fn check(file: &ImportedFile) -> std::result::Result<(), String> {
    limits::check_line("an imported file's name", &file.name)?;
    let in_file = |cause: String| format!("{}: {cause}", file.name);
    if file.tests.is_empty() {
        return Err(in_file("it has no results".into()));
    }
    let mut names = HashSet::new();
    for test in &file.tests {
        check_name("a suite", &test.suite).map_err(in_file)?;
        limits::check_test_name(&test.group).map_err(in_file)?;
        // Compression can add a little, and so does the note on what was left out.
        if test.log.len() > 2 * MOST_IMPORTED_LOG_BYTES {
            return Err(in_file(format!("the log of {:?} is too large", test.result.name)));
        }
        let own = &test.result.name;
        let subtests = test.subtests.iter().map(|one| (format!("{own}@{}", one.name), one));
        for (name, result) in [(own.clone(), &test.result)].into_iter().chain(subtests) {
            limits::check_test_name(&name).map_err(in_file)?;
            if result.reason.as_ref().is_some_and(|r| r.chars().nth(LONGEST_REASON).is_some()) {
                return Err(in_file(format!("a reason may have {LONGEST_REASON} characters")));
            }
            let texts = [&name, &test.group, &file.device_name].into_iter().chain(&result.reason);
            if texts.into_iter().any(|text| text.contains('\0'))
                || !names.insert((&test.suite, name.clone()))
            {
                return Err(in_file(format!(
                    "the name {name:?} comes twice, or its result holds a NUL"
                )));
            }
        }
    }
    Ok(())
}
