//! `farm run`, and the commands that read its state afterwards.

use crate::lab::{Lab, OCLGRIND, POCL, RUSTICL, attempts, is_alive, many, text, wait_until};
use rustix::process::Signal;
use std::net::{TcpListener, TcpStream};
use std::process::Command;

#[test]
fn the_built_in_suite_runs_on_three_real_drivers() {
    let lab = Lab::new();
    let tests = "--test ^flush@ --test ^svm@ --retries 0";
    let done = lab.farm(&format!("run {POCL} {RUSTICL} {OCLGRIND} {tests}"));
    let exported = done.exported();
    let targets: Vec<_> =
        exported["targets"].as_array().unwrap().iter().map(|t| text(&t["name"])).collect();
    assert!(
        matches!(targets[..], ["oclgrind/simulator", pocl, "rusticl/llvmpipe"] if pocl.starts_with("pocl/"))
    );
    let results = done.results();
    let svm = |target: &str| {
        let of_target = results.iter().filter(|result| result["target"] == target);
        of_target.filter(|result| text(&result["test"]).starts_with("svm@")).collect::<Vec<_>>()
    };
    assert!(svm(targets[1]).iter().any(|result| result["outcome"] == "pass"));
    assert!(
        svm(targets[0]).iter().all(|r| r["outcome"] == "skip" && !text(&r["reason"]).is_empty())
    );
    assert!(results.iter().all(|result| result["outcome"] != "not_run"), "{}", done.stdout);
    assert!(
        results.iter().any(|result| result["measurements"].to_string().contains("compile_seconds"))
    );
    lab.farm("claims latest").exits(0).says("svm_coarse_grain_buffer").says("confirmed");
}

#[test]
fn a_driver_that_is_registered_only_in_a_variable_is_found() {
    let lab = Lab::new();
    let mut command = lab.command("devices --json");
    command
        .env("OCL_ICD_VENDORS", lab.path(""))
        .env("OCL_ICD_FILENAMES", "libpocl.so.2:libpocl.so");
    let devices = lab
        .spawn(command)
        .end()
        .exits(0)
        .says("/pocl/0")
        .says("cl_khr_fp64")
        .says("global_mem_size");
    assert!(!devices.stdout.contains("pocl-2/0"), "one library under two names is one driver");
}

#[test]
fn bad_input_gets_one_message_and_its_exit_status() {
    let lab = Lab::with("a");
    lab.write("bad.csv", "API\n");
    // A connection's own end holds a port on which nothing listens.
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let connection = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    let closed = connection.local_addr().unwrap();
    for (line, status, message) in [
        (format!("run {POCL} --suite nope"), 64, "no agent offers a suite named \"nope\""),
        ("run --suite nope=cts".into(), 64, "no kind of suite"),
        ("run --suite cts=missing".into(), 64, "missing"),
        ("run --test (".into(), 64, "bad regular expression \"(\" in --test: unclosed group"),
        ("run --suite cts=cts --list bad.csv".into(), 64, "bad.csv:1"),
        ("run --baseline missing.txt".into(), 64, "missing.txt"),
        (format!("run {POCL} --test nothing_matches"), 3, "no test matches"),
        (format!("run {POCL} --device vendor=nobody"), 3, "the lab has pocl/"),
        ("run --driver x=libmissing.so".into(), 3, "libmissing.so"),
        (
            "run --env OCL_ICD_VENDORS=/nowhere --env OCL_ICD_FILENAMES=".into(),
            3,
            "no OpenCL driver is installed",
        ),
        (format!("submit --url http://token@{closed}"), 3, "cannot reach the coordinator"),
        ("submit --url lab:7878".into(), 64, "bad URL"),
        ("submit".into(), 3, "no coordinator is running"),
        ("matrix 7".into(), 64, "there is no run 7"),
    ] {
        let done = lab.farm(&line).exits(status).says(message);
        assert_eq!(
            (done.stderr.lines().count(), &*done.stdout),
            (1, ""),
            "{line}: {}",
            done.stderr
        );
    }
    lab.farm("run --no-such-option").exits(64);
    for (age, advice) in [("30", "with its unit"), ("6m", "min or months")] {
        let line = format!("coordinator --listen 127.0.0.1:0 --keep-builds {age}");
        lab.farm(&line).exits(64).says(advice);
    }
    lab.farm("--help").exits(0).says("Examples:");
}

