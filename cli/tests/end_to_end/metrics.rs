//! `/metrics`, read by Prometheus's own parser.

use crate::lab::{Lab, POCL, wait_for};
use crate::sweeps::NEVER;
use std::collections::HashMap;
use std::process::Command;

fn get(lab: &Lab, token: Option<&str>) -> (u16, String) {
    let request = ureq::get(format!("http://{}/metrics", lab.address()));
    let mut request = request.config().http_status_as_error(false).proxy(None).build();
    if let Some(token) = token {
        request = request.header("Authorization", format!("Bearer {token}"));
    }
    let mut answer = request.call().unwrap();
    (answer.status().as_u16(), answer.body_mut().read_to_string().unwrap())
}

/// Each series' value, with `T` for the one target's name.
fn scrape(lab: &Lab, token: &str) -> HashMap<String, u64> {
    let (status, text) = get(lab, Some(token));
    assert_eq!(status, 200, "{text}");
    lab.write("metrics.txt", &text);
    let scraped = std::fs::File::open(lab.path("metrics.txt")).unwrap();
    let checked = Command::new("promtool").args(["check", "metrics"]).stdin(scraped).output();
    let checked = checked.expect("promtool is in Debian's package prometheus");
    assert!(checked.status.success(), "{checked:?}\n{text}");
    let text = regex::Regex::new("pocl/[^\"]+").unwrap().replace_all(&text, "T").replace('"', "");
    let samples =
        text.lines().filter(|line| !line.starts_with('#')).filter_map(|line| line.rsplit_once(' '));
    samples.map(|(series, value)| (series.into(), value.parse().unwrap())).collect()
}

#[track_caller]
fn check(series: &HashMap<String, u64>, expected: &[(&str, u64)]) {
    for (name, value) in expected {
        assert_eq!(series.get(&format!("farm_{name}")), Some(value), "{name} in {series:#?}");
    }
}

#[test]
fn metrics_follow_the_queue_the_devices_and_the_sweeps() {
    let lab = Lab::with("a: await ~/go; fail if exists ~/broken");
    let _coordinator = lab.coordinator();
    let viewer = lab.create_token("viewer").token;
    check(&scrape(&lab, &viewer), &[("open_runs", 0), ("attempts_total", 0)]);

    let agent = lab.agent("box", POCL);
    lab.farm(&format!("sweep add nightly {NEVER} --suite cts --retries 0")).exits(0);
    let first = lab.start("sweep run nightly");
    let busy = [
        ("open_runs", 1),
        ("queued_tests{target=T}", 1),
        ("agents{state=online}", 1),
        ("devices{target=T,state=in_service}", 1),
        ("sweep_running{sweep=nightly}", 1),
    ];
    let runs_one = |series: &HashMap<_, _>| series["farm_running_tests{target=T}"] == 1;
    check(&wait_for("the test to show", || Some(scrape(&lab, &viewer)).filter(runs_one)), &busy);

    lab.write("go", "");
    first.end().exits(0);
    lab.write("broken", "");
    lab.farm("sweep run nightly").exits(1);
    lab.farm("drain box").exits(0);
    let series = scrape(&lab, &viewer);
    let after = [
        ("attempts_total", 2),
        ("queued_tests{target=T}", 0),
        ("running_tests{target=T}", 0),
        ("devices{target=T,state=in_service}", 0),
        ("devices{target=T,state=out_of_service}", 1),
        ("sweep_regressions{sweep=nightly,target=T}", 1),
        ("sweep_trouble{sweep=nightly}", 1),
    ];
    check(&series, &after);
    assert!(series.contains_key("farm_sweep_age_seconds{sweep=nightly}"));

    drop(agent);
    let offline = |series: &HashMap<_, _>| series["farm_agents{state=offline}"] == 1;
    let series = wait_for("the agent to go", || Some(scrape(&lab, &viewer)).filter(offline));
    check(&series, &[("devices{target=T,state=offline}", 1)]);
}

#[test]
fn metrics_need_a_viewer_unless_the_pages_are_open() {
    let lab = Lab::new();
    let coordinator = lab.coordinator();
    for (role, status) in
        [("viewer", 200), ("submitter", 200), ("pusher", 200), ("admin", 200), ("agent", 403)]
    {
        let token = lab.create_token(role).token;
        assert_eq!(get(&lab, Some(&token)).0, status, "{role}");
        lab.farm(&format!("token revoke my-{role}")).exits(0);
        assert_eq!(get(&lab, Some(&token)).0, 401, "{role}");
    }
    assert_eq!(get(&lab, None).0, 401);
    drop(coordinator);
    let _coordinator = lab.coordinator_with("--open-pages");
    assert_eq!(get(&lab, None).0, 200);
}
