//! Files as deqp-runner writes them and as people save them.

use farm_expectations::{Sources, load};
use farm_model::{ExpectationSet, Expected, pattern_set};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use std::fs;

/// Loads a folder of these files. An error's paths are relative to it.
fn folder(files: &[(&str, &[u8])]) -> Result<Vec<ExpectationSet>, String> {
    let dir = tempfile::tempdir().unwrap();
    for (name, bytes) in files {
        let path = dir.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }
    load(&Sources { directory: Some(dir.path().into()), ..Sources::default() })
        .map_err(|error| error.to_string().replace(&format!("{}/", dir.path().display()), ""))
}

fn only(name: &str, text: &str) -> Result<ExpectationSet, String> {
    folder(&[(name, text.as_bytes())]).map(|mut sets| sets.pop().unwrap_or_default())
}

#[test]
fn a_line_gives_its_name_and_status() {
    use Expected::*;
    for (line, name, expected) in [
        ("API@x,Crash,0.04", "API@x", Crash),
        ("CL_DEVICE_TYPE_CPU, Images (a)@b,Timeout", "CL_DEVICE_TYPE_CPU, Images (a)@b", Timeout),
        ("a, skip,Fail,once a crash, crash", "a, skip", Fail),
        ("a,ExpectedFail", "a", AnyFailure),
        ("a,UnexpectedImprovement(Fail)", "a", Pass),
        ("a,KnownFlake,1", "a", Pass),
        ("a,Fail,Fail", "a", Fail),
        ("CL_DEVICE_TYPE_CPU, R@b,Crash,Crash", "CL_DEVICE_TYPE_CPU, R@b", Crash),
        ("\"a\";\"Crash\";\"At exit\"", "a", CrashAtExit),
        ("a,Crash,not at exit", "a", Crash),
        ("a,Missing", "a", Missing),
        ("\u{feff} a , FAIL  \r\n", "a", Fail),
        ("a,\tFail # why", "a", Fail),
        ("sep=;\n;;\n\"a;\"\"b\";\"Fail\";0,5", "a;\"b", Fail),
        ("\"# so, a comment\",,\n\"a,Fail\"", "a", Fail),
        ("\"#a\",Warn", "#a", Warn),
        ("\"a\" b,Fail", "\"a\" b", Fail),
    ] {
        let baseline = only("fails.txt", line).unwrap().baseline;
        assert_eq!(Vec::from_iter(baseline), [(name.into(), expected)], "{line}");
    }
}

#[test]
fn a_fault_gets_file_line_and_cause() {
    for (name, text, message) in [
        ("fails.txt", "#\na,Fial", "fails.txt:2: \"a,Fial\" has no status"),
        ("fails.txt", "a,Fail,Crash", "fails.txt:1: both Fail and Crash could be"),
        ("fails.txt", "a,Fail\r\n\r\na,Crash", "fails.txt:3: \"a\" is on line 1 too"),
        ("fails.txt", ",Fail", "fails.txt:1: there is no test name"),
        ("skips.txt", "a\nb(", "skips.txt:2: `b(` is not a regular expression: unclosed group"),
        ("skips.txt", "a\0b\0", "skips.txt:1: this is not text"),
        ("flakes.txt", "a,Fail", "flakes.txt:1: \"a,Fail\" ends in a status"),
        ("skips.txt", "\ngone.txt", "skips.txt:2: a line that ends in .txt includes"),
        ("skips.txt", "./skips.txt", "skips.txt:1: including ./skips.txt leads back"),
        ("pocl-fails.txt", "", "pocl-fails.txt: this file would be ignored"),
        ("a/b/failures.csv", "", "a/b/failures.csv: this file would be ignored"),
        ("a/b#2/fails.txt", "", "a/b#2/fails.txt: this file would be ignored"),
    ] {
        let error = only(name, text).unwrap_err();
        assert!(error.starts_with(message), "{error}");
    }
}

#[test]
fn patterns_have_literal_dots_and_lose_a_spreadsheets_padding() {
    let skips = |text| only("skips.txt", text).unwrap().skips;
    assert_eq!(skips("# see a.txt\n  \n a.b \r\n^a.b\nsin,\n"), [r"a\.b", "^a.b", "sin,"]);
    assert_eq!(skips("# one; two\nsin;\n;\n\"a;b\";\n^x$\n"), ["sin", "a;b", "^x$"]);
}

