//! Sharing a machine: threaded tests' cores, tests in pieces, and tests that run short of room.

use crate::lab::{Done, Lab, POCL, attempts};
use serde_json::Value;

/// A binary that runs these shell lines, and then the stand-in. A piece's word goes to `$PIECE`.
fn wrapped(lab: &Lab, binary: &str, lines: &str, script: &str) {
    lab.binary("inner", script);
    std::fs::rename(lab.path("cts/inner"), lab.path("inner")).unwrap();
    let (home, inner) = (lab.path("").display().to_string(), lab.path("inner/test_inner"));
    let words = r#"for word; do shift; case $word in
        float|int|uint) export PIECE=$word;; *) set -- "$@" "$word";; esac; done"#;
    let program = format!("{words}\ncd {home}\n{lines}\nexec {} \"$@\"", inner.display());
    lab.program(&format!("cts/{binary}/test_{binary}"), &program);
}

fn cores_of(result: &Value) -> Option<f64> {
    let measurements = result["measurements"].as_array()?;
    measurements.iter().find(|measurement| measurement["name"] == "cores")?["value"].as_f64()
}

#[test]
fn threaded_tests_share_the_cores_and_one_alone_gets_them_all() {
    let cores = std::thread::available_parallelism().unwrap().get();
    assert!(cores > 1, "this needs two cores");
    let (lab, names) = (Lab::new(), (0..cores).map(|number| format!("t{number}: sleep 300\n")));
    let note =
        "case $1 in t*) grep Cpus_allowed: /proc/self/status >> masks; nproc >> counts;; esac";
    wrapped(&lab, "bruteforce", note, &names.collect::<String>());
    lab.run("").exits(0);
    assert_eq!(lab.read("counts"), "1\n".repeat(cores));
    let masks = lab.read("masks");
    assert_eq!(std::collections::BTreeSet::from_iter(masks.lines()).len(), cores, "{masks}");

    lab.write("counts", "");
    let alone = lab.run("--test t0$").exits(0);
    assert_eq!(lab.read("counts"), format!("{cores}\n"));
    assert_eq!(cores_of(&alone.result("bruteforce@t0")), Some(cores as f64));
}

/// One image test that is long when whole, and has a format for each piece.
fn images(lab: &Lab) {
    let format = |kind: &str| {
        let line = format!("say [CL_R {kind}]");
        format!("{line} if not env PIECE; {line} if env PIECE={kind} and not exists ~/loses_{kind}")
    };
    let formats = ["float", "int", "uint"].map(format).join("; ");
    let script = format!(
        "3D: {formats}; sleep 9000 if not env PIECE and not exists ~/quick; \
         fail wrong pixel if env PIECE=int and exists ~/broken; hang if env PIECE=uint and exists ~/hangs"
    );
    wrapped(lab, "cl_fill_images", "case $1 in 3D) echo ${PIECE:-whole} >> ran;; esac", &script);
}

/// With the processes that it took.
fn run(lab: &Lab, options: &str) -> (Done, String) {
    lab.write("ran", "");
    let (done, ran) = (lab.run(options), lab.read("ran"));
    let mut ran = Vec::from_iter(ran.lines());
    ran.sort();
    (done, ran.join(" "))
}

#[test]
fn a_long_test_is_cut_once_it_has_been_seen_whole_and_stays_one_test() {
    let lab = Lab::new();
    images(&lab);
    assert_eq!(run(&lab, "").1, "whole");
    let (done, ran) = run(&lab, "");
    done.exits(0).verdicts("cl_fill_images@3D=pass");
    assert_eq!(ran, "float int uint");
    lab.farm("log 2 cl_fill_images@3D")
        .says("[CL_R float]")
        .says("[CL_R uint]")
        .says("piece 3 of 3");

    lab.write("broken", "");
    let (done, ran) = run(&lab, "--retries 1");
    done.exits(1).verdicts("cl_fill_images@3D=fail").says("wrong pixel");
    assert_eq!(ran, "float float int int uint uint");
    let log = lab.farm("log 3 cl_fill_images@3D").says("[CL_R int]").stdout;
    assert!(!log.contains("[CL_R float]"), "{log}");
    lab.farm("repro 3 cl_fill_images@3D").says("3D int");
}

