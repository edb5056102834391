//! Firings from start to message.

use super::hook::{Hook, SECRET};
use super::{NEVER, firing, show};
use crate::lab::{Lab, OCLGRIND, POCL, text};
use serde_json::json;

#[test]
fn a_regression_reaches_a_webhook_that_fails_at_first_and_across_a_kill() {
    let lab = Lab::with("a: fail <!channel> @here https://x.test if exists ~/broken\nb: pass");
    let (coordinator, hook) = (lab.coordinator(), Hook::answering(0));
    let _agent = lab.agent("box", POCL);
    lab.farm(&format!("sweep add nightly {NEVER} --suite cts --retries 1 --webhook {}", hook.url))
        .exits(0);
    lab.farm("sweep run nightly").exits(0).verdicts("a=pass b=pass");
    lab.write("broken", "");
    lab.farm("sweep run nightly")
        .exits(1)
        .says("run 2: 1 regression (after run 1)")
        .says("pass → fail api@a");

    let first = hook.post(|post| post.answered == 0);
    hook.answer(302);
    coordinator.says("302");
    let log = coordinator.stderr();
    drop(coordinator);
    hook.answer(200);
    let _coordinator = lab.coordinator();
    let told = firing(&lab, "nightly", |firing| firing["delivery"]["delivered_at"].is_string());
    assert_eq!(told["run"], 2);

    let posts = hook.posts();
    assert_eq!(posts.iter().filter(|post| post.answered == 200).count(), 1);
    for post in posts {
        assert!(post.head.starts_with(&format!("post /hooks/{SECRET} ")), "{}", post.head);
        assert!(post.head.contains(&format!("idempotency-key: {}", told["id"])));
        assert_eq!(post.body, first.body);
    }
    let (message, url) = (text(&first.body["text"]), format!("http://{}/runs/2", lab.address()));
    assert!(
        message.starts_with(&format!("Sweep `nightly`, run 2: 1 regression\n{url}\n")),
        "{message}"
    );
    assert!(message.contains("`api@a` pass → fail") && message.contains("channel"), "{message}");
    assert!(["<!", "@here", "https://"].iter().all(|live| !message.contains(live)), "{message}");
    let broken = &first.body["firing"]["comparison"]["targets"][0]["broken"][0];
    assert_eq!((&broken["test"], &broken["before_run"]), (&json!("api@a"), &json!(1)));
    for shown in [log, show(&lab, "nightly").to_string(), lab.farm("sweep show nightly").stdout] {
        assert!(shown.contains("nightly") && !shown.contains(SECRET), "{shown}");
    }
}

#[test]
fn an_absent_vendor_is_reported_and_the_others_have_their_night() {
    let lab = Lab::with("a: pass");
    let (coordinator, hook) = (lab.coordinator(), Hook::answering(200));
    let options = "--suite cts --device driver=pocl --device driver=oclgrind";
    lab.farm(&format!("sweep add nightly {NEVER} {options} --webhook {}", hook.url)).exits(0);
    lab.farm("sweep run nightly").exits(3).says("no run started: no agent is connected");
    hook.post(|post| post.body["firing"]["state"] == "not_started");

    let (_stays, leaves) = (lab.agent("one", POCL), lab.agent("two", OCLGRIND));
    lab.farm("sweep run nightly").exits(0).verdicts("a=pass a=pass");
    drop(leaves);
    coordinator.says("two has left");
    lab.farm("sweep run nightly").exits(3).says("oclgrind/simulator is missing").verdicts("a=pass");
    let body = hook.post(|post| post.body["firing"]["run"] == 2).body;
    assert_eq!(body["firing"]["comparison"]["missing_targets"], json!(["oclgrind/simulator"]));
    assert_eq!(body["firing"]["comparison"]["unmatched_selectors"], json!(["driver=oclgrind"]));
    assert_eq!(hook.posts().len(), 2, "the good night is not told");
}

