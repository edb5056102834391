//! Reads the output of `--gtest_list_tests`.

use regex::Regex;
use std::sync::LazyLock;

pub struct Listed {
    /// As a filter selects it: `Prefix/Suite.Case/instance`.
    pub full_name: String,
    /// The same without the instance.
    pub family: String,
    /// What tells the instance from the others: its name, or else its parameter as printed.
    pub label: Option<String>,
}

/// Lines of other shapes are what drivers and `main` have to say.
pub fn parse(output: &str) -> Vec<Listed> {
    static LINE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^(?:([\w/]+\.)|  ([\w/]+))(?: +# (?:Get|Type)Param(?:\(\))? = (.*))?$")
            .expect("valid")
    });
    let mut suite = None;
    let mut listed = Vec::new();
    for found in output.lines().filter_map(|line| LINE.captures(line.trim_end())) {
        suite = found.get(1).map(|name| name.as_str()).or(suite);
        let (Some(suite), Some(case)) = (suite, found.get(2).map(|name| name.as_str())) else {
            continue;
        };
        let (name, instance) = case.split_once('/').map_or((case, None), |(n, i)| (n, Some(i)));
        let label = instance.map(|instance| match found.get(3) {
            Some(parameter) if instance.parse::<u32>().is_ok() => {
                parameter.as_str().replace(|c: char| !c.is_ascii_alphanumeric(), "_")
            }
            _ => instance.to_owned(),
        });
        listed.push(Listed {
            full_name: format!("{suite}{case}"),
            family: format!("{suite}{name}"),
            label,
        });
    }
    listed
}

pub fn is_disabled(full_name: &str) -> bool {
    full_name.split(['.', '/']).any(|part| part.starts_with("DISABLED_"))
}