#[test]
fn a_folder_has_files_for_all_and_for_each_target() {
    let compressed = zstd::encode_all(&b"slow"[..], 0).unwrap();
    let sets = folder(&[
        ("README.md", b"hello"),
        ("fails.txt", b"a,Fail"),
        ("fails.txt.orig", b"rubbish"),
        ("cpu-skips.txt.zst", &compressed),
        ("lab/flakes.txt", b"odd"),
        ("pocl/epyc/skips.txt", b"../../cpu-skips.txt"),
    ]);
    let [all, alias, pocl] = &sets.unwrap()[..] else { panic!("three sets") };
    assert_eq!((&all.target, all.baseline.len()), (&None, 1));
    assert_eq!((alias.target.as_deref(), &*alias.flakes[0]), (Some("lab"), "odd"));
    assert_eq!((pocl.target.as_deref(), &*pocl.skips[0]), (Some("pocl/epyc"), "slow"));

    let error = folder(&[("pocl/fails.txt", b""), ("pocl/epyc/fails.txt", b"")]).unwrap_err();
    assert!(error.starts_with("pocl/fails.txt: this file would be ignored"), "{error}");
    let error = folder(&[("skips.txt", b"a"), ("skips.txt.zst", &compressed)]).unwrap_err();
    assert!(error.contains("has other content"), "{error}");
}

#[test]
fn single_thread_files_are_read_under_mesas_names() {
    let sets = folder(&[("single-thread.txt", b"a"), ("pocl-single-thread.txt", b"b")]).unwrap();
    assert_eq!(sets[0].single_thread, ["b", "a"]);
    assert!(only("single_thread.txt", "a").unwrap_err().contains("would be ignored"));
}

#[test]
fn a_small_file_that_unpacks_without_end_is_refused_with_the_limit() {
    let gigabytes = zstd::encode_all(&vec![b'#'; 1 << 20][..], 0).unwrap().repeat(16 << 10);
    let error = folder(&[("skips.txt.zst", &gigabytes)]).unwrap_err();
    assert!(
        error.starts_with("skips.txt.zst: its text is larger than the limit of 32 MiB"),
        "{error}"
    );
}

#[test]
fn sources_must_exist_and_agree() {
    let dir = tempfile::tempdir().unwrap();
    let [a, b, missing] = ["a", "b", "missing"].map(|name| dir.path().join(name));
    fs::write(&a, "t,Fail").unwrap();
    fs::write(&b, "t,Crash").unwrap();
    let error = |sources| load(&sources).unwrap_err().to_string();
    let both = Sources { baselines: vec![a, b], ..Sources::default() };
    assert!(error(both).contains("\"t\" is Crash here but Fail at"));
    let absent = Sources { directory: Some(missing), ..Sources::default() };
    assert!(error(absent).contains("there is no such folder"));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_saved_baseline_reads_as_the_clean_one(
        name in "[a-e]([a-e ,;@(é\"]{0,8}[a-e])?",
        status in prop::sample::select(Expected::ALL),
        delimiter in "[,;\t]",
        (quoted, upper) in any::<(bool, bool)>(),
        mark in "\u{feff}?",
        padding in 0..3usize,
        end in " {0,2}(\r\n|\n|\r)?",
    ) {
        let field = if quoted { format!("\"{}\"", name.replace('"', "\"\"")) } else { name.clone() };
        let word = if upper { status.to_string().to_uppercase() } else { status.to_string() };
        let text = format!("{mark}{field}{delimiter}{word}{}{end}", delimiter.repeat(padding));
        prop_assert_eq!(Vec::from_iter(only("fails.txt", &text).unwrap().baseline), [(name, status)]);
    }

    #[test]
    fn any_baseline_gives_named_entries_or_a_line(text in "(Fail|crash|[a#\" ,;\té\r\n]){0,12}") {
        match only("fails.txt", &text) {
            Ok(set) => prop_assert!(!set.baseline.contains_key("")),
            Err(error) => prop_assert!(error.starts_with("fails.txt:"), "{}", error),
        }
    }

    #[test]
    fn no_litter_skips_everything(text in "[a#.(\" ,;\té\r\n]{0,12}") {
        match only("skips.txt", &text) {
            Ok(set) => prop_assert!(!pattern_set(&set.skips).unwrap().is_match("z")),
            Err(error) => prop_assert!(error.starts_with("skips.txt:"), "{}", error),
        }
    }
}
