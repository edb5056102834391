//! What a run may not ask for.

use super::connect;
use crate::lab::{Lab, POCL};
use farm_proto::v1;
use tonic::Code;

#[test]
fn a_list_cannot_reach_outside_the_suite() {
    let lab = Lab::with("a");
    lab.program("outside", &format!("touch {}", lab.path("executed").display()));
    let outside = lab.path("outside").display().to_string();
    for command in [
        outside.clone(),
        "api/../../outside".into(),
        format!("api/test_api --compilation-mode binary --compilation-program {outside}"),
        format!("api/test_api --compilation-cache-path {}", lab.path("written").display()),
    ] {
        lab.write("list.csv", format!("Row,{command}\n"));
        assert!(matches!(lab.run("--list list.csv").status, Some(3 | 64)), "{command}");
    }
    assert!(!lab.path("executed").exists() && !lab.path("written").exists());
}

#[tokio::test]
async fn what_is_beyond_a_limit_is_refused_with_the_limit() {
    let lab = Lab::with("a: hang");
    let _coordinator = lab.coordinator();
    let _agent = lab.agent("box1", POCL);
    let mut runs = connect(&lab.url("farm/admin.url")).runs();
    let cts = || v1::RunSpec { suites: vec!["cts".into()], ..Default::default() };
    let list = |bytes| {
        Some(v1::ListRequest {
            list: Some(v1::TestList { text: "#".repeat(bytes), ..Default::default() }),
            conformance: false,
        })
    };
    for (spec, limit) in [
        (v1::RunSpec { tests: vec!["a".repeat(5000)], ..cts() }, "4096"),
        (v1::RunSpec { tests: vec!["a{1000}{1000}{1000}".into()], ..cts() }, "size limit"),
        (v1::RunSpec { listing: list(9 << 20), ..cts() }, "8388608"),
        (v1::RunSpec { listing: list(65 << 20), ..cts() }, "67108864"),
    ] {
        let refusal = runs.submit(spec).await.unwrap_err();
        assert!(refusal.message().contains(limit), "{refusal}");
    }
    for _ in 0..200 {
        runs.submit(cts()).await.unwrap();
    }
    assert_eq!(runs.submit(cts()).await.unwrap_err().code(), Code::ResourceExhausted);
}
