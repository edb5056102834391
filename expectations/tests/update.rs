//! `farm baseline`: what it writes, and that the run then comes out as expected.

use farm_expectations::{Sources, load, update};
use farm_model::*;
use farm_results::{Matrix, TestResult};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use std::fs;
use tempfile::TempDir;
use {Outcome as O, Verdict as V};

/// Columns 0 and 1 are of the target `a/b`, and column 2 of `c/d`.
fn run(results: &[(&str, usize, Outcome)]) -> Matrix {
    let column = |target: &str| Column { target: target.into(), ..Column::default() };
    let columns = ["a/b", "a/b", "c/d"].map(column).into();
    let results = results.iter().map(|&(name, column, outcome)| TestResult {
        name: name.into(),
        group: name.split('@').next().unwrap().into(),
        column,
        outcome,
        verdict: outcome.into(),
        attempts: vec![Attempt::default()],
        ..TestResult::default()
    });
    Matrix::new(Run { state: RunState::Finished, columns, ..Run::default() }, results.collect())
}

fn folder(shared: &str, own: impl AsRef<[u8]>) -> TempDir {
    let dir = tempfile::tempdir().unwrap();
    fs::create_dir_all(dir.path().join("a/b")).unwrap();
    fs::write(dir.path().join("fails.txt"), shared).unwrap();
    fs::write(dir.path().join("a/b/fails.txt"), own).unwrap();
    dir
}

fn read(dir: &TempDir, name: &str) -> String {
    fs::read_to_string(dir.path().join(name)).unwrap()
}

#[test]
fn comments_order_and_endings_stay() {
    let own = "\u{feff}# bug 1\r\nZ@worse,fail,a remark\r\nZ@fixed,Fail\r\n# bug 2\r\nAPI,Crash\r\n\
               Z@lost,Fail\r\nZ@listed,Fail\r\nZ@gone,Fail";
    let dir = folder("Z@shared,Fail\nold,Fail\n", own);
    let mut matrix = run(&[
        ("Z@listed", 0, O::Skip),
        ("Z@odd.1", 0, O::Pass),
        ("API@x", 0, O::Crash),
        ("#new", 0, O::Fail),
        ("Z@fixed", 0, O::Pass),
        ("Z@lost", 0, O::NotRun),
        ("Z@shared", 0, O::Pass),
        ("Z@split", 0, O::Pass),
        ("Z@split", 1, O::Fail),
        ("Z@worse", 0, O::Crash),
    ]);
    for result in &mut matrix.results {
        match &*result.name {
            "Z@listed" => result.attempts.clear(),
            "Z@odd.1" => result.verdict = V::Flake,
            _ => {}
        }
    }
    let told = update(&matrix, dir.path()).unwrap().to_string();
    assert_eq!(
        read(&dir, "a/b/fails.txt"),
        "\u{feff}# bug 1\r\nZ@worse,Crash,a remark\r\n# bug 2\r\nAPI@x,Crash\r\nZ@lost,Fail\r\n\
         Z@listed,Fail\r\nZ@gone,Fail\r\n\r\n\"#new\",Fail\r\nZ@shared,Pass\r\nZ@split,ExpectedFail\r\n"
    );
    assert_eq!(read(&dir, "a/b/flakes.txt"), "^Z@odd\\.1$\n");
    assert_eq!(read(&dir, "fails.txt"), "Z@shared,Fail\nold,Fail\n");
    insta::assert_snapshot!(told.replace(dir.path().to_str().unwrap(), "DIR"));
}

#[test]
fn a_rows_line_stays_while_one_of_its_tests_has_not_run() {
    let dir = folder("", "API,Crash\n");
    update(&run(&[("API@a", 0, O::Pass), ("API@b", 0, O::NotRun)]), dir.path()).unwrap();
    assert_eq!(read(&dir, "a/b/fails.txt"), "API,Crash\n");
}

#[test]
fn a_fault_at_exit_gets_a_line_that_excuses_no_test() {
    let mut matrix = run(&[("API", 0, O::Crash), ("API@a", 0, O::Pass)]);
    matrix.results[0].found_in = Some("API@a".into());
    for (shared, own) in [("", ""), ("", "API,Crash\n"), ("API,Crash\n", "")] {
        let dir = folder(shared, own);
        update(&matrix, dir.path()).unwrap();
        assert_eq!(read(&dir, "a/b/fails.txt"), "API,Crash,at exit\n");
    }
    let dir = folder("", "API,Crash,at exit\n");
    update(&run(&[("API@a", 0, O::Pass)]), dir.path()).unwrap();
    assert_eq!(read(&dir, "a/b/fails.txt"), "");
}

