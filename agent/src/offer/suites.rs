//! The suites that the agent's configuration names, and the built-in one.

use crate::Config;
use crate::builtin::Builtin;
use crate::drivers::Driver;
use crate::pushed::WorkingCopy;
use farm_model::{CommandLine, SuiteError};
use farm_suites::{Adapter, Batch, LIBRARY_PATH, SuiteConfig};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub type Suites = BTreeMap<String, Arc<Suite>>;

pub struct Suite {
    pub adapter: Box<dyn Adapter>,
    /// For what its tests keep between processes.
    pub cache: PathBuf,
    pub pushed: Option<Arc<WorkingCopy>>,
    /// Where a pushed suite has shared libraries. Its programs look for them where they were built.
    pub library_folders: Vec<String>,
    /// The variables that the configuration declares for it.
    pub env: BTreeMap<String, String>,
}

impl Suite {
    pub fn installed(adapter: Box<dyn Adapter>, cache: PathBuf) -> Arc<Self> {
        let (pushed, library_folders, env) = Default::default();
        Arc::new(Self { adapter, cache, pushed, library_folders, env })
    }

    pub fn build(&self) -> Result<String, SuiteError> {
        self.adapter.build().map(|files| self.with_env(files))
    }

    pub fn build_for(&self, batch: &Batch) -> Result<String, SuiteError> {
        self.adapter.build_for(batch).map(|files| self.with_env(files))
    }

    /// The same files with other variables are another build, and share no column.
    fn with_env(&self, files: String) -> String {
        if self.env.is_empty() {
            return files;
        }
        let variables = self.env.iter().map(|(name, value)| format!("\0{name}={value}"));
        blake3::hash((files + &String::from_iter(variables)).as_bytes()).to_string()
    }

    /// Gives a command those of the suite's variables that neither it nor its driver sets. Lets it
    /// find the suite's libraries, after those of the driver that it runs on.
    pub fn link(&self, mut command: CommandLine, driver: &Driver) -> CommandLine {
        for (name, value) in &self.env {
            if !driver.declared.env.contains_key(name) && !farm_suites::leads_elsewhere(name) {
                command.environment.entry(name.clone()).or_insert_with(|| value.clone());
            }
        }
        if !self.library_folders.is_empty() {
            // A test's own value includes the driver's.
            let own =
                command.environment.get(LIBRARY_PATH).or(driver.environment.get(LIBRARY_PATH));
            let own = own.filter(|path| !path.is_empty());
            let folders: Vec<_> = own.into_iter().chain(&self.library_folders).cloned().collect();
            command.environment.insert(LIBRARY_PATH.into(), folders.join(":"));
        }
        command
    }
}

pub fn open_suites(config: &Config, folder: &Path, own_program: &str) -> Result<Suites, String> {
    let cache_of = |name: &str| folder.join("suites").join(name);
    let builtin = Suite::installed(Box::new(Builtin::new(own_program.into())), cache_of("builtin"));
    let mut suites = Suites::from([("builtin".into(), builtin)]);
    for (name, offer) in &config.suites {
        let path =
            std::path::absolute(&offer.path).map_err(|e| format!("the suite {name}: {e}"))?;
        let cache = cache_of(name);
        std::fs::create_dir_all(&cache)
            .map_err(|e| format!("cannot make {}: {e}", cache.display()))?;
        let suite = SuiteConfig { path, cache, allow_path_options: offer.allow_path_options };
        let adapter = farm_suites::open(offer.kind.as_ref().unwrap_or(name), suite);
        let adapter = adapter.map_err(|error| error.to_string())?;
        let (cache, env) = (cache_of(name), offer.env.clone());
        let suite = Suite { adapter, cache, pushed: None, library_folders: Vec::new(), env };
        suites.insert(name.clone(), Arc::new(suite));
    }
    Ok(suites)
}
