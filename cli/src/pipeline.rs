//! The tags that GitLab CI and GitHub Actions fill in for a run.

use std::collections::BTreeMap;

pub fn tags() -> BTreeMap<String, String> {
    let variable = |name: &str| std::env::var(name).ok().filter(|value| !value.is_empty());
    let facts = if variable("GITLAB_CI").is_some() {
        let branch =
            variable("CI_MERGE_REQUEST_SOURCE_BRANCH_NAME").or(variable("CI_COMMIT_REF_NAME"));
        [variable("CI_COMMIT_SHA"), branch, variable("CI_PIPELINE_URL")]
    } else if variable("GITHUB_ACTIONS").is_some() {
        let parts = ["GITHUB_SERVER_URL", "GITHUB_REPOSITORY", "GITHUB_RUN_ID"].map(variable);
        let url = match parts {
            [Some(server), Some(repository), Some(id)] => {
                Some(format!("{server}/{repository}/actions/runs/{id}"))
            }
            _ => None,
        };
        [variable("GITHUB_SHA"), variable("GITHUB_HEAD_REF").or(variable("GITHUB_REF_NAME")), url]
    } else {
        Default::default()
    };
    let named = ["commit", "branch", "pipeline"].into_iter().zip(facts);
    named.filter_map(|(key, value)| Some((key.into(), value?))).collect()
}
