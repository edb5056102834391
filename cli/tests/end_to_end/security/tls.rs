//! The coordinator's certificate, and the clients' trust in it.

use crate::lab::{Lab, POCL};

#[test]
fn beyond_loopback_tls_is_the_default_and_the_certificate_is_pinned() {
    let lab = Lab::with("a");
    let start = |options: &str| {
        lab.listening(
            lab.start(&format!("coordinator --listen 0.0.0.0:0 --advertise 127.0.0.1 {options}")),
        )
    };
    let coordinator = start("");
    let _agent = lab.agent("box1", POCL);
    let url = lab.read("farm/admin.url");
    let (unpinned, pin) = url.trim().split_once("/sha256-").unwrap();
    lab.farm(&format!("submit --suite cts --url {url}")).exits(0);
    lab.farm(&format!("runs --url {unpinned}/sha256-{}", "0".repeat(64)))
        .exits(3)
        .says("certificate is not the one");
    lab.farm(&format!("runs --url {unpinned}")).exits(3).says("certificate");
    lab.farm(&format!("runs --url {}", unpinned.replace("https", "http"))).exits(3);
    drop(coordinator);
    drop(start(""));
    assert!(lab.read("farm/admin.url").contains(pin), "pasted URLs stay good");
    drop(start("--plaintext"));
    assert!(lab.read("farm/admin.url").starts_with("http://"));

    let own = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    lab.write("own.pem", own.cert.pem());
    lab.write("own.key", own.signing_key.serialize_pem());
    let _coordinator = start("--tls-cert own.pem --tls-key own.key");
    lab.farm("runs --url farm/admin.url").exits(0);
    let mut by_authority = lab.command(&format!(
        "runs --url {}",
        lab.read("farm/admin.url").split("/sha256").next().unwrap()
    ));
    by_authority.env("SSL_CERT_FILE", lab.path("own.pem"));
    lab.spawn(by_authority).end().exits(0);
}
