//! The adapter for piglit's `cl` profile.

mod profile;
mod reader;

use crate::digest::{Digests, FileSet};
use crate::hiding::{self, SHOW_IT_ALONE};
use crate::program::{self, file_name, is_executable};
use crate::reason::quote;
use crate::{Adapter, Batch, Context, Launch, SuiteConfig};
use farm_model::{DeviceInfo, Isolation, ListRequest, SuiteError, TestSpec};
use moka::sync::Cache;
use profile::{Profile, ProfileTest};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

struct Piglit {
    root: PathBuf,
    profile_path: PathBuf,
    digests: Digests,
    /// By the digest of the profile's file.
    profiles: Cache<String, Arc<Profile>>,
}

pub fn open(config: SuiteConfig) -> Result<Box<dyn Adapter>, SuiteError> {
    let root = config.path;
    let profiles = ["tests/cl.xml.gz", "tests/cl.xml"].map(|path| root.join(path));
    let Some(profile_path) = profiles.into_iter().find(|path| path.is_file()) else {
        return Err(SuiteError::Lab(format!(
            "{} is no piglit with OpenCL tests: it has no tests/cl.xml.gz; give the folder that \
             holds piglit's bin and tests, built with PIGLIT_BUILD_CL_TESTS",
            root.display()
        )));
    };
    let digests = Digests::new(&config.cache);
    let piglit = Piglit { root, profile_path, digests, profiles: Cache::new(2) };
    piglit.profile()?;
    Ok(Box::new(piglit))
}

impl Adapter for Piglit {
    fn build(&self) -> Result<String, SuiteError> {
        let profile = self.profile();
        self.digests.build(&self.root, || {
            let tests = profile.iter().flat_map(|profile| profile.values());
            let named = tests.flat_map(|test| self.files_of(test)).collect();
            let files = vec![self.profile_path.clone()];
            let mut all = FileSet { files, named, folders: Vec::new() };
            // The rest of `bin` and `lib` is for OpenGL and Vulkan, and much larger.
            let parts = [
                ("bin", "cl-"),
                ("lib", "libpiglitutil.so"),
                ("lib", "libpiglitutil_cl.so"),
                ("tests/cl", ""),
                ("generated_tests/cl", ""),
            ];
            for (folder, start) in parts {
                all.add(self.root.join(folder), |path| {
                    let name = file_name(path);
                    name.starts_with(start) && name != "Makefile" && !name.ends_with(".cmake")
                });
            }
            Ok(all)
        })
    }

    fn build_for(&self, batch: &Batch) -> Result<String, SuiteError> {
        let known = || {
            let ([case], Ok(profile)) = (batch.cases, self.profile()) else { return None };
            self.digests.last_build_for(self.files_of(profile.get(*case)?))
        };
        known().map_or_else(|| self.build(), Ok)
    }

    fn list(&self, request: &ListRequest, _: &Context) -> Result<Vec<TestSpec>, SuiteError> {
        crate::refuse_list("piglit", request)?;
        let spec = |(name, test): (&String, &ProfileTest)| TestSpec {
            name: name.clone(),
            group: name.rsplit_once('@').map_or(name.as_str(), |(group, _)| group).to_owned(),
            command: test.program.clone(),
            case: name.clone(),
            isolation: Isolation::Process,
            time_limit: Duration::from_secs(if name.starts_with("api@") { 300 } else { 1200 }),
            typical_duration: Duration::from_millis(500),
            obstacle: self.program(test).err().map(|error| error.to_string()),
            ..TestSpec::default()
        };
        Ok(self.profile()?.iter().map(spec).collect())
    }

    fn launch(&self, batch: &Batch, context: &Context) -> Result<Launch, SuiteError> {
        let profile = self.profile()?;
        let test = match batch.cases {
            [case] => profile.get(*case).filter(|test| test.program == batch.command),
            _ => None,
        };
        let test = test.ok_or_else(|| {
            let cases = quote(&batch.cases.join(" "));
            SuiteError::BadInput(format!("{cases:?} is not one piglit test; submit the run again"))
        })?;

        let root = self.root.display().to_string();
        let mut command = program::command(&self.program(test)?, test.arguments.clone());
        command.environment.extend([
            ("PIGLIT_SOURCE_DIR".into(), root.clone()),
            ("PIGLIT_CL_PLATFORM".into(), context.device.platform_name.clone()),
            ("PIGLIT_CL_DEVICE".into(), context.device.name.clone()),
        ]);
        command.environment.extend(pinning_variable(context)?);
        command.directory = root;
        Ok(Launch { command, reader: Box::new(reader::PiglitReader::new(context.device)) })
    }
}

impl Piglit {
    fn profile(&self) -> Result<Arc<Profile>, SuiteError> {
        let digest = self.digests.file(&self.profile_path)?;
        let read = || profile::read(&self.profile_path).map(Arc::new).map_err(|e| e.to_string());
        self.profiles.try_get_with(digest, read).map_err(|cause| {
            let path = self.profile_path.display();
            SuiteError::Lab(format!("cannot read {path}: {cause}; install piglit again"))
        })
    }

    fn files_of(&self, test: &ProfileTest) -> impl Iterator<Item = PathBuf> {
        let inputs = test.arguments.iter().map(|argument| self.root.join(argument));
        inputs.chain([self.root.join("bin").join(&test.program)])
    }

    fn program(&self, test: &ProfileTest) -> Result<PathBuf, SuiteError> {
        let path = self.root.join("bin").join(&test.program);
        if is_executable(&path) {
            return Ok(path);
        }
        Err(SuiteError::Lab(format!("{} is missing or not executable; build it", path.display())))
    }
}

/// Piglit takes the first platform, and on it the first device, whose name starts as asked. If that
/// would be another device, the others have to be hidden.
fn pinning_variable(context: &Context) -> Result<Option<(String, String)>, SuiteError> {
    let device = context.device;
    let is_taken_first = |other: &&DeviceInfo| {
        if other.platform_index == device.platform_index {
            other.index < device.index && other.name.starts_with(&device.name)
        } else {
            other.platform_index < device.platform_index
                && other.platform_name.starts_with(&device.platform_name)
        }
    };
    let Some(other) = context.siblings.iter().find(is_taken_first) else { return Ok(None) };
    hiding::variable(context).map(Some).ok_or_else(|| {
        SuiteError::Lab(format!(
            "piglit picks a device by name, and would take an earlier \"{}\" for this one; \
             {SHOW_IT_ALONE}",
            other.name
        ))
    })
}
