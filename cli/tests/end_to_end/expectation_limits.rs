//! Expectation files and lists that excuse too much, or are very large.

use crate::lab::{Lab, many};

#[test]
fn a_run_in_which_skips_leave_nothing_is_incomplete() {
    let lab = Lab::with("a\nb");
    lab.write("skips.txt", "# slow\n@a\nb|\n");
    lab.run("--skips skips.txt")
        .exits(3)
        .verdicts("a=skip b=skip")
        .says("skips.txt:3: the pattern `b|` matches every test")
        .says("is incomplete");
    lab.write("skips.txt", "@a\n");
    lab.run("--skips skips.txt --test @a").exits(3).says("a skips file leaves out every test");
    assert!(!lab.run("--skips skips.txt").exits(0).stderr.contains("every test"));
}

#[test]
fn a_flakes_line_that_excuses_everything_draws_a_warning() {
    let lab = Lab::with("a: fail\nb");
    lab.write("ci/flakes.txt", "more.txt\n");
    lab.write("ci/more.txt", "@a\n.*\n");
    let done = lab.run("--expectations ci").exits(0).verdicts("a=known_flake b=pass");
    let done = done.says("ci/more.txt:2: the pattern `.*` matches every test");
    assert!(!format!("{}{}", done.stdout, done.stderr).contains("more.txt:1"));
}

#[test]
fn a_recorded_crash_at_exit_excuses_no_crash_of_a_test() {
    let lab = Lab::with("a: crash if exists ~/broken\nb: crash-at-exit");
    lab.run("--retries 0").exits(1);
    lab.farm("baseline latest --expectations ci").exits(0);
    lab.run("--expectations ci --retries 0").exits(0).verdicts("api=expected_fail a=pass b=pass");
    lab.write("broken", "");
    lab.run("--expectations ci --retries 0").exits(1).verdicts("api=expected_fail a=crash b=pass");
}

#[test]
fn thousands_of_skips_pick_their_tests_among_ten_thousand() {
    let lab = Lab::with(&many(10_000, ""));
    let forms = ["^api@tN$", "api@.*N$", "tN"];
    let line = |n: usize| forms[n % 3].replace('N', &format!("{:04}", n * 3)) + "\n";
    lab.write("skips.txt", (0..3000).map(line).collect::<String>());
    let listed = lab.run("--skips skips.txt --dry-run").exits(0).stdout;
    assert_eq!(listed.matches("api@t").count(), 7000);
    assert!(listed.contains("api@t8998") && !listed.contains("api@t8997"));
}

#[test]
fn a_list_beyond_the_limit_is_refused_unread() {
    Lab::with("a").run("--list /dev/zero").exits(64).says("the limit of 8 MiB");
}
