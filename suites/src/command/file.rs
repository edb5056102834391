//! Reads the TOML file that describes a suite.

use super::measurements::{self, Measure};
use super::placeholders::{self, TEST};
use super::values::{Name, Pattern, Statuses, TimeLimit, Words};
use farm_model::MOST_LIST_BYTES;
use farm_model::text::{self, line_at};
use serde::Deserialize;
use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use toml::Spanned;

const USUAL_LIMIT: Duration = Duration::from_secs(15 * 60);

pub struct SuiteFile {
    /// Files and folders that belong to the build, besides the programs.
    pub inputs: Vec<PathBuf>,
    pub entries: Vec<Arc<Entry>>,
}

/// A `[[test]]` table with its defaults filled in: one test, or all that its `list` prints.
pub struct Entry {
    pub name: String,
    pub command: Vec<String>,
    pub list: Option<Vec<String>>,
    pub list_pattern: Option<Pattern>,
    pub directory: String,
    pub env: BTreeMap<String, String>,
    pub time_limit: Duration,
    pub alone: bool,
    pub pass_status: Vec<i32>,
    pub skip_status: Vec<i32>,
    pub pass_pattern: Option<Pattern>,
    pub skip_pattern: Option<Pattern>,
    pub fail_pattern: Option<Pattern>,
    pub tap: bool,
    pub measure: Vec<Measure>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Document {
    #[serde(default)]
    inputs: Vec<PathBuf>,
    defaults: Option<Spanned<Table>>,
    #[serde(default)]
    test: Vec<Spanned<Table>>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Table {
    name: Option<Name>,
    command: Option<Words>,
    list: Option<Words>,
    list_pattern: Option<Pattern>,
    directory: Option<String>,
    env: BTreeMap<String, String>,
    timeout: Option<TimeLimit>,
    alone: Option<bool>,
    pass_status: Option<Statuses>,
    skip_status: Option<Statuses>,
    pass_pattern: Option<Pattern>,
    skip_pattern: Option<Pattern>,
    fail_pattern: Option<Pattern>,
    tap: Option<bool>,
    measure: Option<Vec<Measure>>,
}

/// An error names the file and the line.
pub fn read(path: &Path) -> Result<SuiteFile, String> {
    let (shown, mut bytes) = (path.display(), Vec::new());
    File::open(path)
        .and_then(|file| file.take(MOST_LIST_BYTES as u64 + 1).read_to_end(&mut bytes))
        .map_err(|error| format!("cannot read {shown}: {error}"))?;
    if bytes.len() > MOST_LIST_BYTES {
        let limit = MOST_LIST_BYTES >> 20;
        return Err(format!("{shown} has more than {limit} MiB; let a command list the tests"));
    }
    // A shell would take the returns in a script of several lines for parts of its words.
    let text = text::decode(&bytes).replace("\r\n", "\n");
    parse(&text).map_err(|(offset, cause)| format!("{shown}:{}: {cause}", line_at(&text, offset)))
}

/// An error has the offset of what is wrong.
fn parse(text: &str) -> Result<SuiteFile, (usize, String)> {
    let Document { inputs, defaults, test } = toml::from_str(text).map_err(|error| {
        (error.span().map_or(0, |span| span.start), error.message().trim().replace('\n', "; "))
    })?;
    if let Some(table) = defaults.as_ref().filter(|table| table.get_ref().name.is_some()) {
        return Err((table.span().start, "[defaults] can have no name".into()));
    }
    if test.is_empty() {
        return Err((0, "there is no [[test]] table; add one with a name and a command".into()));
    }
    let defaults = defaults.map(Spanned::into_inner).unwrap_or_default();
    let (mut entries, mut offsets) = (Vec::new(), HashMap::new());
    for table in test {
        let offset = table.span().start;
        let entry = table.into_inner().complete(defaults.clone());
        let entry = entry.and_then(Entry::checked).map_err(|cause| (offset, cause))?;
        if let Some(first) = offsets.insert(entry.name.clone(), offset) {
            let line = line_at(text, first);
            return Err((offset, format!("the test in line {line} is named {:?} too", entry.name)));
        }
        entries.push(Arc::new(entry));
    }
    Ok(SuiteFile { inputs, entries })
}

impl Table {
    fn complete(self, defaults: Self) -> Result<Entry, String> {
        let statuses = |statuses: Option<Statuses>| statuses.map(|statuses| statuses.0);
        let measure = self.measure.or(defaults.measure).unwrap_or_default();
        Ok(Entry {
            name: self.name.ok_or("this test has no name")?.0,
            command: self.command.or(defaults.command).ok_or("this test has no command")?.0,
            list: self.list.or(defaults.list).map(|words| words.0),
            list_pattern: self.list_pattern.or(defaults.list_pattern),
            directory: self.directory.or(defaults.directory).unwrap_or_default(),
            env: defaults.env.into_iter().chain(self.env).collect(),
            time_limit: self.timeout.or(defaults.timeout).map_or(USUAL_LIMIT, |limit| limit.0),
            // Other tests would disturb what it measures.
            alone: self.alone.or(defaults.alone).unwrap_or(!measure.is_empty()),
            pass_status: statuses(self.pass_status.or(defaults.pass_status)).unwrap_or(vec![0]),
            skip_status: statuses(self.skip_status.or(defaults.skip_status)).unwrap_or_default(),
            pass_pattern: self.pass_pattern.or(defaults.pass_pattern),
            skip_pattern: self.skip_pattern.or(defaults.skip_pattern),
            fail_pattern: self.fail_pattern.or(defaults.fail_pattern),
            tap: self.tap.or(defaults.tap).unwrap_or(false),
            measure,
        })
    }
}

impl Entry {
    /// Whether the test's process is given what this placeholder stands for.
    pub fn mentions(&self, placeholder: &str) -> bool {
        let mut texts = self.command.iter().chain(self.env.values()).chain([&self.directory]);
        texts.any(|text| placeholders::mentions(text, placeholder))
    }

    fn checked(self) -> Result<Self, String> {
        if self.name.contains('@') {
            return Err("a name can hold no @, which comes before listed tests and subtests".into());
        }
        if self.list.is_some() && !self.mentions(TEST) {
            return Err(format!("with a list, the command needs {TEST} for each test's name"));
        }
        if let Some(status) = self.skip_status.iter().find(|s| self.pass_status.contains(s)) {
            return Err(format!("the status {status} is in both pass_status and skip_status"));
        }
        if self.pass_status.is_empty() {
            return Err("with an empty pass_status the test could never pass".into());
        }
        measurements::check(&self.measure)?;
        let in_list = || placeholders::in_script(self.list.as_ref()?);
        if let Some(word) = placeholders::in_script(&self.command).or_else(in_list) {
            return Err(format!(
                r#"a shell would run {word} as code; pass it after the script, as in ["sh", "-c", 'run "$1"', "sh", "{word}"]"#
            ));
        }
        let is_unfit = |(name, value): &(&String, &String)| {
            name.is_empty() || name.contains(['=', '\0']) || value.contains('\0')
        };
        match self.env.iter().find(is_unfit) {
            Some((name, _)) => Err(format!("no process can have the variable {name:?}")),
            None => Ok(self),
        }
    }
}
