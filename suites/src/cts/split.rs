//! Splits a row into tests, but only where they add up to exactly what the row runs.

use super::invocation::Invocation;
use super::options::is_flag;
use std::collections::BTreeSet;

pub struct Split<'a> {
    /// The row less the words that select tests.
    pub invocation: Invocation,
    pub cases: BTreeSet<&'a str>,
}

/// `None` where anything is in doubt. The row then runs whole, and the binary itself decides.
pub fn split<'a>(row: &Invocation, names: &'a [String]) -> Option<Split<'a>> {
    let arguments = row.sorted_arguments();
    let everything = || names.iter().map(String::as_str);
    // `conversions` parses its cases itself, and knows neither wildcards nor `all`.
    let uses_harness = row.binary() != "conversions";

    let mut cases = BTreeSet::new();
    for (position, word) in arguments.rest.iter().enumerate() {
        if *word == "all" && uses_harness && position + 1 == arguments.rest.len() {
            // Last, it is a device type and selects nothing, or in older builds everything.
            if position > 0 {
                return None;
            }
            break;
        }
        let matches: Vec<&str> = match word.strip_suffix('*') {
            Some(start) if uses_harness => everything().filter(|n| n.starts_with(start)).collect(),
            _ => everything().filter(|name| name == word).collect(),
        };
        // The harness runs nothing if a word matches no test, or one that is already selected.
        if matches.is_empty() || !matches.into_iter().all(|name| cases.insert(name)) {
            return None;
        }
    }
    if cases.is_empty() {
        cases.extend(everything());
    }
    let selects_itself = |name: &&str| *name != "all" && !is_flag(row.binary(), name);
    (!cases.is_empty() && cases.iter().all(selects_itself)).then(|| Split {
        invocation: Invocation {
            path: row.path.clone(),
            arguments: arguments.options.into_iter().map(String::from).collect(),
        },
        cases,
    })
}

/// Whether the harness would take this name, given last, for a choice of seed, size or device.
pub fn is_swallowed_last(name: &str) -> bool {
    ["randomize", "cpu", "gpu", "accelerator", "custom"].contains(&name)
        || ["id", "pid", "CL_DEVICE_TYPE_"].iter().any(|start| name.starts_with(start))
        || name.bytes().all(|byte| byte.is_ascii_digit())
}
