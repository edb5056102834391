//! Picks this device's instance of each case that is parameterised by device, and gives it a name
//! that is the same on every vendor's machine.
//!
//! | suite | an instance's name |
//! |---|---|
//! | LLVM Offload | `CUDA_<device>[_0][__<parameter>]` |
//! | Unified Runtime | `<platform>__<device>[_ID0ID_<uuid>][__<parameter>]` |
//! | its platform fixtures | `UR_BACKEND_<backend>__<platform>_ID0[__<parameter>]` |
//! | others | anything with the device's name in it, or in the printed parameter |

use super::listing::Case;
use crate::Context;
use crate::hiding::SHOW_IT_ALONE;
use crate::reason::quote;
use farm_model::DeviceInfo;
use regex::{Regex, regex};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

/// By the name that `farm` gives them.
pub type Cases = BTreeMap<String, Instance>;

pub enum Instance {
    /// The full name of the one to run.
    Named(String),
    /// It could be another card of the same model.
    Ambiguous,
    /// There are instances for other devices only, such as this one.
    Elsewhere(String),
}

impl Instance {
    /// The name for the filter, or why there is none.
    pub fn full_name(&self, device: &DeviceInfo) -> Result<&str, String> {
        let name = &device.name;
        match self {
            Self::Named(full_name) => Ok(full_name),
            Self::Ambiguous => Err(format!(
                "the suite tells devices by name, and several are called \"{name}\"; {SHOW_IT_ALONE}"
            )),
            Self::Elsewhere(label) => Err(format!(
                "the suite has this case for {}, but for no device called \"{name}\"; leave this \
                 device out with --device, or make the suite find it",
                quote(label)
            )),
        }
    }
}

/// An instance's label, cut around the device's name.
struct Match<'a> {
    listed: &'a Case,
    before: &'a str,
    after: &'a str,
}

/// Finds a name in a label, whatever has become of its blanks and punctuation.
struct NamePattern(Option<Regex>);

impl NamePattern {
    fn new(name: &str) -> Self {
        let words = name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|w| !w.is_empty());
        let words = words.collect::<Vec<_>>().join("_*");
        Self(Regex::new(&format!("(?i)(?:^|_)({words})(?:_|$)")).ok().filter(|_| !words.is_empty()))
    }

    /// The last place, since a platform's name may start as the device's does.
    fn cut<'a>(&self, label: &'a str) -> Option<(&'a str, &'a str)> {
        let found = self.0.as_ref()?.captures_iter(label).last()?.get(1)?;
        Some((&label[..found.start()], &label[found.end()..]))
    }

    fn is_in(&self, label: &str) -> bool {
        self.0.as_ref().is_some_and(|pattern| pattern.is_match(label))
    }
}

struct Matcher {
    /// In full, and then less what only OpenCL drivers add: ` (radeonsi, …)`, `:xnack-`.
    names: [NamePattern; 2],
    platform: NamePattern,
    /// The driver's other models, and whether each has a longer name than this one.
    others: Vec<(NamePattern, bool)>,
}

impl Matcher {
    fn new(context: &Context) -> Self {
        let name = &context.device.name;
        let model = name.split(" (").next().and_then(|start| start.split(':').next());
        let others = context.siblings.iter().filter(|other| other.name != *name);
        Self {
            names: [NamePattern::new(name), NamePattern::new(model.unwrap_or(name))],
            platform: NamePattern::new(&context.device.platform_name),
            others: others
                .map(|o| (NamePattern::new(&o.name), o.name.len() >= name.len()))
                .collect(),
        }
    }

