//! The lab's targets side by side: what each advertises, and what its tests show of that.

use super::Badge;
use super::matrix::View;
use crate::web::Site;
use crate::web::page::Page;
use crate::web::problem::Result;
use crate::web::sheets::Results;
use askama::Template;
use farm_model::{Device, DeviceInfo, Run, RunId, Tally, Verdict};
use farm_report::ClaimStatus;
use farm_report::html::{Density, Quantity};
use serde::Deserialize;
use serde_json::{Value, json};
use std::collections::{BTreeMap, BTreeSet};
use tokio::task::block_in_place;

/// Evidence is sought in this many of the latest runs, and read from at most this many.
const RUNS_SEARCHED: u32 = 30;
const RUNS_READ: usize = 8;

#[derive(Deserialize)]
pub struct Query {
    #[serde(default)]
    differing: bool,
}

#[derive(Template)]
#[template(path = "capabilities.html")]
pub struct Capabilities {
    targets: Vec<Target>,
    only_differing: bool,
}

/// The devices of one target with one driver build.
struct Target {
    /// The first of them.
    device: Device,
    runs: Vec<RunId>,
    claims: BTreeMap<String, Claim>,
}

struct Claim {
    kind: &'static str,
    status: ClaimStatus,
    /// The run, and the column in it, whose tests give the status.
    evidence: Option<(RunId, String)>,
}

impl Page for Capabilities {
    type Query = Query;
    const SECTION: &'static str = "/lab/capabilities";

    async fn load(site: &Site, _: &str, query: Query) -> Result<Self> {
        let agents = site.lab.agents().await?;
        let mut devices: Vec<_> = agents.into_iter().flat_map(|a| a.inventory.devices).collect();
        let key = |device: &Device| (device.target.clone(), device.driver_fingerprint.clone());
        devices.sort_by_cached_key(key);
        devices.dedup_by_key(|device| key(device));
        let mut targets: Vec<_> = devices.into_iter().map(Target::new).collect();

        let runs = site.lab.store.runs_below(i64::MAX, RUNS_SEARCHED, true).await?;
        let sources: Vec<_> = targets.iter().map(|target| sources(&runs, &target.device)).collect();
        let is_source = |run: &Run| sources.iter().flatten().any(|(id, _)| *id == run.id);
        for run in runs.into_iter().filter(is_source).take(RUNS_READ).collect::<Vec<_>>() {
            let results = site.sheets.of(run).await?;
            for (target, sources) in targets.iter_mut().zip(&sources) {
                for (_, column) in sources.iter().filter(|(id, _)| *id == results.run.id) {
                    block_in_place(|| target.weigh(&results, *column));
                }
            }
        }
        Ok(Self { targets, only_differing: query.differing })
    }

    fn title(&self) -> String {
        "Capabilities".into()
    }

    fn json(&self) -> Value {
        let claim = |(name, claim): (&String, &Claim)| {
            let run = claim.evidence.as_ref().map(|(run, _)| run);
            json!({ "name": name, "kind": claim.kind, "status": claim.status, "run": run })
        };
        let target = |Target { device, runs, claims }: &Target| {
            json!({
                "target": device.target, "driver_fingerprint": device.driver_fingerprint,
                "device": device.info, "runs": runs,
                "claims": claims.iter().map(claim).collect::<Value>(),
            })
        };
        json!({ "targets": self.targets.iter().map(target).collect::<Value>() })
    }
}

