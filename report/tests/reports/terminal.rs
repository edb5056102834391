//! What a terminal shows.

use crate::sample::*;
use farm_model::*;
use farm_report::{DiffReport, Style, View, matrix};
use farm_results::*;
use insta::assert_snapshot;
use proptest::prelude::*;

#[track_caller]
fn fitting(text: String) -> String {
    assert!(text.lines().all(|line| line.chars().count() <= PLAIN.width), "{text}");
    text
}

#[test]
fn a_small_run_shows_tests_and_a_large_one_groups() {
    assert_snapshot!("small", fitting(matrix(&mixed(0), &View::default(), PLAIN)));
    assert_snapshot!("large", fitting(matrix(&mixed(40), &View::default(), PLAIN)));
}

#[test]
fn many_targets_go_by_number() {
    for count in [6, 50] {
        let targets: Vec<_> = (0..count).map(|n| format!("nvidia/geforce-rtx-{n}")).collect();
        let outcome = |n| if n % 7 == 3 { Outcome::Crash } else { Outcome::Pass };
        let results =
            (0..count * 2).map(|n| result(&format!("API@t{}", n / count), n % count, outcome(n)));
        let text = matrix(&run(&targets, results.collect()), &View::default(), PLAIN);
        assert_snapshot!(format!("targets_{count}"), fitting(text));
    }
}

#[test]
fn a_summary_is_bounded_and_keeps_the_failing_group() {
    let outcome = |n| if n == 999 { Outcome::Fail } else { Outcome::Pass };
    let results = (0..1000).map(|n| result(&format!("G{n}@t"), 0, outcome(n)));
    let text = matrix(&run(&["a/b"], results.collect()), &View::default(), PLAIN);
    assert!(
        text.lines().count() < 60
            && text.contains("\nG999 ")
            && text.contains("(961 other groups)"),
        "{text}"
    );
}

#[test]
fn a_group_of_passes_and_skips_does_not_read_as_failures() {
    let outcome = |n| if n < 30 { Outcome::Pass } else { Outcome::Skip };
    let results = (0..50).map(|n| result(&format!("G@t{n}"), 0, outcome(n)));
    let text = matrix(&run(&["a/b"], results.collect()), &View::default(), PLAIN);
    assert!(
        text.lines().any(|line| line.starts_with("G ") && line.ends_with(" 30 pass, 20 skip")),
        "{text}"
    );
}

#[test]
fn filters_pick_rows() {
    let (now, mut before) = (mixed(40), mixed(39));
    before.results.iter_mut().find(|r| r.outcome == Outcome::Fail).unwrap().outcome = Outcome::Pass;
    let before = Matrix::new(Run { id: RunId(6), ..before.run }, before.results);
    let shown = |view| matrix(&now, &view, PLAIN);
    assert!(
        shown(View { filters: vec![Filter::Failing], ..View::default() })
            .contains("Showing 3 of 44")
    );
    assert!(
        shown(View { filters: vec![Filter::Differing], ..View::default() })
            .contains("Showing 3 of 44")
    );
    assert!(
        shown(View { tests: "t1.".parse().ok(), ..View::default() }).contains("Showing 10 of 44")
    );
    let changed = View { filters: vec![Filter::Changed], ..View::default() };
    let now = now.clone().into_against(&before, &[0, 1, 2].map(Some));
    assert_snapshot!(fitting(matrix(&now, &changed, PLAIN)));
}

#[test]
fn colour_adds_nothing_but_colour() {
    let coloured = matrix(&mixed(0), &View::default(), Style { color: true, ..PLAIN });
    assert!(coloured.contains("\x1b[31mFAIL"));
    let stripped = regex::Regex::new("\x1b\\[[0-9;]*m").unwrap().replace_all(&coloured, "");
    assert_eq!(stripped, matrix(&mixed(0), &View::default(), PLAIN));
}

