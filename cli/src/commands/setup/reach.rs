//! Follows the way to a coordinator step by step: name, port, TLS, farm, token. The token is sent
//! only once the other end has turned out to be a farm, and no call changes or joins anything.

use farm_agent::doctor::Finding;
use farm_proto::{Connection, FarmUrl, WRONG_CERTIFICATE, describe, v1};
use std::io::ErrorKind;
use std::net::SocketAddr;
use std::time::Duration;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::timeout;
use tonic::{Code, Status};

const PATIENCE: Duration = Duration::from_secs(10);
const COPY_AGAIN: &str = "copy the whole line in the coordinator's agent.url again";

/// A cause and the next step.
type Fault = (String, String);

enum Duty {
    /// With the address that answered.
    Active(SocketAddr),
    /// With the coordinator's own reason.
    Off(String),
}

pub async fn examine(url: &FarmUrl) -> Vec<Finding> {
    // In a line that is cut short before its `@`, what looks like the host is the token.
    if url.token.is_empty() {
        return vec![Finding::problem("the URL", "holds no token, or is cut short", COPY_AGAIN)];
    }
    let mut answers = Vec::new();
    for url in url.each() {
        answers.push((approach(&url).await, url));
    }
    // An agent needs only the active one of several coordinators.
    let active = answers.iter().find(|(answer, _)| matches!(answer, Ok(Duty::Active(_))));
    let mut findings = Vec::new();
    for (answer, url) in &answers {
        let thing = format!("the coordinator at {url}");
        findings.push(match (answer, active) {
            (Ok(Duty::Active(peer)), _) => protection(thing, url, *peer),
            (Ok(Duty::Off(reason)), Some(_)) => Finding::ok(thing, format!("answers: {reason}")),
            (Ok(Duty::Off(reason)), None) => Finding::problem(
                thing,
                format!("does not serve: {reason}"),
                format!("see its log; if another one is active, {COPY_AGAIN}"),
            ),
            (Err((cause, next)), Some(_)) => Finding::warning(thing, cause, next),
            (Err((cause, next)), None) => Finding::problem(thing, cause, next),
        });
    }
    if let Some((_, url)) = active {
        findings.push(token(url).await);
    }
    findings
}

/// Gets as far as being asked for a token.
async fn approach(url: &FarmUrl) -> Result<Duty, Fault> {
    let (stream, peer) = connect(url).await?;
    let stranger = FarmUrl { token: String::new(), ..url.clone() };
    let status = match ask_to_work(&stranger).await {
        Err(status) if status.code() == Code::Unauthenticated => return Ok(Duty::Active(peer)),
        Err(status) if is_off_duty(&status) => return Ok(Duty::Off(status.message().into())),
        Err(status) => status,
        Ok(()) => Status::unknown("it asks for no token"),
    };
    let said = describe(&status);
    let other_port = "check the port against the coordinator's --listen, and any proxy between";
    let (cause, next) = if said.contains(WRONG_CERTIFICATE) {
        let next = format!("if it has a new certificate or state folder, {COPY_AGAIN}");
        (WRONG_CERTIFICATE.into(), next)
    } else if url.tls && (said.contains("certificate") || said.contains("certs")) {
        let next =
            format!("{COPY_AGAIN}, with its /sha256-…; or name its authority in SSL_CERT_FILE");
        (format!("this machine does not trust its certificate ({said})"), next)
    } else {
        match (overhear(stream).await, url.tls) {
            (Speech::Tls, false) => ("speaks TLS, and the URL says http".into(), COPY_AGAIN.into()),
            (Speech::Http, true) if said.contains("corrupt message") => {
                ("speaks plain text, and the URL says https".into(), COPY_AGAIN.into())
            }
            (Speech::Silence, _) => {
                let next = format!("see whether it is stuck; {other_port}");
                ("takes the connection, but does not answer".into(), next)
            }
            _ => (format!("is not a farm coordinator ({said})"), other_port.into()),
        }
    };
    Err((cause, next))
}

/// A proxy with nothing behind it gives the same code, but not a coordinator's words.
fn is_off_duty(status: &Status) -> bool {
    status.code() == Code::Unavailable && status.message().contains("coordinator")
}

