//! `farm export --submission`.

use crate::lab::{Lab, OCLGRIND};
use std::io::read_to_string;

fn packed(lab: &Lab, name: &str) -> String {
    let file = std::fs::File::open(lab.path("khronos.zip")).unwrap();
    read_to_string(zip::ZipArchive::new(file).unwrap().by_name(name).unwrap()).unwrap()
}

#[test]
fn a_run_that_could_not_be_submitted_is_told_why_first() {
    let lab = Lab::with("a: say evidence\nb: fail");
    lab.write("list.csv", "API,api/test_api -w\nSVM,SVM/test_svm\n");
    let run = format!("run {OCLGRIND} --suite cts=cts --list list.csv");
    lab.farm(&format!("{run} --retries 0"));
    lab.farm("export 1 --submission khronos.zip").exits(1).says("not run with --conformance");
    assert!(!lab.path("khronos.zip").exists());

    let done = lab.farm(&format!("{run} --conformance")).says("Run 2 cannot be submitted");
    let form = done.file("targets/oclgrind_simulator/submission_details.txt");
    let done = lab.farm("export 2 --submission khronos.zip").exits(1);
    assert!(done.stdout.starts_with("Run 2 cannot be submitted:\n"), "{}", done.stdout);
    for reason in [
        "rows of opencl_conformance_tests_full.csv: test_api, test_atomics",
        "1 weakened row: API",
        "1 failure: API@b",
        "1 row that did not run: SVM",
    ] {
        assert!(done.stdout.contains(reason) && form.contains(reason), "{reason}: {}", done.stdout);
    }
    assert_eq!(packed(&lab, "submission_details.txt"), form);
    assert_eq!(packed(&lab, "test_list.csv"), lab.read("list.csv"));
    assert!(packed(&lab, "conformance.log").contains("evidence"));
    lab.farm("export 2 --submission gone/khronos.zip")
        .exits(3)
        .says("cannot write gone/khronos.zip");
}
