//! Random histories, after each step of which every surface is asked the same question.

use crate::lab::{Farm, Lab, OCLGRIND, POCL, text, wait_until};
use crate::sweeps::hook::Hook;
use crate::web::site;
use serde_json::{Value, json};
use std::collections::{BTreeMap, BTreeSet};

const TESTS: usize = 6;
/// The two installed drivers, and a pushed one that stands for the first.
const PLACES: [&str; 3] = ["grind", "pocl", "mine"];
const ACTIONS: [&str; 7] = ["pass", "pass", "pass", "fail", "crash", "skip", "flake"];

struct Story {
    _agents: [Farm; 2],
    coordinator: Farm,
    lab: Lab,
    hook: Hook,
    random: fastrand::Rng,
    /// What each test does in each place.
    actions: [[&'static str; TESTS]; 3],
    /// Each run's `results.json`, and whether the sweep started it.
    runs: Vec<(Value, bool)>,
}

fn script() -> String {
    let line = |test| {
        let actions = PLACES.map(|place| {
            let when = |action| format!("env PLACE={place} and exists ~/now/{place}{test}{action}");
            let plain = ["fail", "crash", "skip"].map(|a| format!("{a} if {}", when(a))).join("; ");
            format!("{plain}; fail if {} and first 1 ~/now/{place}{test}", when("flake"))
        });
        format!("t{test}: {}\n", actions.join("; "))
    };
    (0..TESTS).map(line).collect::<String>()
        + "zz: touch ~/now/reached; await ~/never if exists ~/now/hold\n"
}

fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

fn is_failure(word: &Value) -> bool {
    ["fail", "crash", "timeout"].contains(&text(word))
}

fn is_known(result: &Value) -> bool {
    result["outcome"] != "not_run" && !list(&result["attempts"]).is_empty()
}

/// The manual's table, written out again.
fn change(was: &Value, now: &Value) -> &'static str {
    match (text(&was["outcome"]), text(&now["outcome"])) {
        (a, b) if a == b => "unchanged",
        _ if was["verdict"] == "flake" || now["verdict"] == "flake" => "other",
        ("pass" | "skip", "fail" | "crash") | ("fail", "crash") => "regression",
        ("fail" | "crash", "pass") => "fix",
        _ => "other",
    }
}

impl Story {
    fn new(seed: u64) -> Self {
        let (lab, hook) = (Lab::with(&script()), Hook::answering(200));
        lab.build_driver();
        let coordinator = lab.coordinator_with("--open-pages");
        let _agents = [
            lab.agent("grind", &format!("{OCLGRIND} --env PLACE=grind --allow-pushed -j 1")),
            lab.agent("pocl", &format!("{POCL} --env PLACE=pocl -j 1")),
        ];
        lab.push_driver("--env PLACE=mine").exits(0);
        let sweep = "sweep add nightly --schedule 0·2·29·2·* --suite cts --retries 1";
        lab.farm(&format!("{sweep} --notify always --webhook {}", hook.url)).exits(0);
        let (random, actions) = (fastrand::Rng::with_seed(seed), [["pass"; _]; _]);
        Self { _agents, coordinator, lab, hook, random, actions, runs: Vec::new() }
    }

    fn page(&self, path: &str) -> Value {
        site::json(site::get(&format!("http://{}/api/v1{path}", self.lab.address()), &[]))
    }

    fn set_the_scene(&mut self) {
        let _ = std::fs::remove_dir_all(self.lab.path("now"));
        for (place, actions) in PLACES.iter().zip(&mut self.actions) {
            for (test, action) in actions.iter_mut().enumerate() {
                if self.random.u8(..3) == 0 {
                    *action = ACTIONS[self.random.usize(..ACTIONS.len())];
                }
                self.lab.write(&format!("now/{place}{test}{action}"), "");
            }
        }
    }

