//! Looking into a test without logging in to its machine.

use crate::lab::{Lab, OCLGRIND, POCL, text, wait_until};

#[test]
fn a_running_tests_output_is_followed_to_its_end() {
    let lab = Lab::with("a: say first words; escapes; flush; await ~/go; say last words\nb");
    let _coordinator = lab.coordinator();
    let _agent = lab.agent("box", OCLGRIND);
    lab.farm("submit --suite cts --detach").exits(0);
    let follower = lab.start("log 1 api@a --follow");
    wait_until("the first words", || follower.stdout().contains("first words"));
    lab.write("go", "");
    let followed = follower.end().exits(0).says("last words").stdout;
    lab.farm("watch 1").exits(0);
    assert!(!followed.contains('\x1b'));
    assert_eq!(followed, lab.farm("log 1 api@a").stdout);
    assert_eq!(followed, lab.farm("log 1 api@a --follow").exits(0).stdout);
    lab.farm("log 1 api@nothing --follow").exits(64);
}

#[test]
fn valgrind_finds_a_bad_read_and_its_report_is_kept() {
    let lab = Lab::new();
    lab.googletest(
        "#include <gtest/gtest.h>
        TEST(A, ReadsPastItsEnd) { volatile char *a = new char[4]; a[4]; delete[] a; }
        TEST(A, Sound) {}",
    );
    lab.write(
        "agent.toml",
        "[wrappers.valgrind]
        command = ['valgrind', '-q', '--error-exitcode=9', '--log-file={files}/report.txt']",
    );
    let _coordinator = lab.coordinator();
    let _agent = lab.agent("box", &format!("{OCLGRIND} --suite gtest=unit --config agent.toml"));
    let submit = |options: &str| lab.farm(&format!("submit --suite gtest --retries 0 {options}"));
    submit("").exits(0);
    submit("--wrapper gdb").exits(3).says("on box: its configuration has no [wrappers.gdb]");

    let done = submit("--wrapper valgrind").exits(1);
    let [bad, sound] = ["A.ReadsPastItsEnd", "A.Sound"].map(|test| done.result(test));
    assert_eq!(bad["target"], "oclgrind/simulator+valgrind");
    assert!(bad["change"] == "regression" && sound["verdict"] == "pass", "{bad} {sound}");
    let report = done.file(text(&bad["attempts"][0]["files"][0]));
    assert!(report.contains("Invalid read of size 1"), "{report}");
    lab.farm("repro latest A.Sound").says("--error-exitcode=9");
    assert_eq!(submit("").exits(0).result("A.ReadsPastItsEnd")["change"], "unchanged");
}

#[test]
fn a_wrapper_has_longer_limits_and_only_its_own_files_are_kept_up_to_a_size() {
    let lab = Lab::with("a: sleep 1500");
    lab.program(
        "tool",
        r#"cd "$FARM_FILES"; echo small > a.txt; ln -s /etc/passwd link; truncate -s 65M large
        cd "$OLDPWD"; exec "$@""#,
    );
    lab.write("agent.toml", "[wrappers.tool]\ncommand = ['./tool']\nslowdown = 100");
    let _coordinator = lab.coordinator();
    let _agent = lab.agent("box", &format!("{POCL} --config agent.toml"));
    let done = lab.farm("submit --suite cts --timeout 1s --wrapper tool").exits(0);
    let files = done.result("api@a")["attempts"][0]["files"].as_array().unwrap().clone();
    let sizes = files.iter().map(|file| done.out.join(text(file)).metadata().unwrap().len());
    assert_eq!(Vec::from_iter(sizes), [6, (64 << 20) - 6]);
    lab.farm("log 1 api@a").says("only the start of large is kept");
}
