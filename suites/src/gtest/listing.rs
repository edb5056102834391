//! Reads the output of `--gtest_list_tests`.

use regex::Regex;
use std::sync::LazyLock;

pub struct Case {
    /// As a filter selects it: `Prefix/Suite.Case/instance`.
    pub full_name: String,
    /// The same without the instance.
    pub family: String,
    /// What tells the instance from the others: its name, or else its parameter as printed.
    pub label: Option<String>,
}

/// Lines of other shapes are what drivers and `main` have to say.
///
/// The names of typed suites, and of tests registered at run time, may hold any character. Blanks
/// are believed only before a parameter, since they are what tells a sentence from a name.
pub fn parse(output: &str) -> Vec<Case> {
    static PARAMETER: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^(.*?) +# (?:Get|Type)Param(?:\(\))? = ?(.*)$").expect("valid")
    });
    static NAME: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"^(?:([\w/].*\.)|  (\w(?:.*[^.:])?))$").expect("valid"));
    let mut suite = None;
    let mut listed = Vec::new();
    for line in output.lines().map(str::trim_end) {
        let (text, parameter) = match PARAMETER.captures(line).map(|found| found.extract()) {
            Some((_, [text, parameter])) => (text, Some(parameter)),
            None if line.trim_start().contains(char::is_whitespace) => continue,
            None => (line, None),
        };
        let Some(found) = NAME.captures(text).filter(|_| !text.ends_with("..")) else { continue };
        suite = found.get(1).map(|name| name.as_str()).or(suite);
        let (Some(suite), Some(case)) = (suite, found.get(2).map(|name| name.as_str())) else {
            continue;
        };
        let (name, instance) = case.split_once('/').map_or((case, None), |(n, i)| (n, Some(i)));
        let label = instance.map(|instance| match parameter {
            Some(parameter) if instance.parse::<u32>().is_ok() => {
                parameter.replace(|c: char| !c.is_ascii_alphanumeric(), "_")
            }
            _ => instance.to_owned(),
        });
        listed.push(Case {
            full_name: format!("{suite}{case}"),
            family: format!("{suite}{name}"),
            label,
        });
    }
    listed
}

/// The name as a filter's pattern, which has no way to escape the characters that it acts on.
pub fn pattern(full_name: &str) -> String {
    full_name.replace(['-', ':', '*'], "?")
}

pub fn is_disabled(full_name: &str) -> bool {
    full_name.split(['.', '/']).any(|part| part.starts_with("DISABLED_"))
}
