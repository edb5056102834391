//! The pages that follow single tests: capabilities, history, and two runs' differences.

use crate::lab::{Lab, POCL, text};
use crate::web::site::{Site, each};
use serde_json::{Value, json};

#[test]
fn a_claim_goes_by_each_tests_last_result() {
    let lab = Lab::with(&crate::lab::many(8, "pass"));
    lab.binary("cl_khr_fp64", "loads: fail if exists ~/broken\n");
    let site = Site::new(lab);
    let submit = |options| site.lab.farm(&format!("submit --suite cts --retries 0 {options}"));
    submit("").exits(0);
    let claim = || {
        let page = site.json("/lab/capabilities");
        let mut claims = page["targets"][0]["claims"].as_array().unwrap().iter();
        let claim = claims.find(|claim| claim["name"] == "cl_khr_fp64").unwrap();
        (text(&claim["status"]).to_owned(), claim["run"].clone())
    };
    assert_eq!(claim(), ("confirmed".into(), json!(1)));
    site.lab.write("broken", "");
    submit("--test loads").exits(1);
    assert_eq!(claim(), ("contradicted".into(), json!(2)));
    submit("--test api").exits(0);
    assert_eq!(claim(), ("contradicted".into(), json!(2)));
    std::fs::remove_file(site.lab.path("broken")).unwrap();
    submit("--test loads").exits(0);
    assert_eq!(claim(), ("confirmed".into(), json!(4)));
}

#[test]
fn an_upgrade_of_one_twin_is_marked_once() {
    let lab = Lab::with("fine\n");
    let _coordinator = lab.coordinator_with("--open-pages");
    let _old = lab.agent("old", POCL);
    let _new = lab.agent("new", &format!("{POCL} --env UPGRADED=1"));
    for agent in ["old", "new", "old", "new", "old"] {
        lab.farm(&format!("submit --suite cts --device agent={agent}")).exits(0);
    }
    let url = format!("http://{}/api/v1/history?test=api@fine", lab.address());
    let page = crate::web::site::json(crate::web::site::get(&url, &[]));
    let results = page["targets"][0]["results"].as_array().unwrap().iter();
    let marked: Vec<_> =
        results.filter(|r| !r["driver_change"].is_null()).map(|r| &r["run"]).collect();
    assert_eq!(marked, [2]);
    let terminal = lab.farm("history api@fine").exits(0).stdout;
    let marked: Vec<_> = terminal.lines().filter(|line| line.contains("(changed)")).collect();
    assert!(marked.len() == 1 && marked[0].starts_with('2'), "{terminal}");
}

#[test]
fn a_comparison_shows_the_weakened_mark_and_the_suite() {
    let lab = Lab::new();
    lab.binary("relationals", "sum: fail if exists ~/broken\n");
    lab.write("full.csv", "Row,relationals/test_relationals\n");
    lab.write("weak.csv", "Row,relationals/test_relationals --wimpy\n");
    let _coordinator = lab.coordinator_with("--open-pages");
    let _agent = lab.agent("box", &format!("{POCL} --suite again:cts=cts"));
    let submit =
        |list| lab.farm(&format!("submit --suite cts --suite again --retries 0 --list {list}"));
    submit("weak.csv").exits(0);
    lab.write("broken", "");
    let full: Value = submit("full.csv").exits(1).results().into();
    assert_eq!(each(&full, "change"), "no_reference no_reference");
    let url = format!("http://{}/compare?before=1&after=2", lab.address());
    let page = crate::web::site::get(&url, &[]).into_body().replace("<wbr>", "");
    for suite in ["again", "cts"] {
        let marked = regex::Regex::new(&format!("{suite}: Row@sum</a> <span[^>]*>weakened"));
        assert!(marked.unwrap().is_match(&page), "{page}");
        lab.farm("diff 1 2").says(&format!("{suite}: Row@sum [weakened]"));
    }
}
