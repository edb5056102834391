//! Reads the list of cases that `--gtest_list_tests` gives.

use regex::regex;
use serde::Deserialize;

pub struct Case {
    /// As a filter selects it: `Prefix/Suite.Case/instance`.
    pub full_name: String,
    /// The same without the instance.
    pub family: String,
    /// What tells the instance from the others: its name, or else its parameter as printed.
    pub label: Option<String>,
}

impl Case {
    fn new(suite: &str, case: &str, parameter: Option<&str>) -> Self {
        let (name, instance) = case.split_once('/').map_or((case, None), |(n, i)| (n, Some(i)));
        let label = instance.map(|instance| match parameter {
            Some(parameter) if instance.parse::<u32>().is_ok() => {
                parameter.replace(|c: char| !c.is_ascii_alphanumeric(), "_")
            }
            _ => instance.to_owned(),
        });
        Self { full_name: format!("{suite}.{case}"), family: format!("{suite}.{name}"), label }
    }
}

#[derive(Deserialize)]
struct JsonList {
    testsuites: Vec<JsonSuite>,
}

#[derive(Deserialize)]
struct JsonSuite {
    name: String,
    testsuite: Vec<JsonCase>,
}

#[derive(Deserialize)]
struct JsonCase {
    name: String,
    value_param: Option<String>,
}

/// The file of `--gtest_output=json`, which nothing that the process prints can spoil.
pub fn from_json(json: &str) -> Result<Vec<Case>, String> {
    let list: JsonList =
        serde_json::from_str(json).map_err(|error| format!("its JSON is damaged: {error}"))?;
    let cases = list.testsuites.iter().flat_map(|suite| {
        suite.testsuite.iter().map(|case| {
            Case::new(&as_utf8(&suite.name), &as_utf8(&case.name), case.value_param.as_deref())
        })
    });
    Ok(cases.collect())
}

/// Where `char` is signed, GoogleTest escapes each byte of a UTF-8 name as a character of its own.
fn as_utf8(name: &str) -> String {
    let bytes: Option<Vec<u8>> = name.chars().map(|c| c.try_into().ok()).collect();
    bytes.and_then(|bytes| String::from_utf8(bytes).ok()).unwrap_or_else(|| name.to_owned())
}

/// The printed list, for a wrapper that keeps the file to itself and for GoogleTest before 1.8.1.
/// Lines of other shapes are what drivers and `main` have to say.
///
/// The names of typed suites, and of tests registered at run time, may hold any character. Blanks
/// are believed only before a parameter, since they are what tells a sentence from a name.
pub fn from_text(output: &str) -> Result<Vec<Case>, String> {
    let with_parameter = regex!(r"^(.*?) +# (?:Get|Type)Param(?:\(\))? = ?(.*)$");
    let suite_or_case = regex!(r"^(?:([\w/].*)\.|  (\w(?:.*[^.:])?))$");
    let (mut suite, mut previous) = (None, "");
    let mut cases = Vec::new();
    for line in output.lines().map(str::trim_end) {
        let follows_a_suite = std::mem::replace(&mut previous, line).ends_with('.');
        let (text, parameter) = match with_parameter.captures(line).map(|found| found.extract()) {
            Some((_, [text, parameter])) => (text, Some(parameter)),
            None if line.trim_start().contains(char::is_whitespace) => continue,
            None => (line, None),
        };
        let Some(found) = suite_or_case.captures(text).filter(|_| !text.ends_with("..")) else {
            continue;
        };
        suite = found.get(1).map(|name| name.as_str()).or(suite);
        match (suite, found.get(2)) {
            (Some(suite), Some(case)) => cases.push(Case::new(suite, case.as_str(), parameter)),
            (None, Some(_)) if follows_a_suite => {
                return Err("other output has run into the first suite's name".into());
            }
            _ => {}
        }
    }
    Ok(cases)
}

/// The name as a filter's pattern, which has no way to escape the characters that it acts on.
pub fn pattern(full_name: &str) -> String {
    full_name.replace(['-', ':', '*'], "?")
}

pub fn is_disabled(full_name: &str) -> bool {
    full_name.split(['.', '/']).any(|part| part.starts_with("DISABLED_"))
}