/// For each set of suites, the latest run on this driver build that is not just a small part of
/// another, with its columns there. A rerun of a few tests must not hide what the whole found.
fn sources(runs: &[Run], device: &Device) -> Vec<(RunId, usize)> {
    let mut candidates = Vec::new();
    for run in runs {
        let columns = run.columns.iter().enumerate().filter(|(_, column)| {
            column.target == device.target && column.driver_fingerprint == device.driver_fingerprint
        });
        let ran = |tally: &Tally| tally.total() - tally.count(Verdict::NotRun);
        candidates.extend(columns.map(|(index, column)| (run, index, ran(&column.tally))));
    }
    let kinds: BTreeSet<_> = candidates.iter().map(|(run, ..)| &run.suites).collect();
    let mut sources = Vec::new();
    for suites in kinds {
        let alike = candidates.iter().filter(|(run, ..)| run.suites == *suites);
        let most = alike.clone().map(|(.., size)| *size).max().unwrap_or_default();
        let latest = alike.clone().find(|(.., size)| size * 2 >= most).map(|(run, ..)| run.id);
        sources.extend(
            alike.filter(|(run, ..)| Some(run.id) == latest).map(|(run, i, _)| (run.id, *i)),
        );
    }
    sources
}

impl Target {
    fn new(device: Device) -> Self {
        let mut claims = BTreeMap::new();
        for (kind, names) in
            [("feature", &device.info.features), ("extension", &device.info.extensions)]
        {
            let claim = || Claim { kind, status: ClaimStatus::Untested, evidence: None };
            claims.extend(names.iter().map(|name| (name.clone(), claim())));
        }
        Self { device, runs: Vec::new(), claims }
    }

    fn weigh(&mut self, Results { run, sheet, .. }: &Results, column: usize) {
        self.runs.extend((!self.runs.contains(&run.id)).then_some(run.id));
        for row in sheet.rows().filter(|row| !sheet.claims(*row).is_empty()) {
            let Some(status) = sheet.get(row, column).map(ClaimStatus::shown_by) else { continue };
            for name in sheet.claims(row) {
                if let Some(claim) = self.claims.get_mut(name).filter(|claim| status < claim.status)
                {
                    claim.status = status;
                    claim.evidence = Some((run.id, run.columns[column].name.clone()));
                }
            }
        }
    }

    fn counts(&self) -> impl Iterator<Item = (Badge, usize)> {
        let mut counts = BTreeMap::new();
        self.claims.values().for_each(|claim| *counts.entry(claim.status).or_default() += 1);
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

impl Claim {
    fn link(&self, name: &str) -> Option<String> {
        let (run, column) = self.evidence.as_ref()?;
        let view = View { claim: Some(name.into()), target: column.clone(), ..View::default() };
        Some(view.link(*run, |_| ()))
    }
}

/// A line of a table: its name, and a value for each target.
type Line<'a, T> = (&'a str, Vec<T>);

impl Capabilities {
    fn density(&self) -> Density {
        Density::of(self.targets.len())
    }

    fn is_shown<T: PartialEq>(&self, values: &[T]) -> bool {
        !self.only_differing || values.iter().any(|value| *value != values[0])
    }

    /// The contradicted first, and the untested last.
    fn claims(&self) -> Vec<Line<'_, Option<&Claim>>> {
        let names: BTreeSet<_> = self.targets.iter().flat_map(|t| t.claims.keys()).collect();
        let line =
            |name| self.targets.iter().map(|t| t.claims.get::<String>(name)).collect::<Vec<_>>();
        let mut lines: Vec<_> = names.into_iter().map(|name| (&**name, line(name))).collect();
        let statuses = |claims: &[Option<&Claim>]| -> Vec<_> {
            claims.iter().map(|claim| claim.map(|claim| claim.status)).collect()
        };
        lines.retain(|(_, claims)| self.is_shown(&statuses(claims)));
        lines.sort_by_key(|(_, claims)| statuses(claims).into_iter().flatten().min());
        lines
    }

    fn facts(&self) -> Vec<Line<'_, String>> {
        let infos = || self.targets.iter().map(|target| &target.device.info);
        let fact = |name, value: fn(&DeviceInfo) -> &str| {
            (name, infos().map(|i| value(i).into()).collect())
        };
        let mut lines: Vec<Line<String>> = vec![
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
