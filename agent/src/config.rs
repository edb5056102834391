//! What an agent's owner allows and declares. Nothing else decides what may execute here.

use crate::process::{Unwinder, find_unwinder};
use farm_model::{ByteSize, PUSHED_TARGET, check_name, text};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// Default: the host's name.
    pub name: Option<String>,
    /// The coordinator's URL, or a file that holds it.
    pub url: Option<String>,
    /// The most tests at once on one piece of hardware.
    pub jobs: Option<u32>,
    pub labels: BTreeMap<String, String>,
    /// For every driver.
    pub env: BTreeMap<String, String>,
    pub suites: BTreeMap<String, SuiteOffer>,
    pub drivers: BTreeMap<String, DriverConfig>,
    /// Whether to look for registered drivers. Default: unless a driver names its library.
    pub discover: Option<bool>,
    /// A target's name to use in place of the one derived, by that name or by device id.
    pub aliases: BTreeMap<String, String>,
    /// A program and its arguments, run when a device fails its canary.
    pub recovery: Vec<String>,
    /// Default: `/dev/kmsg`.
    pub kernel_log: Option<PathBuf>,
    /// Consent to execute the drivers and suites that are pushed to the coordinator.
    pub allow_pushed: bool,
    /// The most disk space that those may take. Default: 20 GiB.
    pub build_cache: Option<ByteSize>,
    /// The variables that a run's variants may set, with `*` for any characters.
    pub allow_env: Vec<String>,
    /// Commands that a run may ask to have its tests run under, by name.
    pub wrappers: BTreeMap<String, Wrapper>,
    /// Whether tests are traced, so that a crash has a backtrace. Default: true.
    pub backtraces: Option<bool>,
    /// It will leave once it has no work. Only the command line says so.
    #[serde(skip)]
    pub borrowed: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SuiteOffer {
    /// Default: the suite's name.
    pub kind: Option<String>,
    pub path: PathBuf,
    /// Lets lists use options that name a program or a path.
    #[serde(default)]
    pub allow_path_options: bool,
    /// For this suite's tests. What is declared for a driver outranks it.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub env: BTreeMap<String, String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct DriverConfig {
    /// A path or a soname. Without one, this describes the registered driver of the same name.
    pub library: Option<String>,
    pub env: BTreeMap<String, String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Wrapper {
    /// A program and its first arguments. The test's own command follows them.
    pub command: Vec<String>,
    /// The factor on time limits. Default: 20.
    pub slowdown: Option<u32>,
}

impl Wrapper {
    pub(crate) fn slowdown(&self) -> u32 {
        self.slowdown.unwrap_or(20)
    }

    fn check(&self, name: &str) -> Result<(), String> {
        check_name("a wrapper", name)?;
        if self.command.first().is_none_or(String::is_empty) {
            return Err(format!("the command of the wrapper {name} is empty; name a program"));
        }
        if !(1..=1000).contains(&self.slowdown()) {
            return Err(format!("the slowdown of the wrapper {name} must be from 1 to 1000"));
        }
        Ok(())
    }
}

impl Config {
    /// Relative paths in the file are relative to its folder.
    pub fn load(path: &Path) -> Result<Self, String> {
        let bytes =
            std::fs::read(path).map_err(|e| format!("cannot read {}: {e}", path.display()))?;
        let mut config = Self::parse(&text::decode(&bytes))
            .map_err(|(line, cause)| format!("{}:{line}: {cause}", path.display()))?;
        let folder = path.parent().unwrap_or(Path::new(""));
        for suite in config.suites.values_mut() {
            suite.path = folder.join(&suite.path);
        }
        let libraries = config.drivers.values_mut().flat_map(|driver| &mut driver.library);
        let url_file = config.url.iter_mut().filter(|url| !url.contains("://"));
        let programs = config.wrappers.values_mut().filter_map(|one| one.command.first_mut());
        for file in programs.filter(|program| program.contains('/')) {
            // Tests have working folders of their own.
            let path = std::path::absolute(folder.join(&*file)).map_err(|e| e.to_string())?;
            *file = path.to_string_lossy().into();
        }
        for file in libraries.filter(|library| library.contains('/')).chain(url_file) {
            *file = folder.join(&*file).to_string_lossy().into();
        }
        Ok(config)
    }

    /// An error has the line and the cause, but not the line's text, which may hold a token.
    fn parse(text: &str) -> Result<Self, (usize, String)> {
        toml::from_str(text).map_err(|error| {
            let line = farm_model::text::line_at(text, error.span().unwrap_or_default().start);
            (line, error.message().trim().replace('\n', "; "))
        })
    }

    pub(crate) fn discovers(&self) -> bool {
        self.discover.unwrap_or(self.drivers.values().all(|driver| driver.library.is_none()))
    }

    /// As declared for every driver, or else as inherited.
    pub(crate) fn variable(&self, name: &str) -> Option<String> {
        self.env.get(name).cloned().or(std::env::var(name).ok()).filter(|value| !value.is_empty())
    }

    pub(crate) fn unwinder(&self) -> Unwinder {
        match self.backtraces {
            Some(false) => Err("the agent's configuration turns backtraces off".into()),
            _ => find_unwinder(),
        }
    }

    pub fn build_cache(&self) -> ByteSize {
        self.build_cache.unwrap_or(ByteSize(20 << 30))
    }

    /// Devices are probed without a suite's variables. So one that leads to other devices is never
    /// given to tests, and a suite may name it only where the drivers have it already.
    pub fn check_env(&self, suite: &SuiteOffer) -> Result<(), String> {
        for (name, value) in &suite.env {
            let mut declared = self.drivers.values().map(|driver| &driver.env).chain([&self.env]);
            let is_settled = declared.any(|env| env.contains_key(name))
                || self.variable(name).as_ref() == Some(value);
            if farm_suites::leads_elsewhere(name) && !is_settled {
                return Err(format!(
                    "a suite cannot set {name}, which could lead its tests to another driver or \
                     device; use --driver, --device or --env"
                ));
            }
            farm_builds::check_variable(name, value)?;
        }
        Ok(())
    }

    /// Why an agent would refuse this configuration.
    pub fn check(&self) -> Result<(), String> {
        self.name.iter().try_for_each(|name| check_name("an agent", name))?;
        self.suites.keys().try_for_each(|name| check_name("a suite", name))?;
        self.drivers.keys().try_for_each(|name| check_name("a driver", name))?;
        self.wrappers.iter().try_for_each(|(name, wrapper)| wrapper.check(name))?;
        let mut alias_parts = self.aliases.values().flat_map(|alias| alias.split('/'));
        alias_parts.try_for_each(|part| check_name("a target", part))?;
        if let Some(alias) = self.aliases.values().find(|alias| alias.starts_with(PUSHED_TARGET)) {
            return Err(format!(
                "the alias {alias} would pass for a pushed driver's target; choose another"
            ));
        }
        if self.suites.contains_key("builtin") {
            return Err("the suite builtin is part of farm, and takes no path".into());
        }
        if let Some((name, _)) = self.drivers.iter().find(|(_, d)| d.library.as_deref() == Some(""))
        {
            return Err(format!(
                "the library of the driver {name} is empty; name a file or a soname"
            ));
        }
        if self.jobs.is_some_and(|jobs| !(1..=1024).contains(&jobs)) {
            return Err("jobs must be from 1 to 1024".into());
        }
        self.suites.values().try_for_each(|suite| self.check_env(suite))?;
        let mut declared = self.drivers.values().flat_map(|driver| &driver.env).chain(&self.env);
        declared.try_for_each(|(name, value)| farm_builds::check_variable(name, value))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CLEAN: &str =
        "jobs = 2\n[suites.cts]\npath = \"cts\"\n[drivers.x]\nlibrary = \"libx.so\"\n";

    fn load(content: &[u8]) -> Result<Config, String> {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("agent.toml"), content).unwrap();
        let mut config = Config::load(&folder.path().join("agent.toml"))?;
        for suite in config.suites.values_mut() {
            suite.path = suite.path.strip_prefix(folder.path()).unwrap().into();
        }
        Ok(config)
    }

    #[test]
    fn a_file_saved_on_windows_reads_like_a_clean_one() {
        let clean = load(CLEAN.as_bytes()).unwrap();
        assert_eq!(clean.drivers["x"].library.as_deref(), Some("libx.so"));
        let saved = format!("\u{feff}{}", CLEAN.replace('\n', "  \r\n"));
        assert_eq!(load(saved.as_bytes()).unwrap(), clean);
        let utf16: Vec<_> = saved.encode_utf16().flat_map(u16::to_le_bytes).collect();
        assert_eq!(load(&utf16).unwrap(), clean);
    }

    #[test]
    fn a_mistyped_key_gets_file_line_and_cause() {
        let error = load(b"jobs = 2\n\n[suites.cts]\npth = \"x\"\n").unwrap_err();
        assert!(error.contains("agent.toml:4: unknown field `pth`"), "{error}");
    }

    #[test]
    fn an_empty_library_is_refused() {
        let error = load(b"drivers.mine.library = \"\"").unwrap().check().unwrap_err();
        assert!(error.contains("the driver mine is empty"), "{error}");
    }

    #[test]
    fn tests_cannot_be_weakened_through_the_environment() {
        let error = load(b"env.CL_WIMPY_MODE = \"1\"").unwrap().check().unwrap_err();
        assert!(error.contains("weakens"), "{error}");
    }

    proptest::proptest! {
        #[test]
        fn an_error_names_a_line_of_the_file(text in "[a-z=\"\\[\\]. é\n]{0,40}") {
            if let Err((line, _)) = Config::parse(&text) {
                proptest::prop_assert!(line <= text.matches('\n').count() + 1);
            }
        }
    }
}
