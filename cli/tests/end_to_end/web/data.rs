//! The pages' JSON, held against what the commands say of the same runs.

use super::site::{Site, each};
use crate::lab::{Lab, many, noise, text, wait_until};
use serde_json::{Value, json};

#[test]
fn the_pages_agree_with_the_commands() {
    let site = Site::with_two_runs();
    let exported = site.lab.farm("watch 2").exits(1).exported();
    let matrix = site.json("/runs/2?level=tests");
    assert_eq!(matrix["run"], exported["run"]);
    let mut shown = Vec::new();
    for row in matrix["rows"].as_array().unwrap() {
        let cells =
            row["cells"].as_array().unwrap().iter().zip(matrix["targets"].as_array().unwrap());
        let cells = cells.filter(|(cell, _)| !cell.is_null());
        shown.extend(cells.map(|(cell, target)| {
            json!([row["test"], target["name"], cell["outcome"], cell["verdict"]])
        }));
    }
    let results = exported["results"].as_array().unwrap().iter();
    let told: Vec<_> =
        results.map(|r| json!([r["test"], r["target"], r["outcome"], r["verdict"]])).collect();
    assert_eq!(shown, told);
    let totals = &site.json("/runs/2")["totals"];
    assert_eq!(
        totals[1],
        json!({ "verdicts": exported["targets"][1]["verdicts"], "new_failures": 2 })
    );

    for (before, after) in [(1, 2), (2, 1)] {
        let diff = site.lab.farm(&format!("diff {before} {after} --json")).exits(0).stdout;
        let diff: Value = serde_json::from_str(&diff).unwrap();
        let page = site.json(&format!("/compare?before={before}&after={after}"));
        for (name, list) in page["lists"].as_object().unwrap() {
            let sorted = |list: &Value| {
                let entries = list.as_array().unwrap().iter();
                let mut entries: Vec<_> =
                    entries.map(|e| format!("{} {}", e["test"], e["target"])).collect();
                entries.sort();
                entries
            };
            assert_eq!(sorted(list), sorted(&diff[name]), "{name}");
        }
        assert_eq!([&page["compared"], &page["not_compared"]], [&diff["compared"], &json!(2)]);
    }
    assert_eq!(each(&site.json("/compare")["lists"]["regressions"], "test"), "api@breaks events");

    let beta = &site.json("/home")["boards"][0]["vendors"][0];
    assert_eq!(beta["targets"][0]["failures"], json!({ "new": 2, "unknown": 1, "old": 1 }));
    let devices = &site.json("/runs/2/timeline?target=beta")["devices"];
    let attempts = exported["results"].as_array().unwrap().iter();
    let results = attempts.filter(|r| text(&r["target"]).starts_with("beta"));
    let attempts = results.flat_map(|r| r["attempts"].as_array().unwrap());
    let attempts = std::collections::BTreeSet::from_iter(attempts.map(|a| text(&a["id"]))).len();
    assert_eq!(
        (each(devices, "id"), &devices[0]["attempts"]),
        ("beta/beta/0".into(), &json!(attempts))
    );

    for (path, status, message) in [
        ("/runs/9", 404, "there is no run 9"),
        ("/runs/x", 400, "give a number or latest"),
        ("/runs/2?target=gamma", 404, "it has alpha/"),
        ("/runs/2?failing=perhaps", 400, "`true` or `false`"),
        ("/runs/2/result?test=api@none&target=beta", 404, "no result of api@none"),
        ("/runs/2/result?test=a%00&target=beta", 400, "NUL"),
        ("/history", 400, "missing field `test`"),
        ("/compare?after=1", 404, "no finished run before 1"),
    ] {
        let answer = site.get(&format!("/api/v1{path}"));
        assert!(answer.status() == status && answer.body().contains(message), "{path}: {answer:?}");
    }
}

#[test]
fn rows_that_look_alike_keep_their_own_past() {
    let site = Site::new(Lab::with("_\na: fail\nb: fail if exists ~/later\nc: fail\nd\n"));
    site.lab.farm("submit --suite cts --retries 0 --test @[ab]").exits(1);
    site.lab.write("later", "");
    site.lab.farm("submit --suite cts --retries 0").exits(1);
    let matrix = site.json("/runs/2?new=true");
    assert_eq!(each(&matrix["rows"], "test"), "api@b");
    assert_eq!(site.json("/runs/2")["totals"][0]["new_failures"], 1);
    let compared = site.json("/compare?target=beta");
    assert_eq!(compared["compared"], 2);
    assert_eq!(each(&compared["lists"]["new_tests"], "test"), "api@c api@_ api@d");
}