#[test]
fn a_pushed_driver_starts_from_the_installed_ones_baseline_and_never_falls_back_on_it() {
    let pushed = |results| {
        let mut matrix = run(results);
        let stands_for = Some("a/b".into());
        matrix.run.columns =
            vec![Column { target: "pushed/b".into(), stands_for, ..Column::default() }];
        matrix
    };
    let dir = folder("", "fixed,Fail\nlater,Crash\n");
    fs::write(dir.path().join("a/b/flakes.txt"), "odd\n").unwrap();
    update(&pushed(&[("fixed", 0, O::Pass), ("odd", 0, O::Fail)]), dir.path()).unwrap();
    assert_eq!(read(&dir, "pushed/b/fails.txt"), "fixed,Pass\nlater,Crash\n");
    update(&pushed(&[("fixed", 0, O::Pass), ("later", 0, O::Pass)]), dir.path()).unwrap();
    assert_eq!(read(&dir, "pushed/b/fails.txt"), "fixed,Pass\nlater,Pass\n");
    assert_eq!(read(&dir, "a/b/fails.txt"), "fixed,Fail\nlater,Crash\n");
}

#[test]
fn a_file_that_an_update_would_damage_stops_it() {
    let matrix = run(&[("t", 0, O::Fail), ("t", 2, O::Pass)]);
    let dir = folder("", b"# caf\xe9\n");
    assert!(update(&matrix, dir.path()).unwrap_err().to_string().contains("not UTF-8"));

    let dir = folder("", "");
    fs::create_dir(dir.path().join("c")).unwrap();
    std::os::unix::fs::symlink("../a/b", dir.path().join("c/d")).unwrap();
    assert!(update(&matrix, dir.path()).unwrap_err().to_string().contains("share this file"));
    assert_eq!(read(&dir, "a/b/fails.txt"), "");
}

#[test]
fn a_compressed_baseline_stays_compressed() {
    let dir = folder("", "");
    let path = dir.path().join("a/b/fails.txt.zst");
    fs::remove_file(path.with_extension("")).unwrap();
    fs::write(&path, zstd::encode_all(&b"t,Fail\n"[..], 0).unwrap()).unwrap();
    update(&run(&[("t", 0, O::Crash)]), dir.path()).unwrap();
    assert_eq!(zstd::decode_all(&*fs::read(path).unwrap()).unwrap(), b"t,Crash\n");
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(2), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn afterwards_nothing_is_unexpected_and_nothing_is_left_to_change(
        tests in prop::collection::btree_map(
            "(Fail|\\.txt|[a@#\" ,;\t(\u{feff}\n]){1,5}",
            (
                prop::array::uniform3(prop::sample::select(Outcome::ALL)),
                prop::array::uniform2(prop::option::of(prop::sample::select(Expected::ALL))),
            ),
            1..8,
        ),
    ) {
        let file = |which: usize| -> String {
            let tests = tests.iter().filter(|(name, _)| !name.contains('\n'));
            let line = |name: &str, status| format!("\"{}\",{status}\n", name.replace('"', "\"\""));
            tests.filter_map(|(name, (_, before))| Some(line(name, before[which]?))).collect()
        };
        let dir = folder(&file(0), file(1));
        let results = tests.iter().flat_map(|(name, (outcomes, _))| (0..3).map(|c| (&**name, c, outcomes[c])));
        let matrix = run(&results.collect::<Vec<_>>());
        update(&matrix, dir.path()).unwrap();

        let sets = load(&Sources { directory: Some(dir.path().into()), ..Sources::default() }).unwrap();
        let targets = ["a/b", "a/b", "c/d"].map(|t| Expectations::for_target(&sets, t).unwrap());
        for result in &matrix.results {
            let verdict = targets[result.column].judge(&result.name, result.outcome);
            prop_assert!(!verdict.is_unexpected(), "{:?} is {}", result.name, verdict);
            // A target of one column needs no flake to get there.
            prop_assert!(result.column != 2 || result.name.contains('\n') || verdict != V::KnownFlake);
        }
        let again = update(&matrix, dir.path()).unwrap();
        prop_assert!(again.targets.iter().all(|target| target.written.is_empty()), "{}", again);
    }
}
