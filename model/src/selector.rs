//! `--device`: which devices a run is for.

use crate::{Device, DeviceType, Inventory, PUSHED_TARGET, VARIANT_MARK};
use regex::{Regex, RegexBuilder};
use std::str::FromStr;

/// Conditions, joined by commas, that must all hold: `vendor=nvidia,agent!=box1`.
#[derive(Debug, Clone)]
pub struct Selector(Vec<Condition>);

#[derive(Debug, Clone)]
struct Condition {
    key: Key,
    pattern: Regex,
    negated: bool,
    /// It spells out a pushed driver's target or device.
    names_pushed: bool,
}

#[derive(Debug, Clone)]
enum Key {
    /// A bare word.
    AnyName,
    Target,
    Vendor,
    Driver,
    Type,
    Extension,
    Agent,
    Device,
    Label(String),
}

/// Vendors whose drivers report a name that people would not think of.
const VENDOR_NICKNAMES: &[(&str, &str)] =
    &[("Advanced Micro Devices", "amd"), ("Imagination", "img"), ("QUALCOMM", "qcom")];

impl Selector {
    /// A pushed driver's device also answers to the names of the one that it stands for.
    pub fn matches(&self, agent: &Inventory, device: &Device) -> bool {
        self.0.iter().all(|condition| {
            let mut values = condition.key.values(agent, device);
            if matches!(condition.key, Key::AnyName | Key::Target | Key::Driver | Key::Device) {
                let original = agent.original_of(device).into_iter();
                values.extend(original.flat_map(|original| condition.key.values(agent, original)));
            }
            condition.holds_for(values)
        })
    }

    /// Whether these pushed drivers, whose devices are yet unknown, are worth loading on an agent.
    pub fn any_may_match(selectors: &[Self], agent: &Inventory, drivers: &[String]) -> bool {
        let may_hold = |condition: &Condition| {
            let values = |device| condition.key.values(agent, device);
            match &condition.key {
                Key::Agent | Key::Label(_) => {
                    condition.holds_for(condition.key.values(agent, &Device::default()))
                }
                Key::AnyName | Key::Device if !condition.negated && !condition.names_pushed => {
                    let mut names: Vec<_> = agent.installed().flat_map(values).collect();
                    names.extend(DeviceType::ALL.iter().map(|kind| kind.as_str()));
                    names.extend(drivers.iter().chain([&agent.agent]).map(String::as_str));
                    let own_device = format!("{}/", agent.agent);
                    condition.holds_for(names) || condition.holds_for(vec![&own_device])
                }
                _ => true,
            }
        };
        selectors.is_empty() || selectors.iter().any(|selector| selector.0.iter().all(may_hold))
    }

    /// Whether a run with these selectors is for the device. No selector picks every device.
    pub fn any_matches(selectors: &[Self], agent: &Inventory, device: &Device) -> bool {
        selectors.is_empty() || selectors.iter().any(|selector| selector.matches(agent, device))
    }
}

impl Condition {
    fn holds_for(&self, values: Vec<&str>) -> bool {
        values.iter().any(|value| self.pattern.is_match(value)) != self.negated
    }
}

impl Key {
    fn values<'a>(&self, agent: &'a Inventory, device: &'a Device) -> Vec<&'a str> {
        let (info, targets) = (&device.info, device.target_names().map(String::as_str));
        match self {
            Self::AnyName => {
                let kind = info.device_type.as_str();
                targets.chain([&*device.driver, &device.id.0, &agent.agent, kind]).collect()
            }
            Self::Target => targets.collect(),
            Self::Vendor => {
                let nicknames = VENDOR_NICKNAMES.iter().filter(|(v, _)| info.vendor.starts_with(v));
                nicknames.map(|(_, nickname)| *nickname).chain([info.vendor.as_str()]).collect()
            }
            Self::Driver => vec![&device.driver],
            Self::Type => vec![info.device_type.as_str()],
            Self::Extension => info.extensions.iter().chain(&info.features).map(|e| &**e).collect(),
            Self::Agent => vec![&agent.agent],
            Self::Device => vec![&device.id.0],
            Self::Label(name) => agent.labels.get(name).map(|v| &**v).into_iter().collect(),
        }
    }
}