    fn step(&mut self, kind: &str) {
        self.set_the_scene();
        let (lab, id, test) = (&self.lab, self.runs.len() + 1, self.random.usize(..TESTS));
        let submit = |options: &str| lab.farm(&format!("submit --suite cts --retries 1 {options}"));
        match kind {
            "full" => drop(submit("")),
            "partial" => drop(submit(&format!("--test t[{test}{}]", (test + 1) % TESTS))),
            "skips" => {
                lab.write("skips.txt", format!("t{test}\n"));
                submit("--skips skips.txt --device pocl");
            }
            "pushed" => drop(submit("--with-driver mine --device agent=grind")),
            "cancelled" => {
                lab.write("now/hold", "");
                submit("--detach").exits(0);
                wait_until("the last test", || lab.path("now/reached").exists());
                lab.farm("cancel latest").exits(0);
            }
            "night" => drop(lab.farm("sweep run nightly")),
            _ => {
                lab.farm("drain pocl").exits(0);
                lab.farm("sweep run nightly");
                lab.farm("resume pocl").exits(0);
            }
        }
        self.runs.push((self.export(id), kind.ends_with("night")));
        self.check(id);
    }

    fn export(&self, id: usize) -> Value {
        self.lab.farm(&format!("export {id} --out out")).exits(0);
        serde_json::from_str(&self.lab.read("out/results.json")).unwrap()
    }

    /// The last known result and its run, found by going through all earlier runs.
    fn reference(&self, id: usize, result: &Value) -> Option<(usize, &Value)> {
        let (export, is_sweeps) = &self.runs[id - 1];
        let column = list(&export["targets"]).iter().find(|t| t["name"] == result["target"])?;
        let target = column["stands_for"].as_str().unwrap_or(text(&column["target"]));
        (1..id).rev().filter(|_| is_known(result)).find_map(|earlier| {
            let (export, of_sweep) = &self.runs[earlier - 1];
            let counts = export["run"]["state"] == "finished" && (*of_sweep || !is_sweeps);
            let is_it = |was: &&Value| was["test"] == result["test"] && was["target"] == target;
            let was = list(&export["results"]).iter().find(is_it)?;
            (counts && is_known(was)).then_some((earlier, was))
        })
    }

