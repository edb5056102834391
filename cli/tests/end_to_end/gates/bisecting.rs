//! Finding the build with which a test began to fail.

use super::DriverLab;
use crate::lab::{Lab, text};
use crate::sweeps::{NEVER, hook::Hook};
use crate::web::site;
use serde_json::{Value, json};

/// Pushes `c0` and on. Each has the variables of its own and of all before it.
fn push_line(lab: &Lab, additions: &[&str]) {
    for number in 0..additions.len() {
        let variables = additions[..=number].join(" ");
        lab.push_commit(&format!("c{number}"), &format!("BUILD{number} {variables}"));
    }
}

/// With the exit status.
fn bisect(lab: &Lab, options: &str) -> (i32, Value) {
    let done = lab.farm(&format!("bisect --json {options}"));
    (done.status.unwrap(), serde_json::from_str(&done.stdout).expect(&done.stderr))
}

#[test]
fn tests_that_broke_together_cost_one_bisection() {
    let script = "a: record ~/ran; fail if env X\nb: record ~/ran; fail if env X\n\
                  later: fail; crash if env Y\nnever\nold: fail";
    let DriverLab { lab, .. } = &DriverLab::new(script, &["box1", "box2"]);
    push_line(lab, &["", "", "", "", "", "X", "", "", "", "Y", "", ""]);
    let (status, found) = bisect(lab, "^api@ --suite cts --good mine@c0 --bad mine");
    let told = |culprit: &Value| {
        format!("{} {}", culprit["tests"], culprit["first_bad"]["commit"]).replace('"', "")
    };
    let all: Vec<_> = found["culprits"].as_array().unwrap().iter().map(told).collect();
    assert_eq!(
        (status, all.join("; ")),
        (0, "[api@a,api@b] c5; [api@later] c9; [api@old] null".into())
    );
    assert_eq!([&found["first_bad"]["name"], &found["last_good"]["commit"]], ["mine", "c4"]);
    let steps = found["steps"].as_array().unwrap().len();
    let ran = lab.recorded("ran");
    let tries = |test| ran.iter().filter(|name| *name == test).count();
    assert!(tries("b") < tries("a") && steps < 30, "{ran:?} in {steps} steps");

    let refusal = |options| lab.farm(&format!("bisect --suite cts {options}"));
    refusal("api@a --good mine@c9 --bad mine@c2").exits(64).says("wrong order");
    refusal("api@a --good mine@c0 --bad other@c2").exits(64).says("builds of one name");
    refusal("api@a --good mine@c77 --bad mine").exits(64).says("no build of mine");
    refusal("api@never --good mine@c0 --bad mine --device box1")
        .exits(3)
        .says("nothing has failed");
    refusal("api@nothing --good mine@c0 --bad mine").exits(3).says("no test matches");
}

#[test]
fn builds_that_do_not_load_are_stepped_over_but_never_guessed_at() {
    let DriverLab { lab, .. } =
        &DriverLab::new("a: fail if env X\nb: fail if env Y\nc: fail if not env Y", &["box"]);
    for (number, variables) in ["", "", "-", "", "X", "-", "X Y"].into_iter().enumerate() {
        let pushed = match variables {
            "-" => format!("push driver junk --name mine --icd x.so --arch any --env N={number}"),
            _ => {
                lab.push_commit(&format!("c{number}"), &format!("BUILD{number} {variables}"));
                continue;
            }
        };
        lab.write("junk/x.so", "no library");
        lab.farm(&format!("{pushed} --commit c{number}")).exits(0);
    }
    let search =
        |test| lab.farm(&format!("bisect api@{test} --suite cts --good mine@c0 --bad mine@c6"));
    search("a").exits(0).says("(commit c4). The last good one is");
    search("b").exits(3).says("No build can be named").says("(commit c5) cannot be tried");
    search("c").exits(64).says("wrong order");
}

#[test]
fn a_sweep_names_the_first_bad_commit_in_its_webhook_and_on_the_pages() {
    let DriverLab { lab, .. } = &DriverLab::new("a: fail if env X\nb", &["box"]);
    let hook = Hook::answering(200);
    lab.push_commit("c0", "BUILD0");
    let options = format!(
        "--suite cts --with-driver mine --retries 1 --title Main --bisect --webhook {}",
        hook.url
    );
    lab.farm(&format!("sweep add nightly {NEVER} {options}")).exits(0);
    lab.farm("sweep run nightly").exits(0);
    push_line(lab, &["", "", "", "X", "", ""]);
    lab.farm("sweep run nightly")
        .exits(1)
        .says("The first bad build for api@a")
        .says("(commit c3)");
    let post = hook.post(|_| true).body;
    assert!(text(&post["text"]).contains("(commit c3)"), "{post}");
    assert_eq!(post["firing"]["comparison"]["culprits"][0]["first_bad"]["commit"], "c3");
    assert_eq!(post["run"]["title"], json!("Main"));
    let token = format!("Bearer {}", lab.create_token("viewer").token);
    for path in ["/", "/runs/2"] {
        let page =
            site::get(&format!("http://{}{path}", lab.address()), &[("authorization", &token)]);
        assert!(page.body().contains("(commit c3)"), "{path}");
    }
}

/// `FARM_BISECTIONS=20` makes that many of each kind, on 64 builds.
#[test]
fn a_planted_fault_is_found_whether_steady_or_flaky() {
    let long_form = std::env::var("FARM_BISECTIONS").ok().map(|count| count.parse().unwrap());
    let (trials, builds) = long_form.map_or((1, 8), |trials| (trials, 64));
    let DriverLab { lab, .. } = &DriverLab::new("unused", &["box"]);
    lab.write("driver/layer.so", std::fs::read(fault_layer::library()).unwrap());
    let flag = |build| lab.path(&format!("fault{build}"));
    for build in 0..builds {
        let fault = format!("--env FAULT_LAYER=corrupt,only={}", flag(build).display());
        lab.push_driver(&format!(
            "--commit c{build} --env OPENCL_LAYERS={{build}}/layer.so {fault}"
        ))
        .exits(0);
    }
    let mut random = fastrand::Rng::with_seed(1);
    for percent in [100, 30] {
        let (mut right, mut steps) = (0, 0);
        for _ in 0..trials {
            let first_bad = random.usize(1..builds);
            for build in 0..builds {
                std::fs::write(
                    flag(build),
                    if build < first_bad { 0 } else { percent }.to_string(),
                )
                .unwrap();
            }
            let (status, found) =
                bisect(lab, "buffer@host_data_copied_at_creation --good mine@c0 --bad mine");
            let is_right = found["first_bad"]["commit"] == format!("c{first_bad}");
            assert!(is_right || status == 3, "c{first_bad} is the first bad one: {found}");
            right += u32::from(is_right);
            steps += found["steps"].as_array().unwrap().len() as u32;
        }
        println!("at {percent} %: {right} of {trials} right, in {} runs each", steps / trials);
        assert!(right * 20 >= trials * 19);
    }
}
