//! deqp-runner's suite file, run as it is.

use crate::lab::{Done, Lab, OCLGRIND, POCL, many, text};

const CTS: &str = "[[cl_cts]]\ncl_folder = \"build\"\nprofile = \"list.csv\"\n";

/// With the stand-in suite where a build of the CTS has its binaries.
fn lab(script: &str) -> Lab {
    let lab = Lab::with(script);
    lab.write("cts/list.csv", "API,api/test_api\n");
    lab.tool("mkdir build");
    lab.tool("mv cts build/test_conformance");
    lab
}

fn run(lab: &Lab, file: &str, options: &str) -> Done {
    lab.write("suite.toml", file);
    lab.farm(&format!("run {OCLGRIND} --suite suite.toml --retries 0 {options}"))
}

#[test]
fn each_entry_has_its_own_prefix_and_files() {
    let lab = lab("a\nb: fail\nc: fail\nd: hang");
    lab.write("fails.txt", "# Bug 7\none-API@b,Fail\ntwo-API@c,Fail\n");
    lab.write("skips.txt", "@[ad]$\n");
    lab.write("flakes.txt", "@c$\n");
    let file = format!(
        "{CTS}prefix = \"one-\"\nbaseline = \"fails.txt\"\nskips = [\"skips.txt\"]\nflakes = [\"flakes.txt\"]\n\
         {CTS}prefix = \"two-\"\ntimeout = 2\ninclude = [\"@[acd]\"]\nfracton = 2\n"
    );
    let done = run(&lab, &file, "").exits(1).says("suite.toml:14: fracton is no key").verdicts(
        "one-API@a=skip one-API@b=expected_fail one-API@c=known_flake one-API@d=skip \
         two-API@a=pass two-API@c=fail two-API@d=timeout",
    );
    assert_eq!(done.result("one-API@b")["note"], "Bug 7");
    lab.farm("run --failed-in latest --test @c").exits(1).verdicts("two-API@c=fail");
}

#[test]
fn fractions_with_each_start_share_out_the_tests() {
    let lab = lab(&many(5, ""));
    let entry =
        |start| format!("{CTS}fraction = 2\nfraction_start = {start}\nprefix = \"{start}\"\n");
    run(&lab, &(entry(1) + &entry(2)), "").exits(0).verdicts(
        "1API@t0000=pass 1API@t0002=pass 1API@t0004=pass 2API@t0001=pass 2API@t0003=pass",
    );
    run(&lab, &CTS.repeat(2), "").exits(64).says("suite.toml:4: the entry at suite.toml:1 runs");
}

#[test]
fn a_lab_runs_piglit_and_googletest_entries_with_their_variables() {
    let lab = Lab::new();
    lab.googletest("#include <gtest/gtest.h>\nTEST(A, Sees) { EXPECT_TRUE(getenv(\"MINE\")); }");
    let piglit = format!("/usr/lib/{}-linux-gnu/piglit", std::env::consts::ARCH);
    let file = format!(
        "[[piglit]]\npiglit_folder = \"{piglit}\"\nprofile = \"cl\"\nprocess_isolation = true\n\
         include = [\"api@clgetplatformids\"]\n\
         [[gtest]]\nbin = \"unit\"\n\
         [[gtest]]\nbin = \"unit\"\nprefix = \"env-\"\n[gtest.env]\nMINE = \"1\"\n"
    );
    lab.write("suite.toml", file);
    let (_coordinator, _agent) =
        (lab.coordinator(), lab.agent("box", &format!("{OCLGRIND} --suite suite.toml")));
    lab.write("old.csv", "env-A.Sees,Fail,1\nA.Sees,Fail,1\napi@clgetplatformids,Pass,1\n");
    lab.farm("import old.csv --suite suite.toml --target oclgrind/simulator").exits(0);
    let done = lab.farm("submit --suite suite.toml --retries 0").exits(1);
    let facts = |r: &serde_json::Value| {
        ["suite", "test", "verdict", "change"].map(|field| text(&r[field])).join(" ")
    };
    let results = done.results();
    assert_eq!(
        Vec::from_iter(results.iter().map(facts)),
        [
            "gtest A.Sees fail unchanged",
            "gtest-2 env-A.Sees pass fix",
            "piglit api@clgetplatformids pass unchanged",
        ]
    );
    done.says("suite.toml:8: a submission sets no variables");
}

#[test]
fn an_entrys_variable_never_leads_to_another_device_than_was_probed() {
    let lab = Lab::new();
    lab.googletest(
        "#include <gtest/gtest.h>\nTEST(A, Sees) { EXPECT_STREQ(getenv(\"POCL_DEVICES\"), \"pthread\"); }",
    );
    lab.write("SUITE.TOML", "[[gtest]]\nbin = \"unit\"\nenv = { POCL_DEVICES = \"basic\" }\n");
    let run = |options| lab.farm(&format!("run {POCL} --suite SUITE.TOML {options}"));
    run("").exits(64).says("SUITE.TOML:1: a suite cannot set POCL_DEVICES");
    run("--env POCL_DEVICES=pthread").exits(0).verdicts("A.Sees=pass");
}

#[test]
fn a_malformed_file_is_named_with_its_line() {
    let lab = lab("a");
    lab.write("bad.txt", "\nAPI@a\n");
    for (rest, message) in [
        ("[[deqp]]\ndeqp = \"x\"", "suite.toml:4: deqp is no kind of entry"),
        ("[piglit]", "suite.toml:4: write each entry under [[piglit]]"),
        (
            "[[piglit]]\npiglit_folder = \"x\"\nprofile = \"gpu\"",
            "suite.toml:4: of piglit's profiles",
        ),
        ("[[gtest]]", "suite.toml:4: the key bin is missing"),
        ("fraction = \"half\"", "suite.toml:4: invalid type"),
        ("skips = [", "suite.toml:4: "),
        ("timeout = -1.0", "suite.toml:1: -1 is no timeout"),
        ("include = [\"(\"]", "suite.toml:1: "),
        ("baseline = \"bad.txt\"", "suite.toml:1: bad.txt:2: "),
        ("env = { CL_WIMPY_MODE = \"1\" }", "suite.toml:1: cannot declare"),
        ("env = { CUDA_VISIBLE_DEVICES = \"1\" }", "suite.toml:1: a suite cannot set"),
        ("env = { POCL_DEVICES = \"basic\" }", "suite.toml:1: a suite cannot set"),
        ("env = { OCL_ICD_PLATFORM_SORT = \"none\" }", "suite.toml:1: a suite cannot set"),
        ("env = { OPENCL_VENDOR_PATH = \"/x\" }", "suite.toml:1: a suite cannot set"),
    ] {
        run(&lab, &format!("{CTS}{rest}"), "").exits(64).says(message);
    }
    assert!(!lab.path("farm").exists());
}
