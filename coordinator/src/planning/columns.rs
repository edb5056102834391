//! Picks a run's devices and groups them into columns.

use super::unmatched::some_of;
use super::{pushed, variants};
use crate::error::Error;
use farm_model::{
    AgentStatus, Column, Device, Inventory, PUSHED_TARGET, RunSpec, Selector, Variant,
};
use std::collections::{BTreeMap, BTreeSet};

/// The columns, and notes on targets that the selectors pick but that cannot take part.
pub fn choose(spec: &RunSpec, lab: &[AgentStatus]) -> Result<(Vec<Column>, Vec<String>), Error> {
    let selectors: Result<Vec<Selector>, _> =
        spec.devices.iter().map(|text| text.parse()).collect();
    let selectors = selectors.map_err(Error::invalid_argument)?;
    check_suites(spec, lab)?;
    let mut served = vec![false; selectors.len()];
    let mut chosen = Vec::new();
    let mut left_out = BTreeMap::new();
    for agent in lab {
        let inventory = &agent.inventory;
        let picked = |device: &&Device| {
            let names = inventory.original_of(device).into_iter().chain([*device]);
            let wanted = spec.only.is_empty()
                || names.flat_map(Device::target_names).any(|name| spec.only.contains_key(name))
                || spec.only.contains_key(&device.id.0);
            wanted
                && ((device.variant.is_none() && !spec.is_wrapped())
                    || variant_of(spec, device).is_some())
                && has_its_driver(spec, inventory, device)
                && Selector::any_matches(&selectors, inventory, device)
        };
        for device in inventory.devices.iter().filter(picked) {
            if let Some(why) = hindrance(spec, agent, device) {
                left_out.insert(&device.target, format!("{} {why}", device.id));
                continue;
            }
            for (served, selector) in served.iter_mut().zip(&selectors) {
                *served |= selector.matches(inventory, device);
            }
            chosen.push((inventory, device));
        }
    }
    let columns = named(group(spec, chosen));
    left_out.retain(|target, _| columns.iter().all(|column| column.target != **target));
    let mut notes = absentees(lab, |agent| pushed::obstacles(spec, &selectors, agent));
    notes.extend(absentees(lab, |agent| variants::obstacles(spec, &selectors, agent)));
    notes.extend(left_out.iter().map(|(target, why)| format!("{target} is left out: {why}")));
    notes.extend(pushed::namesakes(spec, lab));
    for driver in pushed::idle_drivers(spec, &columns) {
        if !spec.is_unattended() || columns.is_empty() {
            let causes = if notes.is_empty() { what_the_lab_has(lab) } else { notes.join("; ") };
            let message = format!("{driver} has no device that can take the run; {causes}");
            return Err(Error::failed_precondition(message));
        }
        notes.push(unserved_note(driver));
    }
    if let Some(variant @ Variant { name, .. }) = variants::idle(spec, &columns) {
        let what = format!("{} has no device that can take the run", variants::title(variant));
        if !spec.is_unattended() {
            let causes: Vec<_> = [what].into_iter().chain(notes).collect();
            return Err(Error::failed_precondition(causes.join("; ")));
        }
        notes.push(unserved_note(name));
    }
    // What is asked for by name must run: a typo or an absent machine must not shrink the run.
    let mut absent =
        spec.devices.iter().zip(served).filter(|(_, served)| !served).map(|(text, _)| text);
    if spec.is_unattended() {
        notes.extend(absent.by_ref().map(|text| unserved_note(text)));
    }
    let unserved = match spec.only.is_empty() {
        true => absent.next(),
        false => spec.only.keys().find(|target| {
            // A pushed driver is tried on what failed under the one that it stands for.
            let is_asked_for = spec.with_drivers.is_empty() || target.starts_with(PUSHED_TARGET);
            let has_it = |c: &Column| match spec.is_wrapped() {
                true => c.target_names().any(|name| name == *target),
                false => c.own_names().any(|name| name == *target),
            };
            is_asked_for && spec.base_for.is_none() && !columns.iter().any(has_it)
        }),
    };
    if unserved.is_some() || columns.is_empty() {
        let what = unserved.map_or("no device can take the run".into(), |text| unserved_note(text));
        let causes: Vec<_> = notes.into_iter().chain([what_the_lab_has(lab)]).collect();
        return Err(Error::failed_precondition(format!("{what}; {}", causes.join("; "))));
    }
    check_conformance(spec, &columns)?;
    Ok((columns, notes))
}

