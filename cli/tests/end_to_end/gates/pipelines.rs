//! The CI examples' own commands, with each system's variables set.

use super::DriverLab;
use crate::lab::{FARM, Lab, through};
use serde_json::{Value, json};
use yaml_rust2::{Yaml, YamlLoader};

const TITLE: &str = "--fix $(touch pwned) `it`";

fn example(name: &str) -> Yaml {
    let text = std::fs::read_to_string(format!("../deploy/ci/{name}")).unwrap();
    YamlLoader::load_from_str(&text).unwrap().remove(0)
}

/// Runs a job's script on a build of the driver, and gives its exit status.
fn job(lab: &Lab, script: &Yaml, build: &str, variables: &[(&str, &str)]) -> i32 {
    lab.write(
        "install/lib/libmydriver.so",
        std::fs::read(lab.path("driver/lib/libgrind.so.1")).unwrap(),
    );
    lab.write("install/build", build);
    let folder = std::path::Path::new(FARM).parent().unwrap().display();
    let mut shell = through(&["bash", "-e", "-c", script.as_str().unwrap()], &lab.command("--"));
    shell.env("PATH", format!("{folder}:{}", std::env::var("PATH").unwrap()));
    let output = shell.envs(variables.iter().copied()).output().unwrap();
    eprintln!("{}", String::from_utf8_lossy(&output.stderr));
    output.status.code().unwrap()
}

/// Of a change that leaves an old failure as it is.
fn check(lab: &Lab, tags: Value) {
    let results: Value = serde_json::from_str(&lab.read("results/results.json")).unwrap();
    let run = &results["run"];
    assert_eq!((&run["title"], &run["tags"]), (&json!(TITLE), &tags));
    assert_eq!(run["verdicts"], json!({"pass": 1, "expected_fail": 1}));
    assert!(!lab.path("pwned").exists());
}

#[test]
fn the_gitlab_jobs_gate_a_merge_request() {
    let DriverLab { lab, .. } = &DriverLab::new("a\nold: fail", &["box"]);
    let file = example("gitlab-ci.yml");
    assert_eq!(job(lab, &file["publish-driver"]["script"][0], "1", &[("CI_COMMIT_SHA", "aaa")]), 0);
    let variables = [
        ("GITLAB_CI", "true"),
        ("CI_COMMIT_SHA", "bbb"),
        ("CI_PROJECT_PATH", "gpu/driver"),
        ("CI_PIPELINE_URL", "https://git.test/p/7"),
        ("CI_MERGE_REQUEST_IID", "812"),
        ("CI_MERGE_REQUEST_TITLE", TITLE),
        ("CI_MERGE_REQUEST_DIFF_BASE_SHA", "aaa"),
        ("CI_MERGE_REQUEST_SOURCE_BRANCH_NAME", "strides"),
    ];
    assert_eq!(job(lab, &file["conformance"]["script"][0], "2", &variables), 0);
    check(
        lab,
        json!({"commit": "bbb", "branch": "strides", "pipeline": "https://git.test/p/7", "mr": "812"}),
    );
}

#[test]
fn the_github_steps_gate_a_branch() {
    let DriverLab { lab, .. } = &DriverLab::new("a\nold: fail", &["box"]);
    let git = |words: &[&str]| {
        let mut git = std::process::Command::new("git");
        git.current_dir(lab.path("")).args(["-c", "user.name=test", "-c", "user.email=test@test"]);
        let output = git.args(words).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap().trim().to_owned()
    };
    let commit = |title: &str| {
        git(&["commit", "--allow-empty", &format!("--message={title}")]);
        git(&["rev-parse", "HEAD"])
    };
    git(&["init"]);
    let (base, change) = (commit("Begin"), commit(TITLE));
    git(&["update-ref", "refs/remotes/origin/main", &base]);
    let file = example("github-actions.yml");
    let steps = file["jobs"]["conformance"]["steps"].as_vec().unwrap();
    let step =
        |name| &steps.iter().find(|step| step["name"].as_str() == Some(name)).unwrap()["run"];
    assert_eq!(job(lab, step("Publish the driver"), "1", &[("GITHUB_SHA", &base)]), 0);
    let variables = [
        ("GITHUB_ACTIONS", "true"),
        ("GITHUB_SHA", &change),
        ("GITHUB_HEAD_REF", ""),
        ("GITHUB_REF_NAME", "strides"),
        ("GITHUB_SERVER_URL", "https://git.test"),
        ("GITHUB_REPOSITORY", "gpu/driver"),
        ("GITHUB_RUN_ID", "7"),
    ];
    assert_eq!(job(lab, step("Run the CTS"), "2", &variables), 0);
    let pipeline = "https://git.test/gpu/driver/actions/runs/7";
    check(lab, json!({"commit": change, "branch": "strides", "pipeline": pipeline}));
}
