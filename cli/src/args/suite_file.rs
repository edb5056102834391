//! deqp-runner's suite file: a TOML file whose entries each run some suite with options of its own.

use super::files::{error_at, read_list, read_text, rows_of, with_home};
use crate::exit::{Failure, Result};
use farm_agent::SuiteOffer;
use farm_expectations::Sources;
use farm_model::text::line_at;
use farm_model::{CtsRow, SuiteEntry, TestList};
use serde::Deserialize;
use serde::de::IgnoredAny;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;
use toml::Spanned;

/// The kinds of entry that run OpenCL tests, by their names here.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::EnumString, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum SuiteKind {
    Cts,
    Piglit,
    Gtest,
}

/// Each kind's table, and the key of its path.
const TABLES: [(&str, SuiteKind, &str); 3] = [
    ("cl_cts", SuiteKind::Cts, "cl_folder"),
    ("piglit", SuiteKind::Piglit, "piglit_folder"),
    ("gtest", SuiteKind::Gtest, "bin"),
];
const KINDS: &str = "farm runs [[cl_cts]], [[piglit]] and [[gtest]] entries";
const COMMON_KEYS: [&str; 11] = [
    "baseline",
    "skips",
    "flakes",
    "single_thread",
    "include",
    "timeout",
    "fraction",
    "fraction_start",
    "env",
    "name",
    "prefix",
];

#[derive(Default, Deserialize)]
#[serde(default)]
struct Table {
    cl_folder: Option<PathBuf>,
    piglit_folder: Option<PathBuf>,
    bin: Option<PathBuf>,
    profile: Option<String>,
    baseline: Option<PathBuf>,
    skips: Vec<PathBuf>,
    flakes: Vec<PathBuf>,
    single_thread: Vec<PathBuf>,
    include: Vec<String>,
    timeout: f64,
    fraction: u32,
    fraction_start: u32,
    env: BTreeMap<String, String>,
    prefix: String,
}

type Document<T> = BTreeMap<String, Vec<Spanned<T>>>;

#[derive(Default)]
pub struct SuiteFile {
    pub entries: Vec<Entry>,
    /// Of keys that deqp-runner ignores too.
    pub warnings: Vec<String>,
}

pub struct Entry {
    pub kind: SuiteKind,
    /// The kind's name. Entries with another path or other variables get `-2` and so on after it.
    pub suite: String,
    pub offer: SuiteOffer,
    /// `file:line`.
    pub origin: String,
    table: Table,
}

impl SuiteFile {
    /// Whether a value of `--suite` names such a file.
    pub fn is_one(option: &str) -> bool {
        option.to_ascii_lowercase().ends_with(".toml") && !option.contains('=')
    }