pub fn online(lab: &[AgentStatus]) -> impl Iterator<Item = &Inventory> {
    lab.iter().filter(|agent| agent.online).map(|agent| &agent.inventory)
}

/// `obstacles` says what is amiss on an agent, and why. Agents with one cause share a note.
fn absentees(
    lab: &[AgentStatus],
    obstacles: impl Fn(&Inventory) -> Vec<[String; 2]>,
) -> Vec<String> {
    let mut causes: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for agent in online(lab) {
        for cause in obstacles(agent) {
            causes.entry(cause).or_default().push(&agent.agent);
        }
    }
    causes
        .iter()
        .map(|([what, why], agents)| format!("{what} {}: {why}", some_of(agents)))
        .collect()
}

fn group(spec: &RunSpec, mut devices: Vec<(&Inventory, &Device)>) -> Vec<Column> {
    // A fingerprint of the first release goes with several, which it must not bring together.
    devices.sort_by_key(|(_, device)| device.info.libraries.is_empty());
    let mut by_target: BTreeMap<_, Vec<Column>> = BTreeMap::new();
    for (agent, device) in devices {
        let (new, columns) =
            (column_of(spec, agent, device), by_target.entry(&device.target).or_default());
        let fits =
            |c: &Column| !spec.each_device && c.builds == new.builds && c.is_served_by(device);
        let index = columns.iter().position(fits).unwrap_or(columns.len());
        columns.extend((index == columns.len()).then_some(new));
        let column = &mut columns[index];
        column.add_device(&device.id, &agent.host);
        let wrapper = column.variant.as_ref().and_then(|variant| variant.wrapper.as_ref());
        let slowdown = wrapper.and_then(|name| agent.wrappers.get(name));
        column.slowdown = column.slowdown.max(slowdown.copied().unwrap_or(0));
        let original = agent.original_of(device).map(|original| original.target.clone());
        column.stands_for = column.stands_for.take().or(original);
    }
    by_target.into_values().flatten().collect()
}

fn check_suites(spec: &RunSpec, lab: &[AgentStatus]) -> Result<(), Error> {
    if online(lab).next().is_none() {
        let message = "no agent is connected; start one with farm agent --url URL";
        return Err(Error::failed_precondition(message));
    }
    let offered: BTreeSet<_> = online(lab).flat_map(|agent| agent.suites.keys()).cloned().collect();
    if let Some(suite) =
        spec.suites.iter().find(|suite| !offered.contains(*suite) && !spec.is_pushed(suite))
    {
        return Err(Error::invalid_argument(format!(
            "no agent offers a suite named {suite:?}; the lab has {}. \
             An agent offers one with --suite KIND=PATH, and farm push suite ships one",
            Vec::from_iter(offered).join(", ")
        )));
    }
    Ok(())
}

fn check_conformance(spec: &RunSpec, columns: &[Column]) -> Result<(), Error> {
    let devices: Vec<_> = columns.iter().flat_map(|c| &c.devices).map(|d| d.0.as_str()).collect();
    if spec.listing.conformance && devices.len() > 1 {
        return Err(Error::invalid_argument(format!(
            "--conformance runs on one device, and these match: {}; pick one with --device",
            devices.join(", ")
        )));
    }
    Ok(())
}

/// The column that the device would serve, as yet without devices.
fn column_of(spec: &RunSpec, agent: &Inventory, device: &Device) -> Column {
    let build = |suite: &String| suite_build(spec, agent, suite).cloned().unwrap_or_default();
    let driver = device.build.as_ref().map(|_| &device.driver);
    let pushed = driver.into_iter().chain(&spec.suites);
    Column {
        target: device.target.clone(),
        former_target: device.former_target.clone(),
        driver_fingerprint: device.driver_fingerprint.clone(),
        builds: spec.suites.iter().map(|suite| (suite.clone(), build(suite))).collect(),
        pushed: pushed.filter_map(|name| spec.build(name, &agent.host.arch)).cloned().collect(),
        info: device.info.clone(),
        host: agent.host.clone(),
        variant: variant_of(spec, device).cloned(),
        ..Column::default()
    }
}

fn variant_of<'a>(spec: &'a RunSpec, device: &Device) -> Option<&'a Variant> {
    let id = device.variant.as_ref()?;
    spec.variants.iter().find(|variant| variant.id() == *id)
}

