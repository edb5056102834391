//! What a device advertises, against what its tests did.

use crate::Status;
use farm_model::{DeviceInfo, Outcome};
use serde::Serialize;
use std::collections::BTreeMap;

/// What tests show of a claim. Of several tests, the least status holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum ClaimStatus {
    Contradicted,
    Confirmed,
    Untested,
}

/// An extension or optional feature, with each of its tests and what that shows.
pub struct Claim<T> {
    pub kind: &'static str,
    pub tests: Vec<(ClaimStatus, T)>,
}

impl<T> Claim<T> {
    pub fn status(&self) -> ClaimStatus {
        self.tests.iter().map(|(status, _)| *status).min().unwrap_or(ClaimStatus::Untested)
    }

    pub fn showing(&self, status: ClaimStatus) -> impl Iterator<Item = &T> {
        self.tests.iter().filter(move |(shown, _)| *shown == status).map(|(_, test)| test)
    }
}

/// Each of `tests` comes with its claims and its result.
pub fn weigh_claims<'a, T: Clone>(
    device: &DeviceInfo,
    tests: impl Iterator<Item = (&'a [String], Status, T)>,
) -> BTreeMap<String, Claim<T>> {
    let mut claims = BTreeMap::new();
    for (kind, names) in [("feature", &device.features), ("extension", &device.extensions)] {
        claims.extend(names.iter().map(|name| (name.clone(), Claim { kind, tests: Vec::new() })));
    }
    for (names, result, test) in tests {
        let shown = match result.outcome {
            // A test that fails only at times still shows that the device cannot be relied on.
            outcome if outcome.is_failure() || result.failed_at_times => ClaimStatus::Contradicted,
            Outcome::Pass | Outcome::Warn => ClaimStatus::Confirmed,
            _ => ClaimStatus::Untested,
        };
        for name in names {
            claims.get_mut(name).into_iter().for_each(|c| c.tests.push((shown, test.clone())));
        }
    }
    claims
}
