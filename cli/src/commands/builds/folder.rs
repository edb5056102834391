//! Checks and reads the folder that is to be pushed.

use super::meter::Meter;
use crate::args::{PushCommand, PushOptions};
use crate::exit::{Failure, Result};
use farm_builds::{Entry, Scan};
use farm_model::{BUILD_FOLDER, BuildRole, arch_name, check_name};
use farm_proto::v1::PushRequest;
use farm_suites::SuiteConfig;
use std::path::{Path, PathBuf};

pub fn read(command: PushCommand) -> Result<(PushRequest, Scan)> {
    let (PushCommand::Suite { options, .. } | PushCommand::Driver { options, .. }) = &command;
    let PushOptions { folder, name, commit, arch, excluded } = options;
    check_name("a build", name).map_err(Failure::usage)?;
    commit.iter().try_for_each(|commit| check_name("a commit", commit)).map_err(Failure::usage)?;
    let unfit = |cause| Failure::usage(format!("cannot push {}: {cause}", folder.display()));
    let root = folder.canonicalize().map_err(|error| unfit(error.to_string()))?;
    if !root.is_dir() {
        return Err(unfit("it is no folder; give the folder that holds it".into()));
    }
    let role = match &command {
        PushCommand::Suite { kind, .. } => {
            // No cache can be kept there, and none is needed.
            let config = SuiteConfig {
                path: root.clone(),
                cache: "/dev/null".into(),
                allow_path_options: false,
            };
            farm_suites::open(kind, config).map_err(Failure::usage)?;
            BuildRole::Suite { kind: kind.clone() }
        }
        PushCommand::Driver { icd, env, .. } => {
            let env = env.iter().map(|(name, value)| (name.clone(), relocated(value, &root)));
            BuildRole::Driver { icd: library(icd, &root).map_err(unfit)?, env: env.collect() }
        }
    };
    let meter = Meter::new("reading", None);
    let is_excluded = |path: &str| excluded.iter().any(|pattern| pattern.is_match(path));
    let scan = farm_builds::scan(&root, role, is_excluded, |bytes| meter.add(bytes))
        .map_err(Failure::usage)?;
    if let BuildRole::Driver { icd, .. } = &scan.manifest.role {
        let file = root.join(icd).canonicalize()?;
        let entry =
            |path: &Path| scan.manifest.entries.get(path.strip_prefix(&root).ok()?.to_str()?);
        if entry(&root.join(icd)).is_none() || !matches!(entry(&file), Some(Entry::File { .. })) {
            return Err(unfit(format!(
                "the library {icd} is among what is left out; check --exclude"
            )));
        }
    }
    let arch = match arch {
        Some(arch) => arch_name(arch),
        None => scan.arch().map_err(Failure::usage)?,
    };
    let (name, commit, manifest) = (name.clone(), commit.clone(), scan.manifest.to_bytes());
    Ok((PushRequest { name, arch: arch.into(), commit, manifest }, scan))
}

/// The library's path within the folder, be it given from there, from its `lib` or from here.
fn library(given: &Path, root: &Path) -> Result<String, String> {
    let within = |path: PathBuf| {
        let path = std::path::absolute(path).ok().filter(|path| path.is_file())?;
        let folder = path.parent()?.canonicalize().ok()?;
        Some(folder.strip_prefix(root).ok()?.join(path.file_name()?).to_str()?.to_owned())
    };
    let places = [root.join(given), root.join("lib").join(given), given.into()];
    let lacking =
        format!("it has no file {}; give --icd the library's path within it", given.display());
    places.into_iter().find_map(within).ok_or(lacking)
}

/// Absolute paths into the folder would name nothing on an agent.
fn relocated(value: &str, root: &Path) -> String {
    let relocate = |part: &str| {
        let path = Path::new(part).canonicalize().ok().filter(|_| part.starts_with('/'));
        match path.as_ref().and_then(|path| path.strip_prefix(root).ok()?.to_str()) {
            None => part.into(),
            Some("") => BUILD_FOLDER.into(),
            Some(inner) => format!("{BUILD_FOLDER}/{inner}"),
        }
    };
    value.split(':').map(relocate).collect::<Vec<_>>().join(":")
}
