//! When a test's time or error has worsened by more than chance.

use crate::TestResult;
use farm_model::text::{duration, ulp};
use farm_model::{Measurement, Outcome};
use std::time::Duration;

/// A busy machine alone can add half to a test's time, and a second to a short one's.
pub const SLOWER_FACTOR: f64 = 2.0;
const SLOWER_SECONDS: f64 = 1.0;
const SLOWER_DEVICE_SECONDS: f64 = 0.05;
/// Another seed samples other inputs, which moves the worst error a little.
const WORSE_ULP: f64 = 0.5;

/// Only passes are timed against each other: a failure may stop early. Both must have had as
/// many cores.
pub fn slower(was: &TestResult, now: &TestResult) -> Option<String> {
    let cores = |result: &TestResult| Some(result.measurement(Measurement::CORES)?.value);
    if (was.outcome, now.outcome) != (Outcome::Pass, Outcome::Pass) || cores(was) != cores(now) {
        return None;
    }
    let compare = |a: f64, b: f64, least: f64| {
        let shown = |seconds| duration(Duration::try_from_secs_f64(seconds).unwrap_or_default());
        (b >= a * SLOWER_FACTOR && b - a >= least).then(|| format!("{} → {}", shown(a), shown(b)))
    };
    compare(was.duration.as_secs_f64(), now.duration.as_secs_f64(), SLOWER_SECONDS).or_else(|| {
        let seconds = |r: &TestResult| Some(r.measurement(Measurement::DEVICE_SECONDS)?.value);
        Some(compare(seconds(was)?, seconds(now)?, SLOWER_DEVICE_SECONDS)? + " on the device")
    })
}

pub fn less_accurate(was: &TestResult, now: &TestResult) -> Option<String> {
    let (was, now) =
        (was.measurement(Measurement::WORST_ULP)?, now.measurement(Measurement::WORST_ULP)?);
    let input = now.detail.as_ref().map(|input| format!(" ({input})")).unwrap_or_default();
    (now.value - was.value >= WORSE_ULP)
        .then(|| format!("worst error {} → {} ULP{input}", ulp(was.value), ulp(now.value)))
}
