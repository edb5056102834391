//! The whole suite on Debian's drivers fails only where `docs/builtin.md` lists a fault of theirs.
//! A newer driver may have mended a fault, so a listed test may pass.

use crate::driver::Driver;
use farm_kernels::catalogue;
use farm_model::Outcome;

const DOCS: &str = include_str!("../../../docs/builtin.md");

/// The rows of the table of faults, as their first two cells: tests and drivers.
fn documented() -> impl Iterator<Item = (Vec<&'static str>, &'static str)> {
    let table = DOCS.split("\n## ").find(|section| section.starts_with("Driver faults")).unwrap();
    table.lines().filter(|line| line.starts_with("| `")).map(|line| {
        let cells: Vec<_> = line.split('|').collect();
        (cells[1].split('`').skip(1).step_by(2).collect(), cells[2])
    })
}

fn check(driver: Driver, name: &str) {
    let excused: Vec<_> = documented()
        .filter(|(_, drivers)| drivers.contains(name))
        .flat_map(|(tests, _)| tests)
        .collect();
    // Some of those crash, and would take the rest with them.
    let tests: Vec<_> = catalogue()
        .iter()
        .map(|test| test.full_name())
        .filter(|test| !excused.contains(&&**test))
        .collect();
    let found = driver.run(&tests.iter().map(String::as_str).collect::<Vec<_>>());
    let sound = |test: &&String| {
        found
            .get(*test)
            .is_some_and(|r| [Outcome::Pass, Outcome::Warn, Outcome::Skip].contains(&r.outcome))
    };
    let wrong: Vec<_> = tests
        .iter()
        .filter(|test| !sound(test))
        .map(|test| (test, found.get(test)))
        .take(10)
        .collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
    let passes = found.values().filter(|reading| reading.outcome == Outcome::Pass).count();
    assert!(passes >= 200, "only {passes} tests passed; the others skipped");
}

#[test]
fn pocl() {
    check(Driver::pocl(), "PoCL 3");
}

#[test]
fn rusticl() {
    check(Driver::rusticl(), "Rusticl");
}

#[test]
fn oclgrind() {
    check(Driver::oclgrind(), "Oclgrind");
}

#[test]
fn the_table_names_tests_that_exist() {
    let known: Vec<_> = catalogue().iter().map(|test| test.full_name()).collect();
    for test in documented().flat_map(|(tests, _)| tests) {
        assert!(known.iter().any(|name| name == test), "{test}");
    }
}