    fn check(&self, id: usize) {
        let (export, is_sweeps) = &self.runs[id - 1];
        let page = self.page(&format!("/runs/{id}?level=tests"));
        let (mut changes, mut changed) = (BTreeMap::<_, u64>::new(), BTreeSet::new());
        let (mut new_failures, mut doubtful) = (0, 0);
        for result in list(&export["results"]) {
            let found = self.reference(id, result);
            let change = found.map_or("no_reference", |(_, was)| change(was, result));
            let reference = json!(found.map(|(run, was)| {
                json!({ "run": run, "target": was["target"], "outcome": was["outcome"] })
            }));
            let (test, target) = (text(&result["test"]), text(&result["target"]));
            let row = list(&page["rows"]).iter().find(|row| row["test"] == test).unwrap();
            let column = list(&page["targets"]).iter().position(|t| t["name"] == target).unwrap();
            let own = self.page(&format!("/runs/{id}/result?test={test}&target={target}"));
            for told in [result, &row["cells"][column], &own["result"]] {
                let told = (text(&told["change"]), &told["reference"]);
                assert_eq!(told, (change, &reference), "run {id}: {test} on {target}");
            }
            *changes.entry(change).or_default() += 1;
            let has_history = list(&export["results"])
                .iter()
                .any(|other| other["target"] == target && !other["reference"].is_null());
            if !["unchanged", "no_reference"].contains(&change)
                || (has_history && found.is_none() && is_known(result))
            {
                changed.insert(test);
            }
            if is_failure(&result["verdict"]) {
                let failed = found.is_some_and(|(_, was)| is_failure(&was["verdict"]));
                let is_old = failed && change != "regression";
                assert_eq!(result["past"]["new"], !is_old, "run {id}: {result}");
                assert_eq!(result["past"]["previous_run"], reference["run"]);
                new_failures += u64::from(change == "regression");
                doubtful += u64::from(change != "regression" && !is_old);
            }
        }
        let count = |change| changes.get(change).copied().unwrap_or(0);
        let counts = ["regression", "fix", "other"].map(count);
        let sum = |values: &[Value], pointer: &str| -> u64 {
            values.iter().map(|value| value.pointer(pointer).unwrap().as_u64().unwrap()).sum()
        };
        assert_eq!(
            ["regression", "fix", "other"].map(|c| export["changes"][c].as_u64()),
            counts.map(Some)
        );
        assert_eq!(page["changes"], export["changes"]);
        assert_eq!(sum(list(&page["totals"]), "/new_failures"), new_failures);
        let failures =
            list(&export["results"]).iter().filter(|r| is_failure(&r["verdict"])).count();
        assert_eq!(self.lab.read("out/junit.xml").matches("<failure").count(), failures);

        if counts.iter().sum::<u64>() + count("unchanged") > 0 {
            let terminal = self.lab.farm(&format!("matrix {id} --changed")).exits(0).stdout;
            let rows = terminal.lines().filter(|line| line.starts_with("api@"));
            let rows: BTreeSet<_> = rows.filter_map(|line| line.split(' ').next()).collect();
            let filtered = self.page(&format!("/runs/{id}?changed=true&level=tests"));
            let filtered = list(&filtered["rows"]).iter().map(|row| text(&row["test"])).collect();
            assert_eq!(rows, filtered, "{terminal}");
            assert!(rows.is_superset(&changed), "{changed:?}\n{terminal}");
            for test in rows.difference(&changed) {
                let is_new = |r: &Value| r["test"] == *test && r["reference"].is_null();
                assert!(list(&export["results"]).iter().any(is_new), "{test}\n{terminal}");
            }
            let sentence = terminal.lines().find(|line| line.starts_with("Compared with")).unwrap();
            for (count, what) in counts.iter().zip(["regression", "fix", "other change"]) {
                assert_eq!(
                    sentence.contains(&format!(" {count} {what}")),
                    *count > 0,
                    "{sentence}"
                );
            }
            assert!(self.lab.read("out/summary.md").contains(sentence));
            assert!(self.lab.read("out/index.html").contains(&sentence.replace('\'', "&#39;")));
            let compared = &self.page(&format!("/compare?after={id}"))["counts"];
            assert_eq!(
                ["regressions", "fixes", "other_changes"].map(|c| compared[c].as_u64()),
                counts.map(Some)
            );
        }
        if *is_sweeps {
            let shown = self.lab.farm("sweep show nightly --json").exits(0).stdout;
            let shown: Value = serde_json::from_str(&shown).unwrap();
            let posted = self.hook.post(|post| post.body["firing"]["run"] == id).body;
            for told in [&shown["firings"][0]["comparison"], &posted["firing"]["comparison"]] {
                let told = ["regressions", "fixes", "new_failures"].map(|key| told[key].as_u64());
                assert_eq!(told, [counts[0], counts[1], doubtful].map(Some), "run {id}");
            }
        }
        let board = &self.page("/home")["boards"][0];
        if *is_sweeps || board["sweep"].is_null() {
            let targets =
                list(&board["vendors"]).iter().flat_map(|vendor| list(&vendor["targets"]));
            let targets: Vec<_> = targets.cloned().collect();
            let told = ["/failures/new", "/failures/unknown"].map(|age| sum(&targets, age));
            assert_eq!((&board["run"]["id"], told), (&json!(id), [new_failures, doubtful]));
        }
    }
}

fn tell(seed: u64) {
    let mut story = Story::new(seed);
    let mut kinds =
        ["full", "partial", "partial", "skips", "pushed", "pushed", "cancelled"].to_vec();
    kinds.extend(["night", "night", "night", "missed night", "full"]);
    story.random.shuffle(&mut kinds);
    kinds.iter().for_each(|kind| story.step(kind));
    let changes = story.runs.iter().flat_map(|(export, _)| list(&export["results"]));
    let changes: BTreeSet<_> = changes.map(|result| text(&result["change"])).collect();
    assert_eq!(changes.len(), 5, "this history is too dull: {changes:?}");

    // Later runs and a restart change no answer.
    drop(story.coordinator);
    story.coordinator = story.lab.coordinator_with("--open-pages");
    for (id, (export, _)) in (1..).zip(&story.runs) {
        assert_eq!(story.export(id)["results"], export["results"], "run {id}");
    }
}

#[test]
fn every_surface_gives_one_answer() {
    tell(1);
}

#[test]
fn every_surface_gives_one_answer_in_another_history() {
    tell(2);
}
