//! The manual's steps for upgrading a lab, taken on the labs that released versions left.

use super::state::{assert_shows_the_same, coordinator, unpack};
use crate::lab::{Lab, POCL};
use serde_json::Value;
use std::path::Path;
use test_postgres::Postgres;

const MANUAL: &str = include_str!("../../../../docs/deploy.md");

/// The lines of the blocks of commands under a heading.
fn steps(heading: &str) -> Vec<&'static str> {
    let section = MANUAL.split_once(heading).unwrap().1.split("\n#").next().unwrap();
    section.split("```").skip(1).step_by(2).flat_map(|block| block.lines().skip(1)).collect()
}

/// A line without `sudo` and its comment, for a lab that is not in `/var/lib`.
fn command(line: &str) -> String {
    let words = line.split('#').next().unwrap().replace("/var/lib/", "");
    words.trim().trim_start_matches("sudo ").into()
}

fn version_of_the_agent(lab: &Lab) -> String {
    let listing: Value = lab.farm("devices --json").exits(0).stdout.parse().unwrap();
    listing["agents"][0]["farm_version"].as_str().unwrap().into()
}

fn upgrade(version: &Path, postgres: Option<&Postgres>) {
    let lab = unpack(version, postgres);
    let database = postgres.map(|server| format!("--database {}", server.url()));
    let (mut upgraded, mut versions) = (Vec::new(), Vec::new());
    for step in steps("## Upgrading\n").into_iter().map(command) {
        match step.split_once(' ').unwrap() {
            // The package's restart of a service.
            ("apt", _) if upgraded.is_empty() => upgraded.push(coordinator(&lab, postgres)),
            ("apt", _) => upgraded.push(lab.agent("box1", POCL)),
            ("farm", "devices") => {
                versions.push(version_of_the_agent(&lab));
                lab.farm("devices").exits(0).says(&format!("farm {};", versions.last().unwrap()));
            }
            ("farm", backup) if backup.starts_with("backup") => {
                lab.farm(&format!("{backup} {}", database.as_deref().unwrap_or_default())).exits(0);
            }
            _ => panic!("this test does not know the step {step:?}"),
        }
    }
    let released = format!("0.{}.0", version.file_name().unwrap().display());
    assert_eq!(versions, [&released, env!("CARGO_PKG_VERSION")]);
    assert_shows_the_same(&lab);
    lab.farm("watch 3").exits(0).verdicts("late=pass");
    drop(upgraded);

    // The backup still has the schema that the old version can open, and is whole on either database.
    let other = Postgres::start();
    lab.tool("mv farm/coordinator upgraded");
    lab.farm(&format!("restore before-upgrade --database {}", other.url())).exits(0);
    let released = Postgres::start();
    unpack(version, Some(&released));
    let schema = "SELECT version, checksum FROM _sqlx_migrations ORDER BY 1";
    assert_eq!(other.sql(schema), released.sql(schema));
    let _coordinator = coordinator(&lab, Some(&other));
    assert_shows_the_same(&lab);
}

#[test]
fn the_manuals_steps_upgrade_a_lab_on_sqlite() {
    super::versions().iter().for_each(|version| upgrade(version, None));
}

#[test]
fn the_manuals_steps_upgrade_a_lab_on_postgres() {
    super::versions().iter().for_each(|version| upgrade(version, Some(&Postgres::start())));
}
