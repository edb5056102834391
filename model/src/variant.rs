//! Variants: a driver with some more variables, or under a wrapper, in a column of its own.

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
    /// The name of a command that agents define, which its tests run under.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub wrapper: Option<String>,
}

impl Variant {
    /// `fp64.1a2b3c4d`. Two runs may mean different variables by one name.
    pub fn id(&self) -> String {
        let wrapper = self.wrapper.as_deref().unwrap_or_default();
        let digest = blake3::hash(format!("{:?}{wrapper}", self.env).as_bytes());
        format!("{}.{}", self.name, &digest.to_hex()[..8])
    }

    /// Why an agent does not run it.
    pub fn refusal(&self, agent: &Inventory) -> Option<String> {
        let lacking = self.wrapper.as_ref().filter(|name| !agent.wrappers.contains_key(*name));
        let lacking = lacking.map(|name| format!("its configuration has no [wrappers.{name}]"));
        let variable = self.refused_by(&agent.allow_env);
        lacking.or(variable.map(|name| format!("the agent does not allow {name}; see --allow-env")))
    }

    /// A variable of its own that none of these patterns allows.
    fn refused_by(&self, allowed: &[String]) -> Option<&String> {
        let allows = |pattern: &String, name| {
            regex::Regex::new(&format!("^{}$", glob(pattern))).is_ok_and(|p| p.is_match(name))
        };
        self.env.keys().find(|name| !allowed.iter().any(|pattern| allows(pattern, name)))
    }
}

impl RunSpec {
    /// A run under a wrapper has no plain columns.
    pub fn is_wrapped(&self) -> bool {
        self.variants.iter().any(|variant| variant.wrapper.is_some())
    }

    /// Puts the plain columns and each variant's under a wrapper, in place of any other.
    pub fn wrap(&mut self, wrapper: &str) {
        self.variants.retain(|variant| !variant.env.is_empty());
        for variant in &mut self.variants {
            let earlier = variant.wrapper.replace(wrapper.into()).map(|name| format!(".{name}"));
            let name = earlier.and_then(|end| variant.name.strip_suffix(&end));
            variant.name = format!("{}.{wrapper}", name.unwrap_or(&variant.name));
        }
        let (name, wrapper) = (wrapper.into(), Some(wrapper.into()));
        self.variants.push(Variant { name, wrapper, ..Variant::default() });
    }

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
        variants.map(|variant| variant.refusal(agent).map_or(Ok(variant), Err)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_variable_needs_a_pattern_that_matches_its_whole_name() {
        let env =
            [("MESA_DEBUG", ""), ("LD_PRELOAD", "")].map(|(k, v)| (k.into(), v.into())).into();
        let variant = Variant { name: "x".into(), env, wrapper: None };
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