#[test]
fn what_did_not_run_is_not_good_news() {
    let site = Site::new(Lab::with("waits: await ~/never\n"));
    site.lab.farm("submit --suite cts --detach").exits(0);
    site.lab.farm("cancel 1").exits(0);
    let board = &site.json("/home")["boards"][0];
    assert_eq!(board["headline"], "No new failure, but not everything ran");
    assert_eq!(board["vendors"][0]["not_run_reason"], "the run was cancelled");
    assert!(!site.get("/").body().contains("No unexpected failure"));
}

#[test]
fn a_long_log_is_cut_on_its_page_and_whole_as_text() {
    let site =
        Site::new(Lab::with(&format!("loud: say first words; {}; fail last words\n", noise())));
    site.lab.farm("submit --suite cts --retries 0 --device driver=beta").exits(1);
    let cell = site.json("/runs/1/result?test=api@loud&target=beta");
    let excerpt = text(&cell["log"]);
    assert!(
        ["first words", "left out here", "last words"].iter().all(|part| excerpt.contains(part))
    );
    let path = format!("/runs/1/logs/{}", text(&cell["attempt"]));
    assert_eq!(*site.get(&path).body(), site.lab.farm("log 1 api@loud --raw").exits(0).stdout);
}

#[test]
fn a_large_run_is_paged_and_reads_the_same_after_a_restart() {
    let lab = Lab::with(&(many(10_000, "pass") + "the_one: fail it if env BETA\n"));
    lab.write("skips.txt", "@t[0-9]\n");
    let mut site = Site::new(lab);
    site.lab.farm("submit --suite cts --skips skips.txt --retries 0 --detach").exits(0);
    // Requests in a tight loop would take the processor from the run that they wait for.
    site.coordinator.says("run 1 has ended");
    let read = |site: &Site| {
        let mut page = site.json("/runs/1?page=21");
        page["read_at"].take();
        assert!(!site.coordinator.stderr().contains("sheet"), "{}", site.coordinator.stderr());
        page
    };
    let last = read(&site);
    assert_eq!((each(&last["rows"], "test"), &last["pages"]), ("api@the_one".into(), &json!(21)));
    assert_eq!(last["totals"][1]["verdicts"], json!({ "skip": 10_000, "fail": 1 }));
    drop(site.coordinator);
    site.coordinator = site.lab.coordinator();
    assert_eq!(read(&site), last);
}

#[test]
fn home_shows_the_sweep_and_not_a_later_run() {
    let site = Site::new(Lab::with("breaks: fail wrong sum if exists ~/later\n"));
    let board = || site.json("/home")["boards"][0].take();
    let fire = |run: i64| {
        site.lab.farm("sweep run nightly");
        wait_until("the sweep's board", || {
            board()["run"]["id"] == run && board()["sweep"] == "nightly"
        });
    };
    site.lab.farm("sweep add nightly --schedule 0·2·29·2·* --suite cts --retries 0").exits(0);
    fire(1);
    site.lab.write("later", "");
    site.lab.farm("submit --suite cts --retries 0").exits(1);
    assert_eq!(board()["headline"], "No unexpected failure");
    site.lab.farm("drain beta").exits(0);
    fire(3);
    assert_eq!(
        [&board()["headline"], &board()["previous_run"]],
        [&json!("1 new failure on alpha"), &json!(1)]
    );
    assert!(text(&board()["missing_targets"][0]).starts_with("beta/"));
    assert!(site.get("/").body().contains("missing now: beta/"));
}

#[test]
fn the_lab_page_says_how_busy_each_device_was_and_how_long_runs_waited() {
    let site = Site::new(Lab::with("gate: pid ~/gate; await ~/go\nquick"));
    let started = std::time::Instant::now();
    let busy = |device: usize, period| {
        site.json("/lab")["devices"][device]["busy"][period]["seconds"].as_f64().unwrap()
    };
    let waits = || site.json("/lab")["waits"][0].take();
    let longest = || waits()["longest_seconds"].as_f64().unwrap();
    site.lab.farm("submit --suite cts --test gate --device alpha --detach").exits(0);
    site.lab.pid("gate");
    site.lab.farm("submit --suite cts --test quick --device alpha --detach").exits(0);
    wait_until("two seconds of waiting", || longest() > 2.0 && waits()["longest_run"] == 2);
    assert_eq!([&waits()["runs"], &waits()["waiting"]], [2, 1]);
    site.lab.write("go", "");
    site.lab.farm("watch 1").exits(0);
    site.lab.farm("watch 2").exits(0);

    let at_most = started.elapsed().as_secs_f64();
    assert_eq!([&waits()["waiting"], &waits()["longest_run"]], [0, 2]);
    assert!((2.0..at_most).contains(&longest()), "{}", waits());
    assert!((1.0..at_most + 1.0).contains(&busy(0, "day")), "{}", busy(0, "day"));
    assert_eq!([busy(0, "week"), busy(1, "week")], [busy(0, "day"), 0.0]);
    let page = site.get("/lab").into_body();
    assert!(page.contains("Busy for 0 % of the last day") && page.contains(">run 2</a>"), "{page}");
}