#[test]
fn results_can_be_read_after_the_run_without_a_coordinator() {
    let lab = Lab::with("good: say hello; allocate 64\nbad: fail wrong sum");
    let done = lab.run("--retries 0").exits(1).verdicts("bad=fail good=pass");
    let (exported, good) = (done.exported(), done.result("api@good"));
    assert_eq!((&exported["format"], &exported["run"]["state"]), (&1.into(), &"finished".into()));
    assert_eq!(attempts(&good, "device"), [text(&exported["targets"][0]["devices"][0])]);
    assert!(good["attempts"][0]["peak_memory_bytes"].as_u64().unwrap() > 64 << 20);
    assert!(good["attempts"][0]["cpu_seconds"].as_f64().unwrap() > 0.0);

    lab.farm("matrix latest").exits(0).says("api@bad").says("wrong sum");
    lab.farm("watch 1").exits(1);
    lab.farm("runs --json").exits(0).says("finished");
    lab.farm("log latest api@good").exits(0).says("Compute Device Name").says("hello good passed");
    lab.farm("export 1 --out again").exits(0);
    assert_eq!(lab.read("again/results.json").parse::<serde_json::Value>().unwrap(), exported);
}

#[test]
fn a_process_has_its_own_peak_memory_not_the_agents() {
    let lab = Lab::new();
    // The agent is the parent of the test's warden.
    let agent = "/proc/$(cut -d ' ' -f 4 /proc/$PPID/stat)/status";
    let note = format!("awk '/VmRSS/ {{ print $2 }}' {agent} >{}", lab.path("kib").display());
    lab.program("cts/api/test_api", &format!("{note}; [ $1 = --list ] && printf '\\ttiny\\n'"));
    let result = lab.run("").exits(3).result("api@tiny");
    let own = result["attempts"][0]["peak_memory_bytes"].as_u64().unwrap() >> 10;
    let agents: u64 = lab.read("kib").trim().parse().unwrap();
    // The warden's pages count too, and their number varies with the build.
    assert!(own < agents * 3 / 4, "{own} KiB, and the agent has {agents}");
}

#[test]
fn repro_prints_a_command_that_reproduces() {
    let lab = Lab::with(&format!("{}odd: fail it's $wrong if env MINE=a b'c", many(30, "pass")));
    lab.run("--env MINE=a·b'c --retries 0 --jobs 1").exits(1);
    for (test, status, output) in [("api@odd", 1, "odd FAILED"), ("api@t0001", 0, "t0001 passed")] {
        let recipes = lab.farm(&format!("repro latest {test}")).exits(0).stdout;
        let (script, batch) = recipes.split_once("# The batch").unwrap_or((&recipes, ""));
        assert_eq!(batch.contains("t0000 t0001"), status == 0, "{recipes}");
        let shell = Command::new("sh").args(["-e", "-c", script]).env_clear().output().unwrap();
        assert_eq!(shell.status.code(), Some(status), "{script}");
        assert!(String::from_utf8_lossy(&shell.stdout).contains(output), "{script}");
    }
}

#[test]
fn a_list_names_rows_and_a_missing_binary_stops_nothing_else() {
    let lab = Lab::with("quick_a\nquick_b\nslow");
    let list = "# rows\r\nQuick,api/test_api -w quick_*\r\nGL,gl/test_gl\r\nCL_DEVICE_TYPE_GPU, Gpu,api/test_api\r\n";
    lab.write("list.csv", format!("\u{feff}{list}"));
    let done = lab
        .run("--list list.csv")
        .exits(3)
        .verdicts("GL=not_run Quick@quick_a=pass Quick@quick_b=pass");
    assert!(text(&done.result("GL")["reason"]).contains("test_gl"));
    assert_eq!(done.result("Quick@quick_a")["weakened"], true);
    lab.run("--list list.csv --test (Quick@quick_a|GL@buffers)")
        .exits(3)
        .verdicts("GL=not_run Quick@quick_a=pass");
    lab.run("--list list.csv --test GL@buffers").exits(3).verdicts("GL=not_run");
}

