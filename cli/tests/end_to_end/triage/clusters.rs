//! Failures grouped by their causes, in every report, and what a baseline knows of them.

use super::clusters;
use crate::lab::{Lab, OCLGRIND, POCL, text};
use crate::sweeps::{NEVER, hook::Hook};
use serde_json::{Value, json};

const NO_MEMORY: &str = "fail clCreateBuffer failed! (CL_OUT_OF_RESOURCES from";
const SIGNATURE: &str = "clCreateBuffer returns CL_OUT_OF_RESOURCES";

#[test]
fn causes_lead_every_report_with_regressions_first() {
    let lab = Lab::with(&format!(
        "old1: fail Image pixel 3 differs\nold2: fail Image pixel 77 differs\nold3: fail Image pixel 0x5 differs
         slow: sleep 300; {NO_MEMORY} /src/a.cpp:10) if exists ~/broken
         quick: {NO_MEMORY} /src/b.cpp:99) if exists ~/broken
         mute1: fail test failed\nmute2: fail test failed"
    ));
    let (_coordinator, hook) = (lab.coordinator(), Hook::answering(200));
    let _agent = lab.agent("box", OCLGRIND);
    lab.farm(&format!("sweep add nightly {NEVER} --suite cts --retries 0 --webhook {}", hook.url))
        .exits(0);
    lab.farm("sweep run nightly").exits(1);
    lab.write("broken", "");
    let done = lab.farm("sweep run nightly").exits(1).says(&format!("Causes (4) 1. {SIGNATURE}"));

    let facts = |c: &Value| json!([c["tests"], c["new"], c["first_run"]]);
    let found = clusters(&lab, "2");
    assert_eq!(
        Value::from_iter(found.iter().map(facts)),
        json!([
            [["api@quick", "api@slow"], true, 2],
            [["api@old1", "api@old2", "api@old3"], false, 1],
            [["api@mute1"], false, 1],
            [["api@mute2"], false, 1],
        ])
    );
    assert_eq!(found[0]["targets"], json!(["oclgrind/simulator"]));
    lab.farm("triage 2").says("7 failures with 4 causes").says("farm repro 2 api@quick --target");
    for name in ["summary.md", "index.html"] {
        let report = done.file(name);
        assert!(report.find(SIGNATURE).unwrap() < report.find("api@old1").unwrap(), "{report}");
    }
    let post = hook.post(|post| post.body["firing"]["run"] == 2).body;
    assert!(text(&post["text"]).contains(&format!("Cause `{SIGNATURE}`: 2 regressions")), "{post}");
    assert_eq!(post["firing"]["comparison"]["clusters"][0]["signature"], SIGNATURE);
}

#[test]
fn a_known_bug_has_its_note_and_a_failure_like_or_unlike_it_is_pointed_out() {
    let lab = Lab::with(&format!(
        "known: {NO_MEMORY} a.cpp:1)
         like: {NO_MEMORY} b.cpp:2) if exists ~/later
         moved: fail Sampler state lost; fail clFinish failed! (CL_INVALID_VALUE from c.cpp:3) if exists ~/later
         shaky: fail"
    ).replace("lost;", "lost if not exists ~/later;"));
    let note = "Leaks <b>memory</b>, see https://bugs.example/7?a=b";
    lab.write("expect/fails.txt", format!("# {note}\r\napi@known,Fail\r\n\r\napi@moved,Fail\r\n"));
    lab.write("expect/flakes.txt", "# Races with\n# the compositor\nshaky\n");
    let run = || lab.farm(&format!("run {POCL} --suite cts=cts --expectations expect --retries 0"));
    let first = run().exits(0);
    let notes = ["known", "moved", "shaky"]
        .map(|test| first.result(&format!("api@{test}"))["note"].clone());
    assert_eq!(notes, [json!(note), Value::Null, json!("Races with the compositor")]);

    lab.write("later", "");
    let done = run()
        .exits(1)
        .verdicts("known=expected_fail like=fail moved=expected_fail shaky=known_flake");
    let done = done.says("it fails like the known failure of api@known: Leaks");
    let done = done.says("Expected failures that fail in a new way (1)");
    assert_eq!(done.result("api@moved")["former_signature"], "api: Sampler state lost");
    assert_eq!(done.result("api@known")["former_signature"], Value::Null);
    let cluster = &clusters(&lab, "2")[0];
    assert_eq!(
        (&cluster["bug"], &cluster["new"]),
        (&json!("https://bugs.example/7?a=b"), &json!(false))
    );
    let page = done.file("index.html");
    assert!(
        page.contains(r#"href="https://bugs.example/7?a=b""#) && !page.contains("<b>memory"),
        "{page}"
    );
}
