//! How busy each device has been, and how long runs have waited for each target.

use crate::store::{Store, StoreError, WEEK, Wait, start_of_last_hours};
use farm_model::{DeviceId, RunId, Timestamp};
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::time::Duration;

pub struct Utilization {
    pub day: BusyTimes,
    pub week: BusyTimes,
    /// Of the last week.
    pub waits: Vec<TargetWaits>,
}

pub struct BusyTimes {
    period: Duration,
    devices: BTreeMap<DeviceId, Duration>,
}

#[derive(Debug, PartialEq)]
pub struct TargetWaits {
    pub target: String,
    pub runs: usize,
    /// Those that still wait. Their time so far is in the figures.
    pub waiting: usize,
    pub median: Duration,
    pub longest: Duration,
    pub longest_run: RunId,
}

impl Utilization {
    pub async fn load(store: &Store) -> Result<Self, StoreError> {
        let now = farm_state::now();
        let busy_times = async |hours| {
            let start = start_of_last_hours(hours, now);
            let devices = store.busy_times(start).await?;
            Ok::<_, StoreError>(BusyTimes { period: now.since(start), devices })
        };
        let waits = by_target(store.waits(start_of_last_hours(WEEK, now)).await?, now);
        Ok(Self { day: busy_times(24).await?, week: busy_times(WEEK).await?, waits })
    }
}

impl BusyTimes {
    pub fn of(&self, device: &DeviceId) -> Duration {
        self.devices.get(device).copied().unwrap_or_default()
    }

    pub fn percent(&self, device: &DeviceId) -> f64 {
        100.0 * self.of(device).div_duration_f64(self.period).min(1.0)
    }

    pub fn json(&self, device: &DeviceId) -> Value {
        json!({ "seconds": self.of(device).as_secs_f64(), "percent": self.percent(device) })
    }
}

impl TargetWaits {
    pub fn json(&self) -> Value {
        json!({
            "target": self.target, "runs": self.runs, "waiting": self.waiting,
            "median_seconds": self.median.as_secs_f64(),
            "longest_seconds": self.longest.as_secs_f64(), "longest_run": self.longest_run,
        })
    }
}

/// A run with several columns for one target counts once, with its longest wait.
fn by_target(waits: Vec<Wait>, now: Timestamp) -> Vec<TargetWaits> {
    let mut targets: BTreeMap<_, BTreeMap<_, (Duration, bool)>> = BTreeMap::new();
    for Wait { run, target, began_at, ended_at } in waits {
        let longest = targets.entry(target).or_default().entry(run).or_default();
        *longest = (ended_at.unwrap_or(now).since(began_at), ended_at.is_none()).max(*longest);
    }
    let sum_up = |(target, runs): (_, BTreeMap<_, (Duration, bool)>)| {
        let mut times: Vec<_> = runs.iter().map(|(run, (time, _))| (*time, *run)).collect();
        times.sort();
        let waiting = runs.values().filter(|(_, goes_on)| *goes_on).count();
        let (runs, (longest, longest_run)) = (times.len(), times[times.len() - 1]);
        let median = (times[(runs - 1) / 2].0 + times[runs / 2].0) / 2;
        TargetWaits { target, runs, waiting, median, longest, longest_run }
    };
    targets.into_iter().map(sum_up).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_counts_once_for_a_target_and_one_that_still_waits_counts_so_far() {
        let wait = |(run, ended_at): (_, Option<_>)| Wait {
            run: RunId(run),
            target: "gpu".into(),
            began_at: Timestamp(10),
            ended_at: ended_at.map(Timestamp),
        };
        let waits = [(1, Some(12)), (2, Some(11)), (2, Some(16)), (3, None), (4, Some(14))];
        let [median, longest] = [5, 90].map(Duration::from_micros);
        let (target, longest_run) = ("gpu".into(), RunId(3));
        assert_eq!(
            by_target(waits.map(wait).into(), Timestamp(100)),
            [TargetWaits { target, runs: 4, waiting: 1, median, longest, longest_run }]
        );
    }
}
