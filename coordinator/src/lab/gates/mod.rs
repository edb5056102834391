//! Holds a run against a base, so that only what has changed since can fail it.
//!
//! When the run is planned, `known` finds what the base is known to do. When its tests are done,
//! `base_run` tries the other failures on a base driver, and `judging` gives the final verdicts.
//! Each step reads the database and remembers nothing, so a coordinator can die anywhere.

mod base_run;
mod judging;
mod known;

use super::Lab;
use crate::tasks::Tasks;
use std::time::Duration;

const POLL: Duration = Duration::from_millis(250);

/// Runs while this coordinator schedules, and may be dropped at any await.
pub async fn upkeep(lab: Lab) {
    let (mut tasks, mut endings) = (Tasks::default(), lab.engine.endings.clone());
    loop {
        let awaiting = lab.engine.call(|state| state.scheduler.awaiting_judgement()).await;
        for (id, version) in awaiting.unwrap_or_default() {
            let lab = lab.clone();
            tasks.start(format!("run {id}"), async move { lab.judge(id, version).await });
        }
        if let Ok(Err(_)) = tokio::time::timeout(POLL, endings.changed()).await {
            return;
        }
    }
}
