//! Nothing of one run or build passes for another's.

use crate::lab::{Lab, OCLGRIND, POCL, wait_until};
use rustix::process::Signal;

#[test]
fn a_refused_or_killed_run_leaves_no_earlier_report() {
    let lab = Lab::with("waits: touch ~/begun; await ~/never if exists ~/hold\n");
    let is_green = || lab.path("out/junit.xml").exists() && lab.path("out/results.json").exists();
    let files = || lab.path("out").read_dir().unwrap().map(|e| e.unwrap().file_name());
    lab.run("--out out").exits(0);
    lab.write("out/mine.txt", "mine");
    lab.run("--out out --dry-run");
    assert!(is_green());
    for (refused, status) in [("--test none", 3), ("--skips missing.txt", 64), ("--timeout x", 64)]
    {
        lab.farm("export 1 --out out").exits(0);
        lab.run(&format!("{refused} --out out")).exits(status);
        assert_eq!(files().collect::<Vec<_>>(), ["mine.txt"], "{refused}");
    }
    lab.farm("export 1 --out out").exits(0);
    lab.farm("submit --out out").exits(3);
    assert!(!is_green());

    lab.farm("export 1 --out out").exits(0);
    std::fs::remove_file(lab.path("begun")).unwrap();
    lab.write("hold", "");
    let run = lab.start(&format!("run {POCL} --suite cts=cts --out out"));
    wait_until("the test", || lab.path("begun").exists());
    run.signal(Signal::KILL);
    run.end();
    assert_eq!(files().collect::<Vec<_>>(), ["mine.txt"]);
}

#[test]
fn a_run_says_which_build_it_took() {
    let lab = Lab::with("fine\n");
    lab.build_driver();
    let _coordinator = lab.coordinator();
    let _agent = lab.agent("box", &format!("{OCLGRIND} --allow-pushed"));
    let digests =
        ["A", "B"].map(|job| lab.push_driver(&format!("--env JOB={job}")).exits(0).stdout);
    let taken = format!("mine@{}", &digests[1][..12]);
    let done = lab.farm("submit --suite cts --with-driver mine --out out").exits(0);
    assert!(done.stderr.contains(&taken) && done.stdout.contains(&taken), "{}", done.stderr);
    for file in ["summary.md", "index.html"] {
        assert!(lab.read(&format!("out/{file}")).contains(&taken), "{file}");
    }
    lab.push_driver("--env JOB=C").exits(0);
    lab.farm("repro 1 api@fine").exits(0).says(&taken).says("JOB=B");
}

#[test]
fn a_reproduction_loads_the_runs_own_library() {
    let lab = Lab::with("fine\n");
    for library in ["/usr/lib/oclgrind/liboclgrind-rt-icd.so", "libpocl.so.2"] {
        lab.farm(&format!("run --driver mine={library} --suite cts=cts")).exits(0);
    }
    let script = lab.farm("repro 1 api@fine").exits(0).says("another driver build by now").stdout;
    let output = std::process::Command::new("sh").args(["-c", &script]).output().unwrap();
    let output = String::from_utf8_lossy(&output.stdout);
    assert!(output.contains("Oclgrind") && output.contains("fine passed"), "{output}");
}