#[test]
fn a_schedule_fires_skips_while_its_run_is_open_and_goes_on_after_a_kill() {
    let lab = Lab::with("a: await ~/go");
    let coordinator = lab.coordinator();
    let _agent = lab.agent("box", POCL);
    lab.farm("sweep add often --schedule *·*·*·*·*·* --suite cts").exits(0);
    firing(&lab, "often", |firing| firing["summary"] == "skipped: run 1 had not ended");
    lab.farm("sweep run often").exits(3).says("already under way as run 1");
    drop(coordinator);
    let _coordinator = lab.coordinator();
    lab.write("go", "");
    let second =
        firing(&lab, "often", |firing| firing["run"] == 2 && firing["state"] == "finished");
    assert_eq!(second["comparison"]["previous_run"], 1);
    lab.farm("sweep pause often").exits(0);
    lab.farm("sweep list").exits(0).says("often * * * * * * UTC paused cts");
    lab.farm("sweep resume often").exits(0).says("next due");
    lab.farm("sweep remove often").exits(0);
    lab.farm("sweep show often").exits(64).says("no sweep is named often");
    lab.farm("matrix 2").exits(0);
}

#[test]
fn a_run_is_cancelled_at_the_deadline_and_reported() {
    let lab = Lab::with("a: hang");
    let (_coordinator, hook) = (lab.coordinator(), Hook::answering(200));
    let _agent = lab.agent("box", POCL);
    lab.write("hook.url", format!("{}\r\n", hook.url));
    lab.farm(&format!("sweep add nightly {NEVER} --suite cts --deadline 2s --webhook hook.url"))
        .exits(0);
    lab.farm("sweep run nightly --out hook.url").exits(64).says("cannot write to hook.url");
    assert_eq!(show(&lab, "nightly")["firings"], json!([]));
    assert_eq!(lab.farm("sweep run nightly --detach").exits(0).stdout, "1\n");
    let body = hook.post(|_| true).body;
    assert_eq!(body["firing"]["summary"], "run 1 hit its deadline: nothing to compare, 1 not run");
    lab.farm("watch 1").exits(3).verdicts("a=not_run");
}

#[test]
fn each_night_tests_the_latest_push_of_a_driver_against_the_last() {
    let lab = Lab::with("a: fail if env BROKEN");
    lab.write(
        "driver/libgrind.so",
        std::fs::read("/usr/lib/oclgrind/liboclgrind-rt-icd.so").unwrap(),
    );
    let _coordinator = lab.coordinator();
    let _agent = lab.agent("box", &format!("{POCL} --allow-pushed"));
    let push = "push driver driver --name mine --icd libgrind.so";
    lab.farm(push).exits(0);
    let options = "--suite cts --retries 0 --with-driver mine --each-device";
    lab.farm(&format!("sweep add nightly {NEVER} {options}")).exits(0);
    lab.farm("sweep run nightly").exits(0);
    lab.farm(&format!("{push} --env BROKEN=1")).exits(0);
    let second = lab.farm("sweep run nightly").exits(1);
    second.says("simulator: 1 regression driver build");
}

#[test]
fn a_webhook_over_tls_needs_a_trusted_certificate() {
    // Any server with TLS will do, and a second coordinator is one. Whatever it answers proves the handshake.
    let (lab, chat) = (Lab::new(), Lab::new());
    let own = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    chat.write("own.pem", own.cert.pem());
    chat.write("own.key", own.signing_key.serialize_pem());
    let _server = chat.coordinator_with("--tls-cert own.pem --tls-key own.key");
    let coordinator = lab.coordinator();
    lab.farm(&format!("sweep add nightly {NEVER} --webhook https://{}/healthz", chat.address()))
        .exits(0);
    lab.farm("sweep run nightly").exits(3);
    coordinator.says("its certificate is not trusted");
    drop(coordinator);
    let mut trusting = lab.coordinator_command("");
    trusting.env("SSL_CERT_FILE", chat.path("own.pem"));
    let _coordinator = lab.listening(lab.spawn(trusting));
    firing(&lab, "nightly", |firing| {
        let delivery = &firing["delivery"];
        delivery["delivered_at"].is_string()
            || text(&delivery["failure"]).starts_with("it answered")
    });
}

#[test]
fn a_test_that_skipped_itself_can_regress_and_one_from_a_skips_file_is_new() {
    let lab = Lab::with("own: skip; fail if exists ~/broken\nlisted: fail");
    let _coordinator = lab.coordinator();
    let _agent = lab.agent("box", POCL);
    lab.write("skips.txt", "listed\n");
    let add = format!("sweep add nightly {NEVER} --suite cts --retries 0 --replace");
    lab.farm(&format!("{add} --skips skips.txt")).exits(0);
    lab.farm("sweep run nightly").exits(0);
    lab.write("broken", "");
    lab.farm(&add).exits(0);
    lab.farm("sweep run nightly")
        .exits(1)
        .says("skip → fail api@own")
        .says("new → fail api@listed");
}
