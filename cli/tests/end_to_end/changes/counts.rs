//! Each failure counts once, and is seen at once.

use crate::lab::{Lab, OCLGRIND, text, wait_until};
use crate::web::site::{Site, each};
use serde_json::{Value, json};

#[test]
fn a_row_that_runs_whole_counts_as_its_tests() {
    let site = Site::new(Lab::with("@start: unlisted\nfine\nwrong: fail\nother\n"));
    let done =
        site.lab.farm("submit --suite cts --retries 0 --device driver=beta --out out").exits(1);
    done.says("Run 1 failed: 1 unexpected failure.").says("2 pass, 1 FAIL");
    let exported: Value = site.lab.read("out/results.json").parse().unwrap();
    let verdicts = json!({ "pass": 2, "fail": 1 });
    assert_eq!(each(&exported["results"], "test"), "api@fine api@other api@wrong");
    assert_eq!(exported["run"]["verdicts"], verdicts);
    assert_eq!(site.json("/runs")["runs"][0]["verdicts"], verdicts);
    let page = site.json("/runs/1");
    assert_eq!(
        (&page["totals"][0]["verdicts"], &page["filters"]["failing"]),
        (&verdicts, &json!(1))
    );
    let junit = site.lab.read("out/junit.xml");
    assert_eq!((junit.matches("<testcase").count(), junit.matches("<failure").count()), (3, 1));
    let folder = text(&exported["targets"][0]["folder"]);
    assert_eq!(site.lab.read(&format!("out/{folder}/failures.csv")), "api,Fail\napi@wrong,Fail\n");
}

#[test]
fn a_test_with_subtests_keeps_its_figures_and_counts_as_them() {
    let lab = Lab::new();
    let done = lab.farm(&format!("run {OCLGRIND} --test ^math@float_exponential$ --retries 0"));
    let (results, test) = (done.results(), done.result("math@float_exponential"));
    assert_eq!(test["counted"], false);
    assert!(each(&test["measurements"], "name").contains("worst_ulp"));
    let total = |run: &Value| -> u64 {
        run["verdicts"].as_object().unwrap().values().filter_map(Value::as_u64).sum()
    };
    let listed: Value = lab.farm("runs --json").exits(0).stdout.parse().unwrap();
    assert_eq!([&done.exported()["run"], &listed[0]].map(total), [results.len() as u64 - 1; 2]);
}

#[test]
fn a_first_failure_shows_at_once_as_unconfirmed() {
    let lab = Lab::with("wrong: say about to add; fail wrong sum if first 2 ~/count\n");
    lab.binary("slow", "waits: await ~/go\n");
    let _coordinator = lab.coordinator_with("--open-pages");
    let _agent = lab.agent("box", &format!("{OCLGRIND} -j 2"));
    lab.farm("submit --suite cts --detach").exits(0);
    let page = |path: &str| {
        let url = format!("http://{}/api/v1/runs/1{path}", lab.address());
        crate::web::site::json(crate::web::site::get(&url, &[]))
    };
    wait_until("the failure", || page("")["filters"]["failing"] == 1);
    let matrix = page("?failing=true");
    assert_eq!(matrix["progress"][0]["failed"], 1);
    assert_eq!(matrix["rows"][0]["cells"][0]["unconfirmed"], true);
    let result = page("/result?test=api@wrong&target=oclgrind");
    assert!(
        result["result"]["unconfirmed"] == true && text(&result["log"]).contains("about to add")
    );
    lab.farm("matrix 1").says("api@wrong FAIL?").says("not yet confirmed");
    lab.farm("log 1 api@wrong").exits(0).says("about to add").says("not yet confirmed");
    lab.farm("baseline 1 --expectations expected").exits(0);
    assert_eq!(lab.read("expected/oclgrind/simulator/fails.txt"), "");

    lab.write("go", "");
    let done = lab.farm("watch 1").exits(0).verdicts("wrong=flake slow@waits=pass");
    assert_eq!(done.result("api@wrong")["unconfirmed"], false);
}