    fn on_device<'a>(&self, family: &[&'a Case]) -> Vec<Match<'a>> {
        let matches_of = |name: &NamePattern| -> Vec<Match<'a>> {
            let cut = |listed: &&'a Case| {
                let label = listed.label.as_deref()?;
                let (before, after) = name.cut(label)?;
                // `RTX_4070` is also found in `RTX_4070_Ti`.
                let is_another =
                    self.others.iter().any(|(o, is_longer)| *is_longer && o.is_in(label));
                (!is_another).then_some(Match { listed, before, after })
            };
            family.iter().filter_map(cut).collect()
        };
        let mut matches = self.names.iter().map(matches_of).find(|found| !found.is_empty());
        // The same card under another driver is another target.
        if let Some(matches) = &mut matches
            && matches.iter().any(|found| self.platform.is_in(found.before))
        {
            matches.retain(|found| self.platform.is_in(found.before));
        }
        matches.unwrap_or_default()
    }

    /// `platforms` is what stood before the device's name in other cases.
    fn on_platform<'a>(&self, family: &[&'a Case], platforms: &BTreeSet<&str>) -> Vec<Match<'a>> {
        let platform = regex!("^(UR_BACKEND_.*?_ID[0-9]+)(__.*)?$");
        let cut = |listed: &&'a Case| {
            let found = platform.captures(listed.label.as_deref()?)?;
            let (before, after) = (found.get(1)?.as_str(), found.get(2).map_or("", |m| m.as_str()));
            let is_ours = platforms.contains(before) || self.platform.is_in(before);
            (is_ours && !after.contains("ID_")).then_some(Match { listed, before, after })
        };
        family.iter().filter_map(cut).collect()
    }

    fn names_another_device(&self, label: &str) -> bool {
        static DEVICE: LazyLock<Regex> = LazyLock::new(|| {
            let starts = "CUDA|AMDGPU|LEVEL_ZERO|UR_BACKEND";
            let words = "NVIDIA|AMD_Radeon|AMD_Instinct|Intel_R|gfx[0-9]{2}[0-9a-f]+|Mali|Adreno\
                         |llvmpipe|Oclgrind|ID[0-9]+ID";
            Regex::new(&format!("^({starts})_|(^|_)({words})(_|$)")).expect("valid")
        });
        DEVICE.is_match(label) || self.others.iter().any(|(other, _)| other.is_in(label))
    }
}

/// With `sees_a_twin`, the binary has another device of the same name in sight.
pub fn of_device(listed: &[Case], context: &Context, sees_a_twin: bool) -> Cases {
    let mut families: BTreeMap<&str, Vec<&Case>> = BTreeMap::new();
    for listed in listed {
        families.entry(&listed.family).or_default().push(listed);
    }
    let matcher = Matcher::new(context);
    let matched: Vec<_> = families.values().map(|family| matcher.on_device(family)).collect();
    let platforms = matched.iter().flatten().map(|found| found.before.trim_matches('_')).collect();

    let mut cases = Cases::new();
    for ((name, family), on_device) in families.iter().zip(matched) {
        let is_ambiguous = !on_device.is_empty() && sees_a_twin;
        let matches =
            if on_device.is_empty() { matcher.on_platform(family, &platforms) } else { on_device };
        let labels = family.iter().filter_map(|listed| listed.label.as_deref());
        if !matches.is_empty() {
            add_matches(&mut cases, name, &matches, is_ambiguous);
        } else if labels.clone().all(|label| matcher.names_another_device(label))
            && let Some(label) = labels.clone().next()
        {
            cases.insert(name.to_string(), Instance::Elsewhere(label.to_owned()));
        } else {
            let names = family.iter().map(|listed| &listed.full_name);
            cases.extend(names.map(|name| (name.clone(), Instance::Named(name.clone()))));
        }
    }
    cases
}

fn add_matches(cases: &mut Cases, family: &str, matches: &[Match], is_ambiguous: bool) {
    let serial = regex!("^_+ID[0-9]+ID_.{0,16}");
    let ordinal = regex!("^_[0-9]+(__|$)");
    // What precedes the device is its platform, unless it varies: then it is a parameter.
    let before_varies = matches.iter().any(|found| found.before != matches[0].before);
    for found in matches {
        let mut after = serial.replace(found.after, "").into_owned();
        // After a platform, a number counts cards. After a bare name it is a parameter.
        if !found.before.trim_matches('_').is_empty() && !before_varies {
            after = ordinal.replace(&after, "").into_owned();
        }
        let parts = [if before_varies { found.before } else { "" }, &after];
        let parts = parts.map(|part| part.trim_matches('_'));
        let name = match parts.join("_").trim_matches('_') {
            "" => family.to_owned(),
            parameter => format!("{family}/{parameter}"),
        };
        let is_unique = !is_ambiguous && !cases.contains_key(&name);
        let full_name = found.listed.full_name.clone();
        cases
            .insert(name, if is_unique { Instance::Named(full_name) } else { Instance::Ambiguous });
    }
}
