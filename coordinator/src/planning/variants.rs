//! What variants add to planning: a variant that no agent can run must not pass for tested.

use crate::limits;
use farm_model::{Column, Inventory, RunSpec, Selector, Variant, check_name};

const MOST_VARIANTS: usize = 16;

/// Puts them in order, too.
pub fn check(variants: &mut [Variant]) -> Result<(), String> {
    variants.sort();
    limits::at_most("too many variants", variants.len(), MOST_VARIANTS)?;
    if let Some(pair) = variants.windows(2).find(|pair| pair[0].name == pair[1].name) {
        return Err(format!("two variants are named {}", pair[0].name));
    }
    for Variant { name, env, wrapper } in variants {
        wrapper.iter().try_for_each(|name| check_name("a wrapper", name))?;
        check_name("a variant", name)?;
        if env.is_empty() && wrapper.is_none() {
            return Err(format!("the variant {name} sets no variable; write it as {name}:K=V"));
        }
        env.iter().try_for_each(|(name, value)| farm_builds::check_variable(name, value))?;
    }
    Ok(())
}

/// Which of its variants an agent that the run is for cannot run, and why.
pub fn obstacles(spec: &RunSpec, selectors: &[Selector], agent: &Inventory) -> Vec<[String; 2]> {
    let consents = spec.variants.iter().zip(spec.variants_for(selectors, agent));
    let obstacles = consents.filter_map(|(variant, consent)| {
        let fault = agent.variants.get(&variant.id()).filter(|fault| !fault.is_empty());
        let why = consent.err().or(fault.cloned())?;
        Some([format!("{} cannot be used on", title(variant)), why])
    });
    obstacles.collect()
}

pub fn title(variant: &Variant) -> String {
    let kind = if variant.env.is_empty() { "wrapper" } else { "variant" };
    format!("the {kind} {}", variant.name)
}

/// A variant of a new run that has no column.
pub fn idle<'a>(spec: &'a RunSpec, columns: &[Column]) -> Option<&'a Variant> {
    let is_narrowed = !spec.only.is_empty() || spec.resumes.is_some();
    let has_column =
        |variant| columns.iter().any(|column| column.variant.as_ref() == Some(variant));
    spec.variants.iter().find(|variant| !is_narrowed && !has_column(*variant))
}
