//! What the coordinator accepts. `docs/security.md` states the same figures.

use farm_model::{ExpectationSet, Inventory, Labels, MOST_LIST_BYTES, RunSpec, TestSpec};
use farm_model::{VARIANT_MARK, check_name};

pub const OPEN_RUNS: usize = 200;
pub const LOG_BYTES: u64 = 1 << 30;
pub const ROWS: u32 = 1000;
pub const RESERVATION_DAYS: u64 = 30;
const PATTERNS: usize = 100_000;
const SELECTORS: usize = 1000;
const TEXT_BYTES: usize = 4096;
const TRIES: usize = 100_000;
const DEVICES: usize = 1024;
const ENTRIES: usize = 200;
const TAGS: usize = 100;
const LABEL_BYTES: usize = 1000;
const LINE_CHARACTERS: usize = 200;

pub fn at_most(what: &str, found: usize, limit: usize) -> Result<(), String> {
    if found > limit { Err(format!("{what}: {found}, and the limit is {limit}")) } else { Ok(()) }
}

fn short<'a>(what: &str, texts: impl IntoIterator<Item = &'a String>) -> Result<(), String> {
    let longest = texts.into_iter().map(String::len).max().unwrap_or(0);
    at_most(&format!("too many bytes in {what}"), longest, TEXT_BYTES)
}

pub fn check_spec(spec: &RunSpec) -> Result<(), String> {
    let lists = spec.entries.iter().flat_map(|entry| &entry.list).chain(&spec.listing.list);
    let list = lists.map(|list| list.text.len()).max().unwrap_or(0);
    at_most("too many bytes in the list", list, MOST_LIST_BYTES)?;
    at_most("too many suite entries", spec.entries.len(), ENTRIES)?;
    short("a prefix", spec.entries.iter().flat_map(|entry| [&entry.prefix, &entry.origin]))?;
    let sets = spec.given_expectations();
    let patterns = sets.clone().flat_map(ExpectationSet::patterns);
    let patterns = patterns.chain(&spec.tests).chain(spec.entries.iter().flat_map(|e| &e.include));
    at_most("too many patterns", patterns.clone().count(), PATTERNS)?;
    short("a pattern", patterns)?;
    let notes =
        sets.clone().flat_map(|set| set.baseline_notes.values().chain(set.flake_notes.values()));
    short("a comment", notes)?;
    short("a baseline's test name", sets.flat_map(|set| set.baseline.keys()))?;
    at_most(
        "too many selectors and suites",
        spec.devices.len() + spec.suites.len() + spec.with_drivers.len(),
        SELECTORS,
    )?;
    short(
        "a selector or suite name",
        spec.devices.iter().chain(&spec.suites).chain(&spec.with_drivers),
    )?;
    at_most("too many repeats or retries", spec.repeat.max(spec.retries) as usize, TRIES)?;
    let mut times = spec.timeout.iter().chain(&spec.budget);
    if times.any(|time| time.is_zero()) || spec.max_fails == Some(0) {
        return Err("--timeout, --budget and --max-fails must be more than 0".into());
    }
    short("a build's name", spec.picks.values().chain(&spec.against_driver))?;
    let variables = spec.variants.iter().flat_map(|variant| &variant.env);
    at_most("too many variables in variants", variables.clone().count(), SELECTORS)?;
    short("a variant's variable", variables.flat_map(|(name, value)| [name, value]))?;
    check_labels(spec)
}

fn check_labels(spec: &RunSpec) -> Result<(), String> {
    let Labels { title, tags, .. } = &spec.labels;
    at_most("too many tags", tags.len(), TAGS)?;
    let texts =
        tags.iter().flat_map(|(key, value)| [key, value]).chain(title).chain(&spec.supersede);
    let longest = texts.map(String::len).max().unwrap_or(0);
    at_most("too many bytes in a title, tag or key", longest, LABEL_BYTES)?;
    // An unset variable would give every pipeline the same key, and each would cancel the others.
    match spec.supersede.as_ref().is_some_and(|key| key.trim().is_empty()) {
        true => Err("the key of --supersede is empty".into()),
        false => Ok(()),
    }
}

/// `what` is such as "a note".
pub fn check_line(what: &str, text: &str) -> Result<(), String> {
    if text.chars().count() > LINE_CHARACTERS || text.contains(char::is_control) {
        return Err(format!("{what} is one line of up to {LINE_CHARACTERS} characters"));
    }
    Ok(())
}

pub fn check_test_name(name: &str) -> Result<(), String> {
    at_most("too many bytes in a test's name", name.len(), TEXT_BYTES)
}

pub fn check_listing(tests: &[TestSpec]) -> Result<(), String> {
    tests.iter().try_for_each(|test| check_test_name(&test.name))?;
    let mut names = std::collections::HashSet::new();
    match tests.iter().find(|test| !names.insert(&test.name)) {
        Some(test) => Err(format!("two tests are named {:?}", test.name)),
        None => Ok(()),
    }
}

/// An agent speaks only for its own devices, and only in names that are safe in paths.
pub fn check_inventory(inventory: &Inventory) -> Result<(), String> {
    check_name("an agent", &inventory.agent)?;
    at_most("too many devices", inventory.devices.len(), DEVICES)?;
    at_most("too many pushed builds", inventory.builds.len(), DEVICES)?;
    at_most("too many patterns in allow_env", inventory.allow_env.len(), SELECTORS)?;
    at_most("too many wrappers", inventory.wrappers.len(), SELECTORS)?;
    for device in &inventory.devices {
        if !device.id.0.starts_with(&format!("{}/", inventory.agent)) {
            return Err(format!("{:?} is not a device of {}", device.id.0, inventory.agent));
        }
        at_most("too many slots", device.slots as usize, DEVICES)?;
        device
            .target
            .split(['/', VARIANT_MARK])
            .try_for_each(|part| check_name("a target", part))?;
    }
    Ok(())
}