/// Pushed drivers take part only when they are named, and then in place of the installed ones.
fn has_its_driver(spec: &RunSpec, agent: &Inventory, device: &Device) -> bool {
    let Some(digest) = &device.build else { return spec.with_drivers.is_empty() };
    let pinned = spec.build(&device.driver, &agent.host.arch);
    spec.with_drivers.contains(&device.driver) && pinned.is_some_and(|id| id.digest == *digest)
}

/// The build of a suite that the run would use on an agent, if that can run it now.
fn suite_build<'a>(spec: &'a RunSpec, agent: &'a Inventory, suite: &str) -> Option<&'a String> {
    if !spec.is_pushed(suite) {
        return agent.suites.get(suite);
    }
    let digest = &spec.build(suite, &agent.host.arch)?.digest;
    agent.has_suite(suite, digest).then_some(digest)
}

fn hindrance(spec: &RunSpec, agent: &AgentStatus, device: &Device) -> Option<String> {
    if !agent.online {
        return Some("is offline".into());
    }
    if let Some(why) = &device.out_of_service {
        return Some(format!("is out of service ({why})"));
    }
    let lacking =
        spec.suites.iter().find(|suite| suite_build(spec, &agent.inventory, suite).is_none())?;
    Some(format!("lacks the suite {lacking}"))
}

pub fn unserved_note(selector: &str) -> String {
    format!("no device matches {selector:?}")
}

fn named(mut columns: Vec<Column>) -> Vec<Column> {
    columns.sort_by(|a, b| (&a.target, a.devices.first()).cmp(&(&b.target, b.devices.first())));
    for siblings in columns.chunk_by_mut(|a, b| a.target == b.target) {
        for (number, column) in (1..).zip(siblings) {
            let suffix = if number > 1 { format!("#{number}") } else { String::new() };
            column.name = format!("{}{suffix}", column.target);
        }
    }
    columns
}

fn what_the_lab_has(lab: &[AgentStatus]) -> String {
    let mut targets: BTreeMap<_, u32> = BTreeMap::new();
    for device in online(lab).flat_map(Inventory::installed) {
        *targets.entry(&device.target).or_default() += 1;
    }
    if !targets.is_empty() {
        let targets: Vec<_> = targets.iter().map(|(name, n)| format!("{name} ({n})")).collect();
        return format!("the lab has {}: see farm devices", targets.join(", "));
    }
    let faults = online(lab).flat_map(|agent| &agent.driver_faults);
    let faults: BTreeSet<_> = faults.map(|(driver, fault)| format!("{driver}: {fault}")).collect();
    if faults.is_empty() {
        return "no OpenCL driver is installed; install one (on Debian, pocl-opencl-icd), \
                or declare one with --driver NAME=LIBRARY"
            .into();
    }
    format!("no OpenCL driver gives a device ({})", Vec::from_iter(faults).join("; "))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// With no library, it is an agent of the first release.
    fn agent(name: &str, llvm: Option<&str>) -> Inventory {
        let mut device =
            Device { driver: "pocl".into(), target: "pocl/epyc".into(), ..Device::default() };
        (device.id.0, device.driver_fingerprint) = (format!("{name}/pocl/0"), "icd".into());
        device.info.name = "basic-haswell-EPYC".into();
        device.info.libraries.extend(llvm.map(|digest| ("llvm".into(), digest.into())));
        Inventory { agent: name.into(), devices: vec![device], ..Inventory::default() }.completed()
    }

    #[test]
    fn an_agent_of_the_first_release_joins_a_twin_and_never_unites_two_drivers() {
        let lab = [agent("a", None), agent("b", Some("1")), agent("c", Some("2"))];
        let columns = group(&RunSpec::default(), lab.iter().map(|a| (a, &a.devices[0])).collect());
        let agents = |column: &Column| column.devices.iter().map(|id| id.agent()).collect();
        assert_eq!(columns.iter().map(agents).collect::<Vec<String>>(), ["ab", "c"]);
    }

    #[test]
    fn an_upgraded_agent_goes_on_serving_a_column_of_the_first_release() {
        let device = agent("a", Some("1")).devices.remove(0);
        let (target, driver_fingerprint) = ("pocl/epyc".into(), "icd".into());
        let column =
            Column { target, driver_fingerprint, info: device.info.clone(), ..Column::default() };
        assert!(device.target != column.target && column.is_served_by(&device));
    }
}
