//! Expires old runs, and sooner than those the logs of tests that passed.

use super::Settings;
use crate::error::Error;
use crate::log_files::LogFiles;
use crate::scheduler::ColumnId;
use crate::store::Store;
use farm_model::RunId;
use std::time::Duration;

const SHORTEST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(600);

impl Settings {
    /// The time between passes.
    fn pause(&self) -> Duration {
        let shortest = self.keep_runs.into_iter().chain(self.keep_passing_logs).min();
        shortest.map_or(LONGEST_PAUSE, |keep| (keep / 10).clamp(SHORTEST_PAUSE, LONGEST_PAUSE))
    }
}

pub async fn upkeep(store: &Store, logs: &LogFiles, settings: &Settings) {
    loop {
        let pass = async { expire(store, logs, settings, store.uptime().await?).await };
        if let Err(error) = pass.await {
            tracing::error!("retention is held up: {}", error.message);
        }
        tokio::time::sleep(settings.pause()).await;
    }
}

/// One pass, at this uptime of the lab. It also finishes whatever an earlier one left undone.
pub async fn expire(
    store: &Store,
    logs: &LogFiles,
    settings: &Settings,
    now: Duration,
) -> Result<(), Error> {
    store.note_endings(now).await?;
    let ago = |age: Duration| now.saturating_sub(age);
    if let Some(before) = settings.keep_runs.map(ago) {
        while let Some(run) = store.hide_a_run(before, now).await? {
            tracing::info!("run {run} has expired");
        }
        store.forget_firings(before).await?;
    }
    // One run's trouble, such as a file that cannot be removed, must not keep the others.
    let mut passed = Ok(());
    // Whoever was reading a run when it was hidden has until the next pass to read all of it.
    for run in store.hidden_runs(ago(settings.pause())).await? {
        passed = passed.and(purge(store, logs, run).await);
    }
    if let Some(before) = settings.keep_passing_logs.map(ago) {
        for run in store.runs_to_thin(before).await? {
            passed = passed.and(thin(store, logs, run, before, now).await);
        }
    }
    passed
}

async fn purge(store: &Store, logs: &LogFiles, run: RunId) -> Result<(), Error> {
    on_files(logs, run, move |logs| logs.remove_run(run)).await?;
    Ok(store.purge(run).await?)
}

async fn thin(
    store: &Store,
    logs: &LogFiles,
    id: RunId,
    before: Duration,
    now: Duration,
) -> Result<(), Error> {
    // A submission to Khronos is made of the logs of passing tests.
    let Some(run) = store.run(id).await?.filter(|run| !run.conformance) else {
        return Ok(());
    };
    if !store.begin_thinning(id, before, now).await? {
        return Ok(());
    }
    for number in 0..run.columns.len() as u32 {
        let mut after_test = 0;
        while let Some(mut passing) =
            store.passing_logs(ColumnId { run: id, number }, after_test).await?
        {
            let attempts = std::mem::take(&mut passing.attempts);
            on_files(logs, id, move |logs| logs.remove(id, &attempts)).await?;
            store.remove_logs(&passing).await?;
            after_test = passing.last_test;
        }
    }
    Ok(store.end_thinning(id).await?)
}

async fn on_files(
    logs: &LogFiles,
    run: RunId,
    remove: impl FnOnce(LogFiles) -> std::io::Result<()> + Send + 'static,
) -> Result<(), Error> {
    let logs = logs.clone();
    let removed = tokio::task::spawn_blocking(|| remove(logs)).await.map_err(std::io::Error::from);
    removed
        .flatten()
        .map_err(|error| Error::internal(format!("cannot remove the logs of run {run}: {error}")))
}
