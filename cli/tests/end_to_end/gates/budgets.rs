//! A run with little time picks its tests, and says how many it has left out.

use crate::lab::{Done, Lab, POCL, many, text};
use std::collections::BTreeSet;

fn tests(done: &Done) -> BTreeSet<String> {
    done.results().iter().map(|result| text(&result["test"]).into()).collect()
}

#[test]
fn a_budget_takes_each_group_what_has_changed_and_what_is_new_and_the_rest_in_turn() {
    let script = format!("{}zbreaks: sleep 250; fail if exists ~/broken\n", many(24, "sleep 200"));
    let lab = Lab::with(&script);
    lab.binary("events", "only: sleep 400");
    let _coordinator = lab.coordinator();
    let _agent = lab.agent("box", &format!("{POCL} --jobs 1"));
    lab.farm("submit --suite cts").exits(0);
    lab.write("broken", "");
    lab.farm("submit --suite cts --retries 0").exits(1);
    std::fs::remove_file(lab.path("broken")).unwrap();
    lab.binary("api", &format!("{script}znew: sleep 250"));

    let (mut seen, submit) =
        (BTreeSet::new(), || lab.farm("submit --suite cts --budget 4s").exits(0));
    let first = submit().says("The time budget left out");
    for wanted in ["events@only", "api@zbreaks", "api@znew"] {
        assert!(tests(&first).contains(wanted), "{:?}", tests(&first));
    }
    let left_out = first.exported()["run"]["left_out"].as_u64().unwrap();
    assert!(left_out > 0 && left_out as usize + tests(&first).len() == 27);
    for name in ["summary.md", "index.html"] {
        assert!(first.file(name).contains(&format!("left out {left_out} of 27 tests")), "{name}");
    }
    assert!(!lab.farm("diff 2 3").stdout.contains("Vanished"));
    seen.extend(tests(&first));
    for _ in 0..12 {
        if seen.len() < 27 {
            seen.extend(tests(&submit()));
        }
    }
    assert_eq!(seen.len(), 27);

    lab.farm("submit --suite cts --budget 4s --dry-run")
        .exits(0)
        .says("The time budget leaves out");
    lab.farm("submit --suite cts --budget 100ms")
        .exits(64)
        .says("one test of each group takes about");
    let whole = lab.farm("submit --suite cts --budget 1h").exits(0).exported();
    assert_eq!(whole["run"]["left_out"], 0);
    lab.write("list.csv", "API,api/test_api\n");
    lab.farm("submit --suite cts --budget 1h --conformance --list list.csv").exits(64);
}

#[test]
fn tests_that_take_longer_than_was_thought_leave_out_more_and_none_is_stopped() {
    let lab = Lab::with(&many(8, "sleep 1500"));
    let done = lab.run("--jobs 1 --budget 4s").exits(0);
    let run = &done.exported()["run"];
    let (ran, left_out) = (tests(&done).len() as u64, run["left_out"].as_u64().unwrap());
    assert!(left_out > 0 && ran + left_out == 8 && run["verdicts"]["pass"] == ran, "{run}");
}