async fn connect(url: &FarmUrl) -> Result<(TcpStream, SocketAddr), Fault> {
    let fault = |cause: &str, next: &str| (cause.to_owned(), next.to_owned());
    let has_port = url.address.rsplit_once(':').is_some_and(|(_, port)| !port.ends_with(']'));
    let usual_port = if url.tls { 443 } else { 80 };
    let address =
        if has_port { url.address.clone() } else { format!("{}:{usual_port}", url.address) };
    let peers: Vec<_> = match tokio::net::lookup_host(address).await {
        Ok(peers) => peers.collect(),
        Err(error) if error.kind() == ErrorKind::InvalidInput => {
            return Err(fault(&format!("is no host and port: {error}"), COPY_AGAIN));
        }
        Err(error) => {
            let next = "put a name or address that this machine knows into the URL; \
                        the coordinator's --advertise does so for new URLs";
            return Err(fault(&format!("its name does not resolve ({error})"), next));
        }
    };
    let connect =
        async { TcpStream::connect(&peers[..]).await.and_then(|s| Ok((s.peer_addr()?, s))) };
    match timeout(PATIENCE, connect).await {
        Ok(Ok((peer, stream))) => Ok((stream, peer)),
        Ok(Err(error)) if error.kind() == ErrorKind::ConnectionRefused => Err(fault(
            "refuses the connection: nothing listens on that port",
            "start farm coordinator there, with a --listen that other machines can reach",
        )),
        Ok(Err(error)) => Err(fault(
            &format!("cannot be reached: {error}"),
            "check this machine's network and routes, and that the other is up",
        )),
        Err(_) => Err(fault(
            "the connection times out",
            "check that its machine is up, and that no firewall drops that port",
        )),
    }
}

enum Speech {
    Tls,
    Http,
    Other,
    Silence,
}

/// What a server answers to a plain request. One that speaks TLS sends an alert, or says so.
async fn overhear(mut stream: TcpStream) -> Speech {
    let mut answer = Vec::new();
    let exchange = async {
        stream.write_all(b"GET /healthz HTTP/1.0\r\n\r\n").await?;
        stream.take(4096).read_to_end(&mut answer).await
    };
    let timed_out = timeout(PATIENCE / 2, exchange).await.is_err();
    let text = String::from_utf8_lossy(&answer).to_lowercase();
    match answer[..] {
        [] if timed_out => Speech::Silence,
        [0x15, 0x03, ..] => Speech::Tls,
        _ if text.split(' ').nth(1) == Some("400") && text.contains("https") => Speech::Tls,
        _ if text.starts_with("http/") => Speech::Http,
        _ => Speech::Other,
    }
}

fn protection(thing: String, url: &FarmUrl, peer: SocketAddr) -> Finding {
    match (url.tls, &url.pin) {
        (true, Some(_)) => Finding::ok(thing, "answers, with the certificate that the URL names"),
        (true, None) => Finding::ok(thing, "answers, with a certificate that this machine trusts"),
        (false, _) if peer.ip().is_loopback() => Finding::ok(thing, "answers"),
        (false, _) => Finding::warning(
            thing,
            "answers in plain text, so tokens cross the network in the clear",
            "start it without --plaintext, and copy its agent.url again",
        ),
    }
}

/// Succeeds if the token may be an agent's. An empty upload is refused only after that is checked.
async fn ask_to_work(url: &FarmUrl) -> Result<(), Status> {
    let mut agents = Connection::new(url).map_err(Status::unknown)?.agents();
    match timeout(PATIENCE, agents.upload_log(tokio_stream::empty())).await {
        Ok(Err(status)) if status.code() != Code::InvalidArgument => Err(status),
        Ok(_) => Ok(()),
        Err(_) => Err(Status::deadline_exceeded("no answer")),
    }
}

async fn is_admin(url: &FarmUrl) -> bool {
    let Ok(mut lab) = Connection::new(url).map(|link| link.lab()) else { return false };
    matches!(timeout(PATIENCE, lab.list_tokens(v1::ListTokensRequest {})).await, Ok(Ok(_)))
}

async fn token(url: &FarmUrl) -> Finding {
    let thing = "the URL's token";
    let next =
        "use the coordinator's agent.url, or what farm token create NAME --role agent prints";
    match ask_to_work(url).await {
        Ok(()) if is_admin(url).await => {
            Finding::warning(thing, "has the role admin, and tests can read an agent's files", next)
        }
        Ok(()) => Finding::ok(thing, "has the role agent"),
        Err(status) => {
            let said = describe(&status).replace(&url.token, "…");
            Finding::problem(thing, format!("cannot join an agent: {said}"), next)
        }
    }
}
