//! Baselines, skips and flakes, from the files to the exit status.

use crate::lab::{Lab, OCLGRIND, attempts, through};

#[test]
fn files_give_deqp_runners_verdicts_and_exit_statuses() {
    let lab = Lab::with("a: fail\nb: crash\nc\nd: fail\ne: record ~/e");
    lab.write(
        "fails.txt",
        "\u{feff}# known\r\napi@a,fail \r\n\"api@b\";Crash\r\napi@gone,Fail\r\n",
    );
    lab.write("skips.txt", "  \napi@e\n");
    lab.write("flakes.txt", "@d$\n");
    let files = "--baseline fails.txt --skips skips.txt --flakes flakes.txt";
    let done = lab
        .run(files)
        .exits(0)
        .verdicts("a=expected_fail b=expected_fail c=pass d=known_flake e=skip");
    assert_eq!(
        (attempts(&done.result("api@a"), "outcome"), lab.read("e")),
        (vec!["fail"], "".into())
    );
    done.says("match no test: api@gone");
    lab.write("fails.txt", "api@a,Fail\napi@b,Crash\napi@c,Fail\n");
    assert_eq!(lab.run(files).exits(2).result("api@c")["verdict"], "unexpected_improvement");
    lab.write("fails.txt", "api@a,Fail\napi@b,Fail\napi@c,Fail\n");
    assert_eq!(lab.run(files).exits(1).result("api@b")["verdict"], "crash");
}

#[test]
fn a_rows_line_excuses_one_crash_and_never_a_failure() {
    let check = |script, line, status, verdicts| {
        let lab = Lab::with(script);
        lab.write("fails.txt", line);
        lab.run("--baseline fails.txt --retries 0 --jobs 1").exits(status).verdicts(verdicts)
    };
    check("a\nb: crash", "api,Crash", 0, "a=pass b=expected_fail")
        .says("farm baseline rewrites it");
    check("a: crash\nb: crash", "api,Crash", 1, "a=expected_fail b=crash");
    check("a: fail", "api,Fail", 1, "a=fail");
}

#[test]
fn after_farm_baseline_the_same_run_exits_0() {
    let lab = Lab::with("a: fail\nb: crash\nc: fail if not exists ~/fixed\nd: crash-at-exit");
    lab.run(&format!("{OCLGRIND} --retries 0")).exits(1);
    lab.farm("baseline latest --expectations ci").exits(0);
    let again = format!("{OCLGRIND} --expectations ci --retries 0");
    lab.run(&again).exits(0);
    lab.write("fixed", "");
    lab.run(&again).exits(2);
    lab.farm("baseline latest --expectations ci").exits(0).says("api@c");
    lab.run(&again).exits(0);
    lab.farm("diff latest:pocl latest:oclgrind --check").exits(0);
}

#[test]
fn an_expected_crash_at_exit_hides_no_other_fault_of_its_row() {
    let lab = Lab::new();
    lab.binary("printf", "a: crash-at-exit\nb: hang-at-exit");
    lab.write("fails.txt", "printf,Crash");
    let done = lab.run("--baseline fails.txt --timeout 3s --jobs 1").exits(1);
    done.verdicts("printf=timeout printf@a=pass printf@b=pass");
}

#[test]
fn one_option_takes_several_files() {
    let lab = Lab::with("a\nb\nc");
    lab.write("a.txt", "@a");
    lab.write("b.txt", "@b");
    lab.run("--skips a.txt b.txt --retries 0").exits(0).verdicts("a=skip b=skip c=pass");
    let _coordinator = lab.coordinator();
    lab.farm("sweep add --schedule 0·2·*·*·* --skips a.txt nightly").exits(0).says("nightly");
}

#[test]
fn a_single_thread_file_gives_its_tests_the_hardware() {
    let lab = Lab::new();
    lab.binary("printf", "shy: fail if beside other 500\nother: fail if beside shy 500");
    lab.write("ci/pocl-single-thread.txt", "shy\n");
    for option in ["--expectations ci", "--single-thread ci/pocl-single-thread.txt"] {
        let done = lab.run(&format!("{option} --jobs 2 --retries 0")).exits(0);
        done.verdicts("printf@other=pass printf@shy=pass");
    }
}

#[test]
fn a_list_may_come_from_a_pipe() {
    let lab = Lab::with("a");
    let farm = lab.command(&format!("run {OCLGRIND} --suite cts=cts"));
    let shell = ["bash", "-c", "exec \"$0\" \"$@\" --list <(echo Row,api/test_api)"];
    lab.spawn(through(&shell, &farm)).end().exits(0).says("Row@a");
}
