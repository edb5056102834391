//! Checks and stores changes to sweeps.

use super::schedule::Schedule;
use super::webhook;
use crate::error::Error;
use crate::store::{Store, SweepWrite};
use crate::{limits, planning};
use farm_model::{
    AppliedSweep, Selector, Sweep, SweepDefinition, SweepEdit, Timestamp, check_name,
};
use std::collections::{BTreeMap, BTreeSet};
use tokio::sync::Mutex;

const MOST_SWEEPS: usize = 200;

/// Changes read first and write then, and only this process may write.
static CHANGING: Mutex<()> = Mutex::const_new(());

#[derive(Default)]
pub struct Apply {
    pub sweeps: Vec<SweepDefinition>,
    pub only_new: bool,
    pub prune: bool,
    pub dry_run: bool,
    pub by_admin: bool,
}

/// All or nothing.
pub async fn apply(
    store: &Store,
    request: Apply,
    now: Timestamp,
) -> Result<Vec<AppliedSweep>, Error> {
    let _alone = CHANGING.lock().await;
    let stored = store.sweeps().await?.into_iter().map(|sweep| (sweep.spec.name.clone(), sweep));
    let mut others: BTreeMap<_, _> = stored.collect();
    let (mut applied, mut writes, mut names) = (Vec::new(), Vec::new(), BTreeSet::new());
    check_count(request.sweeps.len())?;
    for mut definition in request.sweeps {
        let name = definition.spec.name.clone();
        let refuse = |cause| Error::invalid_argument(format!("sweep {name}: {cause}"));
        check_name("a sweep", &name).map_err(refuse)?;
        let first_time = check(&mut definition, now).map_err(refuse)?;
        if !names.insert(name.clone()) {
            return Err(refuse("it is given twice".into()));
        }
        let old = others.remove(&name);
        if old.is_some() && request.only_new {
            let message =
                format!("sweep {name}: the name is taken; add --replace to change that sweep");
            return Err(Error::already_exists(message));
        }
        let same_webhook = store.webhook(&name).await? == definition.webhook;
        if !same_webhook && !request.by_admin {
            return Err(needs_admin(&name));
        }
        let (sweep, write) = replace(old, definition, same_webhook, first_time);
        applied.push(sweep);
        writes.extend(write);
    }
    check_count(applied.len() + if request.prune { 0 } else { others.len() })?;
    for sweep in others.into_values().filter(|_| request.prune) {
        writes.push(removal(&sweep, request.by_admin)?);
        applied.push(AppliedSweep { sweep, edit: SweepEdit::Removed });
    }
    if !request.dry_run && !writes.is_empty() {
        store.write_sweeps(writes).await?;
    }
    Ok(applied)
}

/// What the definition makes of the sweep of its name, and the write that this takes.
fn replace(
    old: Option<Sweep>,
    SweepDefinition { spec, webhook }: SweepDefinition,
    same_webhook: bool,
    first_time: Timestamp,
) -> (AppliedSweep, Option<SweepWrite>) {
    let edit = match &old {
        None => SweepEdit::Added,
        Some(old) if old.spec == spec && same_webhook => SweepEdit::Unchanged,
        Some(_) => SweepEdit::Changed,
    };
    let Sweep { spec: was, paused, next_at, .. } = old.unwrap_or_default();
    // A time that has come must still fire, unless the schedule itself is new.
    let same_times = (&was.schedule, &was.time_zone) == (&spec.schedule, &spec.time_zone);
    let moved = (!paused && !same_times).then_some(first_time);
    let sweep = Sweep { spec, has_webhook: webhook.is_some(), paused, next_at: moved.or(next_at) };

    let write = (edit != SweepEdit::Unchanged).then(|| SweepWrite::Put {
        spec: sweep.spec.clone().into(),
        webhook,
        next_at: moved,
    });
    (AppliedSweep { sweep, edit }, write)
}

pub async fn remove(store: &Store, name: &str, by_admin: bool) -> Result<(), Error> {
    let _alone = CHANGING.lock().await;
    let removal = removal(&find(store, name).await?, by_admin)?;
    Ok(store.write_sweeps(vec![removal]).await?)
}

pub async fn set_paused(
    store: &Store,
    name: &str,
    paused: bool,
    now: Timestamp,
) -> Result<Sweep, Error> {
    let _alone = CHANGING.lock().await;
    let sweep = find(store, name).await?;
    if sweep.paused == paused {
        return Ok(sweep);
    }
    let next_at = (!paused).then(|| Schedule::of(&sweep.spec)?.after(now));
    let next_at = next_at.transpose().map_err(Error::failed_precondition)?;
    store.pause_or_resume(name, next_at).await?;
    Ok(Sweep { paused, next_at, ..sweep })
}

pub async fn find(store: &Store, name: &str) -> Result<Sweep, Error> {
    check_name("a sweep", name).map_err(Error::invalid_argument)?;
    let unknown = || Error::not_found(format!("no sweep is named {name}; see farm sweep list"));
    store.sweep(name).await?.ok_or_else(unknown)
}

/// Refuses now what would fail every night, and returns the first time.
fn check(definition: &mut SweepDefinition, now: Timestamp) -> Result<Timestamp, String> {
    let spec = &mut definition.spec;
    if spec.time_zone.is_empty() {
        spec.time_zone = "UTC".into();
    }
    if spec.deadline.is_some_and(|deadline| deadline.is_zero()) {
        return Err("the deadline must be more than 0".into());
    }
    if spec.run.resumes.is_some() {
        return Err("a sweep cannot resume a run".into());
    }
    planning::check(&mut spec.run)?;
    spec.run.devices.iter().try_for_each(|text| text.parse::<Selector>().map(drop))?;
    definition.webhook.iter().try_for_each(webhook::check)?;
    Schedule::of(spec)?.after(now)
}

fn check_count(sweeps: usize) -> Result<(), Error> {
    limits::at_most("too many sweeps", sweeps, MOST_SWEEPS).map_err(Error::invalid_argument)
}

fn removal(sweep: &Sweep, by_admin: bool) -> Result<SweepWrite, Error> {
    if sweep.has_webhook && !by_admin {
        return Err(needs_admin(&sweep.spec.name));
    }
    Ok(SweepWrite::Remove(sweep.spec.name.clone()))
}

/// A webhook makes the coordinator call an address of the caller's choosing, from inside its network.
fn needs_admin(name: &str) -> Error {
    Error::permission_denied(format!(
        "sweep {name}: setting, changing or dropping a webhook needs the role admin"
    ))
}