impl FromStr for Selector {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let conditions = text.split(',').map(parse_condition).collect::<Result<_, _>>();
        conditions.map(Self).map_err(|cause| format!("bad device selector {text:?}: {cause}"))
    }
}

/// The regular expression for a pattern in which only `*` is special.
pub(crate) fn glob(pattern: &str) -> String {
    pattern.split('*').map(regex::escape).collect::<Vec<_>>().join(".*")
}

fn parse_condition(text: &str) -> Result<Condition, String> {
    let (key, value) = text.split_once('=').map_or((None, text), |(k, v)| (Some(k.trim()), v));
    let negated = key.is_some_and(|key| key.ends_with('!'));
    let key = match key.map(|key| key.trim_end_matches('!').trim()) {
        None => Key::AnyName,
        Some("") => return Err("a key is missing before '='".into()),
        Some("target") => Key::Target,
        Some("vendor") => Key::Vendor,
        Some("driver") => Key::Driver,
        Some("type") => Key::Type,
        Some("extension" | "ext") => Key::Extension,
        Some("agent") => Key::Agent,
        Some("device") => Key::Device,
        Some(label) => Key::Label(label.strip_prefix("label.").unwrap_or(label).into()),
    };
    let value = value.trim();
    if value.is_empty() {
        return Err("a value is missing; write KEY=VALUE, such as driver=pocl".into());
    }
    let glob = glob(value);
    // Vendor strings are long and vary ("NVIDIA Corporation"), so a part of one is enough.
    let pattern = if matches!(key, Key::Vendor) { glob } else { format!("^{glob}$") };
    let pattern = RegexBuilder::new(&pattern).case_insensitive(true).build();
    let names_pushed = value.starts_with(PUSHED_TARGET) || value.contains(['@', VARIANT_MARK]);
    Ok(Condition {
        key,
        pattern: pattern.map_err(|error| error.to_string())?,
        negated,
        names_pushed,
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{DeviceId, DeviceInfo, DeviceType};

    fn picks(selector: &str) -> bool {
        let agent = Inventory {
            agent: "box1".into(),
            labels: [("rack".into(), "7".into()), ("type".into(), "lab".into())].into(),
            ..Inventory::default()
        };
        let device = Device {
            id: DeviceId::new("box1", "rocm", 0),
            driver: "rocm".into(),
            target: "rocm/gfx1030".into(),
            info: DeviceInfo {
                vendor: "Advanced Micro Devices, Inc.".into(),
                device_type: DeviceType::Gpu,
                extensions: ["cl_khr_fp64".into()].into(),
                ..DeviceInfo::default()
            },
            ..Device::default()
        };
        selector.parse::<Selector>().unwrap().matches(&agent, &device)
    }

    #[test]
    fn every_key_picks_and_refuses() {
        for (yes, no) in [
            ("rocm", "roc"),
            ("box1/rocm/0", "device=box1/rocm/1"),
            ("target=rocm/gfx10*", "target=rocm/gfx10"),
            ("vendor=amd", "vendor=nvidia"),
            ("vendor=micro", "vendor!=micro"),
            ("driver=ROCm", "driver=pocl"),
            ("type=gpu", "type=cpu"),
            ("extension=cl_khr_fp64", "extension=cl_khr_fp16"),
            ("agent=box*", "agent=box"),
            ("rack=7", "rack=8"),
            ("label.type=lab", "shelf=7"),
            ("type=gpu, rack != 8", "type=gpu,rack!=7"),
        ] {
            assert!(picks(yes), "{yes}");
            assert!(!picks(no), "{no}");
        }
    }

    #[test]
    fn half_written_conditions_are_refused() {
        for text in ["", "vendor=", "=amd", "pocl,"] {
            assert!(text.parse::<Selector>().unwrap_err().contains("missing"), "{text}");
        }
    }

    proptest::proptest! {
        #[test]
        fn a_value_is_never_read_as_a_pattern(value in r"[.+?()\[\]{}|^$\\]{1,8}") {
            proptest::prop_assert!(!picks(&value));
        }
    }
}