#[test]
fn options_narrow_a_run() {
    let lab = Lab::with("a\nb: fail if not exists ~/fixed\nc: record ~/c\nd");
    lab.run("--dry-run").exits(0).says("pocl/").says("4 tests");
    assert_eq!(lab.read("c"), "");
    lab.run("--fraction 2").exits(0).verdicts("a=pass c=pass");
    lab.run("--test @c$ --repeat 3").exits(0).verdicts("c=pass");
    assert_eq!(lab.read("c").lines().count(), 4);
    lab.run("--retries 0").exits(1);
    lab.write("fixed", "");
    lab.farm("run --failed-in latest").exits(0).verdicts("b=pass");
    lab.farm("run --failed-in latest").exits(0).says("nothing failed in run 4");
}

#[test]
fn max_fails_ends_a_run_early() {
    let lab = Lab::with(&format!("bad: fail\n{}", many(200, "sleep 100")));
    let done = lab.run("--max-fails 1 --retries 1 --jobs 1").exits(3).says("--max-fails 1");
    assert_eq!(done.result("api@bad")["verdict"], "fail");
}

#[test]
fn a_conformance_run_takes_rows_whole_and_writes_a_submission() {
    let lab = Lab::with("a: say first; record ~/runs\nb: fail; record ~/runs");
    lab.write("list.csv", "API,api/test_api\n");
    let done = lab.run("--list list.csv --conformance").exits(1).verdicts("API@a=pass API@b=fail");
    assert_eq!(lab.read("runs").lines().count(), 2, "no retries");
    let found = Command::new("grep")
        .args(["-rlE", "^(Compute Device Name: .+|b FAILED)"])
        .arg(&done.out)
        .output();
    let found = String::from_utf8(found.unwrap().stdout).unwrap();
    assert!(
        found.contains("submission_details.txt") && found.contains("conformance.log"),
        "{found}"
    );
    lab.run(&format!("--list list.csv --conformance {OCLGRIND}")).exits(64).says("one device");
    lab.run("--list list.csv --conformance --test a").exits(64).says("whole list");
}

#[test]
fn an_interrupted_run_is_resumed_with_its_results() {
    for (signal, resumed_as) in [(Signal::INT, 2), (Signal::KILL, 1)] {
        let lab = Lab::with("a: say early; record ~/a\nb: pid ~/b; await ~/go\nc");
        let run = lab.start(&format!("run {POCL} --suite cts=cts --jobs 1"));
        let test = lab.pid("b");
        wait_until("a's verdict", || lab.farm("log latest api@a").status == Some(0));
        run.signal(signal);
        assert_eq!(run.end().status, (signal == Signal::INT).then_some(3));
        wait_until("the test to die", || !is_alive(test));
        lab.write("go", "");
        let done = lab.farm("run --resume").exits(0).verdicts("a=pass b=pass c=pass");
        assert_eq!(done.exported()["run"]["id"], resumed_as);
        assert_eq!(lab.read("a").lines().count(), 1);
        lab.farm("log latest api@a").exits(0).says("early");
    }
}

#[test]
fn a_failure_that_missed_its_retries_is_not_carried_into_the_resumed_run() {
    let lab = Lab::new();
    lab.binary("printf", "a: fail if first 1 ~/count\nb: pid ~/b; await ~/go");
    let run = lab.start(&format!("run {POCL} --suite cts=cts --jobs 1"));
    run.says("fail: printf@a");
    run.signal(Signal::INT);
    run.end().exits(3).verdicts("printf@a=fail printf@b=not_run");
    lab.write("go", "");
    lab.farm("run --resume 1").exits(0).verdicts("printf@a=pass printf@b=pass");
}