#[test]
fn twins_share_the_pieces_and_the_worst_one_is_the_tests() {
    let lab = Lab::new();
    images(&lab);
    let _coordinator = lab.coordinator();
    let options = format!("{POCL} --jobs 1");
    let _agents = ["box1", "box2", "box3"].map(|name| lab.agent(name, &options));
    let submit = || lab.farm("submit --suite cts --retries 0");
    submit().exits(0);
    lab.write("broken", "");
    let result = submit().exits(1).says("wrong pixel").result("cl_fill_images@3D");
    let mut standings = attempts(&result, "standing");
    standings.sort();
    assert_eq!(standings, ["partial", "partial", "valid"]);
    assert_eq!(std::collections::BTreeSet::from_iter(attempts(&result, "device")).len(), 3);
    lab.farm("log 2 cl_fill_images@3D").says("[CL_R int]").says("wrong pixel");
    lab.farm("repro 2 cl_fill_images@3D").says("3D int");
    lab.farm("history cl_fill_images@3D").says("1 pass, 1 FAIL");
}

#[test]
fn a_pushed_suites_long_test_is_cut_too() {
    let lab = Lab::new();
    images(&lab);
    let _coordinator = lab.coordinator();
    let _agent = lab.agent("box1", &format!("{POCL} --allow-pushed"));
    lab.farm("push suite cts cts --name theirs").exits(0);
    lab.farm("submit --suite theirs").exits(0);
    lab.farm("submit --suite theirs").exits(0);
    lab.farm("log 2 cl_fill_images@3D").says("piece 3 of 3");
}

#[test]
fn a_piece_that_hangs_is_the_tests_timeout() {
    let lab = Lab::new();
    images(&lab);
    run(&lab, "").0.exits(0);
    lab.write("hangs", "");
    run(&lab, "--retries 0 --timeout 3s").0.exits(1).verdicts("cl_fill_images@3D=timeout");
}

#[test]
fn a_test_runs_whole_if_its_pieces_fall_short_or_its_build_is_new() {
    for (change, processes) in [("loses_int", "float int uint whole"), ("", "whole")] {
        let lab = Lab::new();
        images(&lab);
        run(&lab, "").0.exits(0);
        match change {
            "" => lab.binary("another", "a"),
            file => lab.write(file, ""),
        }
        lab.write("quick", "");
        let (done, ran) = run(&lab, "--test 3D");
        assert_eq!(cores_of(&done.exits(0).result("cl_fill_images@3D")), None);
        assert_eq!(ran, processes);
    }
}

#[test]
fn pieces_that_have_fallen_short_are_not_tried_again() {
    let lab = Lab::new();
    images(&lab);
    lab.write("loses_int", "");
    let processes = [(); 3].map(|()| run(&lab, "").1);
    assert_eq!(processes, ["whole", "float int uint whole", "whole"]);
}

#[test]
fn a_test_that_lacks_memory_beside_others_passes_alone_and_is_no_flake() {
    let lab = Lab::with("hungry: sleep 600; fail CL_OUT_OF_HOST_MEMORY if exists ~/held");
    lab.binary("basic", "hog: touch ~/held; sleep 2000; remove ~/held");
    let done = lab.run("--jobs 2 --retries 0").exits(0).verdicts("hungry=pass basic@hog=pass");
    assert_eq!(attempts(&done.result("api@hungry"), "standing"), ["void", "valid"]);
    done.says("ran out of memory or time beside other tests");
    lab.run("--jobs 2 --dry-run").says("api@hungry (alone on its hardware)");
    let again = lab.run("--jobs 2").exits(0);
    assert_eq!(attempts(&again.result("api@hungry"), "outcome"), ["pass"]);
}

#[test]
fn a_test_that_lacks_memory_alone_too_fails() {
    let lab = Lab::with("hungry: sleep 300; fail CL_OUT_OF_HOST_MEMORY");
    lab.binary("basic", "other: sleep 1000");
    lab.run("--jobs 2 --retries 0").exits(1).verdicts("hungry=fail basic@other=pass");
}

#[test]
fn a_dry_run_gives_an_estimate_from_history_and_a_long_run_says_what_bound_it() {
    let lab = Lab::with("long: sleep 10500\nshort");
    let done = lab.run("--jobs 2").exits(0).says("bound by one long test, api@long");
    assert!(done.exported()["targets"][0]["bottleneck"].is_string());
    let said = lab.run("--jobs 2 --dry-run").exits(0).stdout;
    let (_, seconds) = said.split_once("takes about ").unwrap();
    let seconds: f64 = seconds.split('s').next().unwrap().parse().unwrap();
    let took = done.result("api@long")["seconds"].as_f64().unwrap();
    assert!((seconds - took).abs() < 1.0, "{said}");
}
