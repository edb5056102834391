//! The lab's targets side by side: what each advertises, and what its tests show of that.

use super::Badge;
use super::matrix::MatrixQuery;
use super::prelude::*;
use farm_model::{Column, Device, DeviceInfo, RunId};
use farm_results::{ClaimStatus, LastKnown, Reference, weigh_claims};
use std::collections::{BTreeMap, BTreeSet};

#[derive(Deserialize)]
pub struct Query {
    #[serde(default)]
    differing: bool,
}

#[derive(Template)]
#[template(path = "capabilities.html")]
pub struct Capabilities {
    targets: Vec<TargetClaims>,
    only_differing: bool,
}

/// The devices of one target with one driver build.
struct TargetClaims {
    /// The first of them.
    device: Device,
    runs: BTreeSet<RunId>,
    claims: BTreeMap<String, Claim>,
}

/// With the last known result of each of its tests.
type Claim = farm_results::Claim<Reference>;

impl Page for Capabilities {
    type Query = Query;
    const SECTION: &'static str = "/lab/capabilities";

    async fn load(site: &Site, _: &Visitor, _: &str, query: Query) -> Result<Self> {
        let agents = site.lab.agents().await?;
        let mut devices: Vec<_> = agents.into_iter().flat_map(|a| a.inventory.devices).collect();
        let key = |device: &Device| (device.target.clone(), device.driver_fingerprint.clone());
        devices.sort_by_cached_key(key);
        devices.dedup_by_key(|device| key(device));
        let column = |device: &Device| Column {
            target: device.target.clone(),
            former_target: device.former_target.clone(),
            driver_fingerprint: device.driver_fingerprint.clone(),
            ..Column::default()
        };
        let columns: Vec<_> = devices.iter().map(column).collect();
        let known = site.lab.matrices.last_known_on_builds(&columns).await?;
        let targets =
            devices.into_iter().zip(0..).map(|(device, n)| TargetClaims::new(device, &known, n));
        let targets = targets.collect();
        Ok(Self { targets, only_differing: query.differing })
    }

    fn title(&self) -> String {
        "Capabilities".into()
    }

    fn json(&self) -> Value {
        let claim = |(name, claim): (&String, &Claim)| {
            let run = evidence(claim).map(|result| result.run);
            json!({ "name": name, "kind": claim.kind, "status": claim.status(), "run": run })
        };
        let target = |TargetClaims { device, runs, claims }: &TargetClaims| {
            json!({
                "target": device.target, "driver_fingerprint": device.driver_fingerprint,
                "device": device.info, "runs": Vec::from_iter(runs.iter().rev()),
                "claims": claims.iter().map(claim).collect::<Value>(),
            })
        };
        json!({ "targets": self.targets.iter().map(target).collect::<Value>() })
    }
}

/// The latest of the results that give a claim its status.
fn evidence(claim: &Claim) -> Option<&Reference> {
    let status = Some(claim.status()).filter(|status| *status != ClaimStatus::Untested)?;
    claim.showing(status).max_by_key(|result| result.run)
}

fn evidence_link(claim: &Claim, name: &str) -> Option<String> {
    let Reference { run, target, .. } = evidence(claim)?;
    let view =
        MatrixQuery { claim: Some(name.into()), target: target.clone(), ..MatrixQuery::default() };
    Some(view.link(*run, |_| ()))
}

impl TargetClaims {
    fn new(device: Device, known: &LastKnown, column: usize) -> Self {
        let tests =
            known.evidence(column).map(|(claims, last)| (claims, last.status, last.clone()));
        let claims = weigh_claims(&device.info, tests);
        let runs = claims.values().filter_map(evidence).map(|result| result.run).collect();
        Self { device, runs, claims }
    }

    fn counts(&self) -> impl Iterator<Item = (Badge, usize)> {
        let mut counts = BTreeMap::new();
        self.claims.values().for_each(|claim| *counts.entry(claim.status()).or_default() += 1);
        counts.into_iter().map(|(status, count)| (badge(status), count))
    }
}

fn badge(status: ClaimStatus) -> Badge {
    match status {
        ClaimStatus::Contradicted => Badge::new("fail", '✕', "contradicted"),
        ClaimStatus::Confirmed => Badge::new("pass", '✓', "confirmed"),
        ClaimStatus::Untested => Badge::new("skip", '○', "untested"),
    }
}

/// A line of a table: its name, and a value for each target.
type TableLine<'a, T> = (&'a str, Vec<T>);

impl Capabilities {
    fn density(&self) -> Density {
        Density::of(self.targets.len())
    }

    fn is_shown<T: PartialEq>(&self, values: &[T]) -> bool {
        !self.only_differing || values.iter().any(|value| *value != values[0])
    }

    /// The contradicted first, and the untested last.
    fn claims(&self) -> Vec<TableLine<'_, Option<&Claim>>> {
        let names: BTreeSet<_> = self.targets.iter().flat_map(|t| t.claims.keys()).collect();
        let line =
            |name| self.targets.iter().map(|t| t.claims.get::<String>(name)).collect::<Vec<_>>();
        let mut lines: Vec<_> = names.into_iter().map(|name| (&**name, line(name))).collect();
        let statuses = |claims: &[Option<&Claim>]| -> Vec<_> {
            claims.iter().map(|claim| claim.map(|claim| claim.status())).collect()
        };
        lines.retain(|(_, claims)| self.is_shown(&statuses(claims)));
        lines.sort_by_key(|(_, claims)| statuses(claims).into_iter().flatten().min());
        lines
    }

    fn facts(&self) -> Vec<TableLine<'_, String>> {
        let infos = || self.targets.iter().map(|target| &target.device.info);
        let fact = |name, value: fn(&DeviceInfo) -> &str| {
            (name, infos().map(|i| value(i).into()).collect())
        };
        let mut lines: Vec<TableLine<String>> = vec![
            fact("name", |info| &info.name),
            fact("vendor", |info| &info.vendor),
            fact("type", |info| info.device_type.as_str()),
            fact("version", |info| &info.version),
            fact("opencl_c_version", |info| &info.c_version),
            fact("profile", |info| &info.profile),
        ];
        for name in infos().flat_map(|info| info.limits.keys()).collect::<BTreeSet<_>>() {
            let value =
                |info: &DeviceInfo| info.limits.get(name).map(u64::grouped).unwrap_or_default();
            lines.push((name, infos().map(value).collect()));
        }
        lines.retain(|(_, values)| self.is_shown(values));
        lines
    }
}