#[test]
fn claims_are_weighed_by_outcomes() {
    let claiming = |name, outcome, claim: &str| TestResult {
        claims: vec![claim.into()],
        ..result(name, 0, outcome)
    };
    let mut matrix = run(
        &["a/b"],
        vec![
            claiming("half@add", Outcome::Pass, "cl_khr_fp16"),
            TestResult {
                verdict: Verdict::ExpectedFail,
                ..claiming("half@mul", Outcome::Fail, "cl_khr_fp16")
            },
            claiming("double@add", Outcome::Pass, "cl_khr_fp64"),
            claiming("gl@info", Outcome::Skip, "cl_khr_gl_sharing"),
        ],
    );
    matrix.run.columns[0].info.extensions =
        ["cl_khr_fp16", "cl_khr_fp64", "cl_khr_gl_sharing", "cl_khr_icd"].map(String::from).into();
    assert_snapshot!(fitting(farm_report::claims(&matrix, PLAIN)));
    let json = farm_report::claims_json(&matrix);
    let statuses =
        [0, 1, 2, 3].map(|n| json["targets"][0]["claims"][n]["status"].as_str().unwrap());
    assert_eq!(statuses, ["contradicted", "confirmed", "untested", "untested"]);
}

#[test]
fn listings() {
    let entry = |run, outcome: Outcome, fingerprint: &str| HistoryEntry {
        run: RunId(run),
        submitted_at: START,
        suite: "cts".into(),
        column: TARGETS[1].into(),
        driver_version: "3.1".into(),
        driver_fingerprint: fingerprint.into(),
        outcome,
        verdict: outcome.into(),
        weakened: run == 6,
        driver_change: (run == 7).then(|| "another build of driver 3.1".into()),
        ..HistoryEntry::default()
    };
    let (test, target) = ("Events@marker".into(), TARGETS[0].into());
    let flake = Flakiness {
        test,
        target,
        flakes: 3,
        results: 12,
        last_flake: RunId(7),
        ..Flakiness::default()
    };
    let device = |number, why: Option<&str>| Device {
        id: DeviceId::new("box1", "nvidia", number),
        target: TARGETS[0].into(),
        slots: 8,
        out_of_service: why.map(Into::into),
        ..Device::default()
    };
    let pair = |key: &str, value: &str| [(key.into(), value.into())].into();
    let inventory = Inventory {
        agent: "box1".into(),
        labels: pair("rack", "2"),
        farm_version: "1.2.3".into(),
        suites: pair("cts", "0f"),
        driver_faults: pair("clover", "it has no platform"),
        devices: vec![device(0, None), device(1, Some("its health check hangs"))],
        ..Inventory::default()
    };
    let offline =
        Inventory { agent: "box2".into(), farm_version: "1.0.0".into(), ..Inventory::default() };
    let agents = [(inventory, true), (offline, false)].map(|(inventory, online)| AgentStatus {
        inventory,
        online,
        last_seen: START,
        power_cycles: Vec::new(),
    });
    let run = mixed(0).run;
    let spec = |name: &str, obstacle: Option<&str>| TestSpec {
        name: name.into(),
        obstacle: obstacle.map(Into::into),
        ..TestSpec::default()
    };
    let tests = vec![spec("API@a", None), spec("GL", Some("test_gl is missing"))];
    let plan: Vec<_> = run.columns.iter().map(|column| (column.clone(), tests.clone())).collect();
    let runs = [run];
    let pages = [
        farm_report::history(
            "Math@sin",
            &[entry(6, Outcome::Pass, "a"), entry(7, Outcome::Fail, "b")],
            PLAIN,
        ),
        farm_report::flaky(&[flake], PLAIN),
        farm_report::devices(&agents, PLAIN),
        farm_report::runs(&runs, START + std::time::Duration::from_secs(7200), PLAIN),
        farm_report::plan(&plan, std::time::Duration::from_secs(90), PLAIN),
    ];
    assert_snapshot!(fitting(pages.join("\n")));
    assert_eq!(farm_report::devices_json(&agents)["devices"][1]["state"], "out_of_service");
    assert_eq!(farm_report::runs_json(&runs)[0]["conclusion"], "incomplete");
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn no_text_drives_the_terminal(said in AWKWARD, width in prop::sample::select(&[0, 80, usize::MAX][..])) {
        let (style, run) = (Style { width, color: false }, saying(&said));
        let pages = matrix(&run, &View::default(), style) + &DiffReport { diff: &diff(&mixed(0), &run), of_columns: false }.render(style);
        prop_assert_eq!(text::printable_lines(&pages), &*pages);
    }
}
