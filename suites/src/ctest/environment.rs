//! The variables that a test's `ENVIRONMENT` and `ENVIRONMENT_MODIFICATION` change.

use super::listing::Properties;
use crate::program::LIBRARY_PATH;
use crate::reason::quote;
use std::collections::BTreeMap;

/// A variable without a value is to be removed.
pub type Changes = BTreeMap<String, Option<String>>;

pub fn changes(test: &Properties, inherited: &BTreeMap<String, String>) -> Result<Changes, String> {
    let assigned: Changes = test.environment.iter().map(|entry| assignment(entry)).collect();
    let mut changes = assigned.clone();
    for entry in &test.environment_modification {
        let malformed = || format!("its ENVIRONMENT_MODIFICATION {:?} is malformed", quote(entry));
        let (name, rest) = entry.split_once('=').ok_or_else(malformed)?;
        let (operation, value) = rest.split_once(':').ok_or_else(malformed)?;
        // The driver's library folders are put back later, whatever the test does to them.
        let inherited = inherited.get(name).filter(|_| name != LIBRARY_PATH);
        let old = changes.remove(name).unwrap_or(inherited.cloned()).unwrap_or_default();
        let join = |separator, first: &str, second: &str| {
            Some([first, second].join(if old.is_empty() { "" } else { separator }))
        };
        let new = match operation {
            "reset" => match assigned.get(name) {
                Some(value) => value.clone(),
                None => continue,
            },
            "set" => Some(value.into()),
            "unset" => None,
            "string_append" => join("", &old, value),
            "string_prepend" => join("", value, &old),
            "path_list_append" => join(":", &old, value),
            "path_list_prepend" => join(":", value, &old),
            "cmake_list_append" => join(";", &old, value),
            "cmake_list_prepend" => join(";", value, &old),
            _ => return Err(malformed()),
        };
        changes.insert(name.into(), new);
    }
    changes.retain(|name, value| {
        !name.is_empty()
            && (value.is_some() || (inherited.contains_key(name) && name != LIBRARY_PATH))
    });
    Ok(changes)
}

fn assignment(entry: &str) -> (String, Option<String>) {
    entry
        .split_once('=')
        .map_or((entry.into(), None), |(name, value)| (name.into(), Some(value.into())))
}
