//! A name's builds in the order of their pushing, and the ones that `NAME@…` picks among them.

use crate::error::{Error, Result};
use farm_model::{Build, BuildId, Revision, short_digest};
use std::collections::BTreeSet;

/// The builds that a name stands for, one for each architecture, and the pick in full.
pub fn pick(
    builds: &[Build],
    name: &str,
    prefix: Option<&str>,
) -> Result<(Vec<BuildId>, Option<String>)> {
    let named = || builds.iter().filter(|build| build.id.name == name);
    let Some(prefix) = prefix else {
        return Ok((named().filter(|b| b.current).map(|b| b.id.clone()).collect(), None));
    };
    if prefix.is_empty() {
        return Err(Error::invalid_argument(format!("{name}@ lacks its digest or commit")));
    }
    let names = |build| Build::commits(build).chain([&build.id.digest]);
    let starts =
        |whole: &&String| whole.get(..prefix.len()).is_some_and(|s| s.eq_ignore_ascii_case(prefix));
    let mut found: BTreeSet<_> = named().flat_map(names).filter(starts).collect();
    if found.iter().any(|whole| *whole == prefix) {
        found.retain(|whole| *whole == prefix);
    }
    let whole = match Vec::from_iter(found)[..] {
        [whole] => whole,
        [] => {
            return Err(Error::invalid_argument(format!(
                "no build of {name} has a digest or commit that starts with {prefix:?}; \
                 it was never pushed, or has expired. See farm builds"
            )));
        }
        ref several => {
            let some: Vec<_> = several.iter().map(|whole| short_digest(whole)).collect();
            return Err(Error::invalid_argument(format!(
                "{name}@{prefix} is ambiguous: it could be {}; give more of it",
                farm_report::wording::some_of(&some, 5)
            )));
        }
    };
    // A commit that was built again counts with its latest build, which comes first.
    let mut ids: Vec<_> =
        named().filter(|b| names(b).any(|own| own == whole)).map(|b| b.id.clone()).collect();
    ids.dedup_by(|a, b| a.arch == b.arch);
    Ok((ids, Some(whole.clone())))
}

/// Each commit has the place of its first push.
pub fn line(builds: &[Build], name: &str) -> Vec<Revision> {
    let named = || builds.iter().filter(|build| build.id.name == name);
    let mut pushes: Vec<_> =
        named().flat_map(|b| b.pushes.iter().map(move |push| (push, b))).collect();
    pushes.sort_by_key(|(push, build)| (push.number, build.pushed_at));
    let mut seen = BTreeSet::new();
    pushes.retain(|(push, _)| push.commit.as_ref().is_none_or(|commit| seen.insert(commit)));
    let revisions = pushes.into_iter().map(|(push, build)| {
        let latest = named().find(|b| b.commits().any(|own| Some(own) == push.commit.as_ref()));
        let digest = latest.unwrap_or(build).id.digest.clone();
        Revision { name: name.into(), digest, commit: push.commit.clone() }
    });
    revisions.collect()
}
