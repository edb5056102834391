//! Sweeps, firings and pins for other tools. Scripts rely on these names: only add to them.

use super::summary;
use crate::wording::time_json;
use farm_model::{Firing, Pin, Sweep};
use serde_json::{Value, json};

pub fn sweep_json(sweep: &Sweep, firings: &[Firing]) -> Value {
    let spec = &sweep.spec;
    json!({
        "name": spec.name,
        "schedule": spec.schedule,
        "time_zone": spec.time_zone,
        "deadline_seconds": spec.deadline.map(|deadline| deadline.as_secs_f64()),
        "suites": spec.run.suites,
        "devices": spec.run.devices,
        "tests": spec.run.tests,
        "with_drivers": spec.run.with_drivers,
        "picks": spec.run.picks,
        "against": spec.run.against,
        "against_driver": spec.run.against_driver,
        "budget_seconds": spec.run.budget.map(|budget| budget.as_secs_f64()),
        "variants": spec.run.variants,
        "title": spec.run.labels.title,
        "tags": spec.run.labels.tags,
        "bisect": spec.bisect,
        "has_webhook": sweep.has_webhook,
        "notify": spec.notify,
        "paused": sweep.paused,
        "next_at": time_json(sweep.next_at),
        "firings": firings.iter().map(firing_json).collect::<Value>(),
    })
}

pub fn firing_json(firing: &Firing) -> Value {
    let cluster = |cluster| crate::triage::cluster_json(cluster, firing.run.unwrap_or_default());
    let comparison = firing.comparison.as_ref().map(|comparison| {
        json!({
            "previous_run": comparison.previous,
            "regressions": comparison.total(|target| target.regressions),
            "new_failures": comparison.total(|target| target.new_failures),
            "fixes": comparison.total(|target| target.fixes),
            "not_run": comparison.total(|target| target.not_run),
            "missing_targets": comparison.missing_targets,
            "unmatched_selectors": comparison.unmatched_selectors,
            "notes": comparison.notes,
            "targets": comparison.targets,
            "culprits": comparison.culprits,
            "clusters": comparison.clusters.iter().map(cluster).collect::<Value>(),
        })
    });
    let delivery = firing.delivery.as_ref().map(|delivery| {
        json!({
            "tries": delivery.tries,
            "next_try_at": time_json(delivery.next_try_at),
            "delivered_at": time_json(delivery.delivered_at),
            "failure": delivery.failure,
        })
    });
    json!({
        "id": firing.id,
        "sweep": firing.sweep,
        "trigger": firing.trigger,
        "state": firing.state,
        "trouble": firing.is_trouble(),
        "summary": summary(firing),
        "fired_at": time_json(firing.fired_at),
        "deadline_at": time_json(firing.deadline_at),
        "ended_at": time_json(firing.ended_at),
        "run": firing.run,
        "reason": firing.reason,
        "comparison": comparison,
        "delivery": delivery,
    })
}

pub fn pins_json(pins: &[Pin]) -> Value {
    let pin = |pin: &Pin| json!({ "run": pin.run, "pinned_at": time_json(pin.pinned_at), "note": pin.note });
    pins.iter().map(pin).collect()
}