    /// The one among the values of `--suite`. It has no entries only if there is none.
    pub fn read_if_one<'a>(options: impl IntoIterator<Item = &'a String>) -> Result<Self> {
        match Vec::from_iter(options.into_iter().filter(|option| Self::is_one(option)))[..] {
            [] => Ok(Self::default()),
            [path] => Self::read(Path::new(path)),
            _ => Err(Failure::usage("--suite takes one suite file; put all the entries in it")),
        }
    }

    fn read(path: &Path) -> Result<Self> {
        let text = read_text(path)?;
        let at = |byte: usize| format!("{}:{}", path.display(), line_at(&text, byte));
        let refuse = |error: toml::de::Error| {
            error_at(path, &text, error.span().unwrap_or_default(), error.message())
        };
        let top: BTreeMap<Spanned<String>, toml::Value> = toml::from_str(&text).map_err(refuse)?;
        for (name, value) in &top {
            let cause = match TABLES.iter().any(|(table, ..)| table == name.get_ref()) {
                false => format!("{name} is no kind of entry that can run here; {KINDS}"),
                true if !value.is_array() => format!("write each entry under [[{name}]]"),
                true => continue,
            };
            return Err(error_at(path, &text, name.span(), &cause));
        }
        let mut tables: Document<Table> = toml::from_str(&text).map_err(refuse)?;
        let mut keys: Document<BTreeMap<Spanned<String>, IgnoredAny>> =
            toml::from_str(&text).map_err(refuse)?;

        let mut file = Self::default();
        for (name, kind, path_key) in TABLES {
            for table in tables.remove(name).unwrap_or_default() {
                file.add(kind, path_key, at(table.span().start), table.into_inner())?;
            }
            for key in
                keys.remove(name).into_iter().flatten().flat_map(|t| t.into_inner().into_keys())
            {
                let is_own = match key.get_ref().as_str() {
                    "profile" => kind != SuiteKind::Gtest,
                    "process_isolation" => kind == SuiteKind::Piglit,
                    key => key == path_key || COMMON_KEYS.contains(&key),
                };
                let warning = || {
                    format!(
                        "{}: {key} is no key of [[{name}]], and is ignored",
                        at(key.span().start)
                    )
                };
                file.warnings.extend((!is_own).then(warning));
            }
        }
        if file.entries.is_empty() {
            return Err(Failure::usage(format!("{} has no entry; {KINDS}", path.display())));
        }
        Ok(file)
    }

    fn add(&mut self, kind: SuiteKind, path_key: &str, origin: String, table: Table) -> Result<()> {
        let refuse = |cause: &str| Failure::usage(format!("{origin}: {cause}"));
        let path = match kind {
            SuiteKind::Cts => &table.cl_folder,
            SuiteKind::Piglit => &table.piglit_folder,
            SuiteKind::Gtest => &table.bin,
        };
        let path = path.as_ref().filter(|path| !path.as_os_str().is_empty());
        let path = path.ok_or_else(|| refuse(&format!("the key {path_key} is missing")))?;
        match (kind, table.profile.as_deref()) {
            (SuiteKind::Gtest, _) | (SuiteKind::Cts, Some(_)) | (_, Some("cl")) => {}
            (_, None) => return Err(refuse("the key profile is missing")),
            (_, Some(other)) => {
                return Err(refuse(&format!(
                    "of piglit's profiles farm runs only cl, not {other}"
                )));
            }
        }
        let name: &str = kind.into();
        let offer = SuiteOffer {
            kind: Some(name.into()),
            path: std::path::absolute(with_home(path))?,
            env: table.env.clone(),
            ..SuiteOffer::default()
        };
        let same = self.entries.iter().find(|entry| entry.offer == offer);
        let is_free = |suite: &String| self.entries.iter().all(|entry| entry.suite != *suite);
        let mut names = [name.to_owned()].into_iter().chain((2..).map(|n| format!("{name}-{n}")));
        let suite = same.map(|entry| entry.suite.clone()).or_else(|| names.find(is_free));
        self.entries.push(Entry { kind, suite: suite.unwrap_or_default(), offer, origin, table });
        Ok(())
    }
}

impl Entry {
    pub fn prefix(&self) -> &str {
        &self.table.prefix
    }

    /// The rows of its list, if it has one, with its prefix.
    pub fn rows(&self) -> Result<Vec<CtsRow>> {
        rows_of(self.list()?.as_ref(), self.prefix())
    }

    /// With the content of the files that it names.
    pub fn load(&self) -> Result<SuiteEntry> {
        let Table { baseline, skips, flakes, single_thread, include, timeout, .. } = &self.table;
        let paths = |paths: &[PathBuf]| paths.iter().map(|path| with_home(path)).collect();
        let list = self.list()?;
        let sources = Sources {
            baselines: paths(baseline.as_slice()),
            skips: paths(skips),
            flakes: paths(flakes),
            single_thread: paths(single_thread),
            directory: None,
            rows: rows_of(list.as_ref(), self.prefix())?,
        };
        let mut sets = farm_expectations::load(&sources).map_err(|error| self.refuse(error))?;
        let include = include.iter().filter(|line| !line.is_empty() && !line.starts_with('#'));
        let include = Vec::from_iter(include.map(|line| farm_expectations::expression(line)));
        farm_model::pattern_set(&include)
            .map_err(|error| self.refuse(farm_model::bad_pattern("include", &error)))?;
        let timeout = Duration::try_from_secs_f64(*timeout)
            .map_err(|_| self.refuse(format!("{timeout} is no timeout; give it in seconds")))?;
        Ok(SuiteEntry {
            origin: self.origin.clone(),
            suite: self.suite.clone(),
            list,
            prefix: self.prefix().into(),
            include,
            fraction: self.table.fraction,
            fraction_start: self.table.fraction_start,
            timeout: Some(timeout).filter(|timeout| !timeout.is_zero()),
            expectations: sets.pop().unwrap_or_default(),
        })
    }

    fn list(&self) -> Result<Option<TestList>> {
        let profile = self.table.profile.as_ref().filter(|_| self.kind == SuiteKind::Cts);
        let path = profile.map(|name| self.offer.path.join("test_conformance").join(name));
        path.as_deref().map(read_list).transpose().map_err(|failure| self.refuse(failure.message))
    }

    pub fn refuse(&self, cause: impl std::fmt::Display) -> Failure {
        Failure::usage(format!("{}: {cause}", self.origin))
    }
}
