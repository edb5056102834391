//! Variants: a driver with some more variables, in a column of its own.

use crate::selector::glob;
use crate::{Inventory, RunSpec, Selector};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// Comes between a target and its variant's name: `rusticl/llvmpipe+fp64`.
pub const VARIANT_MARK: char = '+';

#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default)]
pub struct Variant {
    pub name: String,
    pub env: BTreeMap<String, String>,
}

impl Variant {
    /// `fp64.1a2b3c4d`. Two runs may mean different variables by one name.
    pub fn id(&self) -> String {
        let digest = blake3::hash(format!("{:?}", self.env).as_bytes());
        format!("{}.{}", self.name, &digest.to_hex()[..8])
    }

    /// A variable of its own that none of these patterns allows.
    pub fn refused_by(&self, allowed: &[String]) -> Option<&String> {
        let allows = |pattern: &String, name| {
            regex::Regex::new(&format!("^{}$", glob(pattern))).is_ok_and(|p| p.is_match(name))
        };
        self.env.keys().find(|name| !allowed.iter().any(|pattern| allows(pattern, name)))
    }
}

impl RunSpec {
    /// The variants that an agent is to try, or why it cannot. None if the run is not for it.
    pub fn variants_for(
        &self,
        selectors: &[Selector],
        agent: &Inventory,
    ) -> Vec<Result<&Variant, String>> {
        let concerned = match self.with_drivers.is_empty() {
            true => {
                let picks = |device| Selector::any_matches(selectors, agent, device);
                let names_one = self.devices.iter().any(|text| text.contains(VARIANT_MARK));
                selectors.is_empty() || names_one || agent.installed().any(picks)
            }
            false => self.builds_for(selectors, agent).is_ok_and(|builds| !builds.is_empty()),
        };
        let variants = self.variants.iter().filter(|_| concerned);
        let checked = variants.map(|variant| match variant.refused_by(&agent.allow_env) {
            None => Ok(variant),
            Some(name) => Err(format!("the agent does not allow {name}; see --allow-env")),
        });
        checked.collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_variable_needs_a_pattern_that_matches_its_whole_name() {
        let env =
            [("MESA_DEBUG", ""), ("LD_PRELOAD", "")].map(|(k, v)| (k.into(), v.into())).into();
        let variant = Variant { name: "x".into(), env };
        for (allowed, refused) in [
            ("", Some("LD_PRELOAD")),
            ("MESA_* LD", Some("LD_PRELOAD")),
            ("mesa_* LD_PRELOAD", Some("MESA_DEBUG")),
            ("MESA.DEBUG LD_*", Some("MESA_DEBUG")),
            ("MESA_* LD_PRELOAD", None),
            ("*", None),
        ] {
            let allowed: Vec<_> = allowed.split_whitespace().map(String::from).collect();
            assert_eq!(variant.refused_by(&allowed).map(String::as_str), refused, "{allowed:?}");
        }
    }
}
