//! `farm doctor` with URLs that lead astray in one way or another.

use super::doctor::doctor;
use crate::lab::{Done, Lab, POCL, wait_until};
use farm_proto::FarmUrl;
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::os::fd::AsRawFd;
use test_postgres::Postgres;

fn examine(lab: &Lab, url: &FarmUrl) -> Done {
    let done = lab.spawn(doctor(lab, &format!("{POCL} --url {}", url.reveal()))).end();
    assert!(!format!("{}{}", done.stdout, done.stderr).contains(&url.token));
    done
}

fn at(listener: &TcpListener) -> FarmUrl {
    format!("http://s3cret@{}", listener.local_addr().unwrap()).parse().unwrap()
}

#[test]
fn a_token_is_judged_by_its_role() {
    let lab = Lab::new();
    let _coordinator = lab.coordinator();
    let agent = lab.url("farm/agent.url");
    examine(&lab, &agent).exits(0).finds("ok", "token", "role agent");
    examine(&lab, &lab.url("farm/admin.url")).exits(0).finds("warning", "token", "role admin");
    let viewer = lab.farm("token create eye --role viewer").stdout.parse().unwrap();
    examine(&lab, &viewer).exits(1).finds("problem", "token", "has the role viewer");
    lab.farm("token revoke eye").exits(0);
    examine(&lab, &viewer).exits(1).finds("problem", "token", "revoked");

    let tls = FarmUrl { tls: true, ..agent.clone() };
    examine(&lab, &tls).exits(1).finds("problem", "coordinator", "speaks plain text");
    let cut = lab.spawn(doctor(&lab, &format!("{POCL} --url http://{}", agent.token))).end();
    assert!(!cut.exits(1).finds("problem", "URL", "cut short").stdout.contains(&agent.token));
}

#[test]
fn a_certificate_that_does_not_fit_is_told_from_a_missing_one() {
    let lab = Lab::new();
    let made = rcgen::generate_simple_self_signed(["farm".to_owned()]).unwrap();
    lab.write("cert.pem", made.cert.pem());
    lab.write("key.pem", made.signing_key.serialize_pem());
    let _coordinator = lab.coordinator_with("--tls-cert cert.pem --tls-key key.pem");
    let url = lab.url("farm/agent.url");
    examine(&lab, &url).exits(0).finds("ok", "coordinator", "the certificate that the URL names");
    for (tls, pin, cause) in [
        (true, Some("0".repeat(64)), "is not the one that the URL names"),
        (true, None, "does not trust its certificate"),
        (false, None, "speaks TLS"),
    ] {
        let done = examine(&lab, &FarmUrl { tls, pin, ..url.clone() });
        done.exits(1).finds("problem", "coordinator", cause);
    }
}

#[test]
fn one_active_coordinator_among_several_is_enough() {
    let (lab, postgres) = (Lab::new(), Postgres::start());
    let options = format!("--listen 127.0.0.1:0 --files shared --database {}", postgres.url());
    let _active = lab.listening(lab.start(&format!("coordinator {options}")));
    let standby = lab.start(&format!("coordinator {options} --state second"));
    standby.says("standing by");
    wait_until("the standby in the URL", || lab.address().contains(','));
    let url = lab.url("farm/agent.url");
    let last = url.each().last().unwrap();
    examine(&lab, &url).exits(0).finds("ok", &last.address, "stands by");
    examine(&lab, &last).exits(1).finds("problem", &last.address, "stands by");
    drop(standby);
    examine(&lab, &url).exits(0).finds("warning", &last.address, "refuses the connection");
}

#[test]
fn a_web_server_is_not_taken_for_a_farm() {
    let (lab, server) = (Lab::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let url = at(&server);
    std::thread::spawn(move || {
        for mut stream in server.incoming().flatten() {
            std::thread::spawn(move || {
                let _ = stream.read(&mut [0; 4096]);
                let _ = stream.write_all(b"HTTP/1.0 404 Not Found\r\n\r\n");
            });
        }
    });
    examine(&lab, &url).exits(1).finds("problem", "coordinator", "is not a farm coordinator");
}

#[test]
fn a_bad_name_a_closed_port_and_a_dropped_connection_differ() {
    let lab = Lab::new();
    let check =
        |url: &FarmUrl, cause| drop(examine(&lab, url).exits(1).finds("problem", "at", cause));
    // Too long for a name, so that no name server is asked.
    check(&format!("http://s3cret@{}:1", "a".repeat(70)).parse().unwrap(), "does not resolve");

    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    // SAFETY: the socket is open. With a queue of one, the kernel drops what follows the first.
    unsafe { libc::listen(listener.as_raw_fd(), 0) };
    let first = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    // A connection's own end holds a port on which nothing listens.
    let closed = FarmUrl { address: first.local_addr().unwrap().to_string(), ..at(&listener) };
    check(&closed, "refuses the connection");
    check(&at(&listener), "times out");
}

#[test]
fn a_server_that_never_answers_is_given_up() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    examine(&Lab::new(), &at(&listener)).exits(1).finds("problem", "at", "does not answer");
}
