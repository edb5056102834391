//! Tokens, TLS, limits, and what a run may ask of an agent.

use crate::lab::{Lab, POCL};
use farm_model::{Device, DeviceId, Inventory, Reading, Record, Results};
use farm_proto::v1::{self, agent_message::Body as Up, coordinator_message::Body as Down};
use farm_proto::{Connection, Wire};
use tokio_stream::StreamExt;
use tonic::{Code, Status};

fn connect(url: &str) -> Connection {
    Connection::new(&url.parse().unwrap()).unwrap()
}

/// Makes each call with an empty request. Gives its name, the role that it needs, and its code.
async fn every_call(connection: &Connection) -> Vec<(&'static str, &'static str, Code)> {
    let mut codes = Vec::new();
    macro_rules! calls {
        ($($role:literal $service:ident: $($call:ident($request:expr)),*;)*) => {$($(
            let code = connection.$service().$call($request).await.err().map_or(Code::Ok, |s| s.code());
            codes.push((stringify!($call), $role, code));
        )*)*};
    }
    let (run, spec) = (v1::RunRequest::default(), v1::RunSpec::default);
    calls! {
        "agent" agents: connect(tokio_stream::empty()), upload_log(tokio_stream::empty());
        "submitter" runs: submit(spec()), plan(spec()), cancel(run);
        "viewer" runs: watch(run), get_run(run), get_spec(run), list_runs(v1::ListRunsRequest::default()),
            get_results(v1::GetResultsRequest::default()), get_log(v1::GetLogRequest::default()),
            get_process(v1::GetProcessRequest::default()), get_history(v1::GetHistoryRequest::default()),
            list_flaky(v1::ListFlakyRequest::default());
        "pusher" builds: push(v1::PushRequest::default()), upload_files(tokio_stream::empty()),
            remove_builds(v1::RemoveBuildsRequest::default());
        "agent" builds: fetch_files(v1::FetchFilesRequest::default());
        "viewer" builds: list_builds(v1::ListBuildsRequest {});
        "any" lab: watch_coordinators(v1::WatchCoordinatorsRequest {});
        "viewer" lab: list_agents(v1::ListAgentsRequest {});
        "admin" lab: set_drained(v1::SetDrainedRequest::default()), list_tokens(v1::ListTokensRequest {}),
            create_token(v1::CreateTokenRequest::default()), revoke_token(v1::RevokeTokenRequest::default());
    }
    codes
}

#[tokio::test]
async fn every_role_against_every_call() {
    let lab = Lab::new();
    let _coordinator = lab.coordinator();
    let protos =
        ["agents", "builds", "lab", "runs"].map(|name| format!("../proto/farm/v1/{name}.proto"));
    let declared: usize =
        protos.iter().map(|p| std::fs::read_to_string(p).unwrap().matches("  rpc ").count()).sum();
    for (role, may) in [
        ("viewer", "viewer"),
        ("submitter", "viewer submitter"),
        ("pusher", "viewer submitter pusher"),
        ("agent", "agent"),
        ("admin", "viewer submitter pusher agent admin"),
    ] {
        let url = lab.farm(&format!("token create my-{role} --role {role}")).exits(0).stdout;
        let codes = every_call(&connect(&url)).await;
        assert_eq!(codes.len(), declared, "a call is missing from this test");
        for (call, needs, code) in codes {
            assert_ne!(code, Code::Unauthenticated, "{role} {call}");
            assert_eq!(
                code == Code::PermissionDenied,
                needs != "any" && !may.contains(needs),
                "{role} {call}"
            );
        }
        lab.farm(&format!("token revoke my-{role}")).exits(0);
        for stranger in [url, format!("http://{}", lab.address())] {
            assert!(
                every_call(&connect(&stranger))
                    .await
                    .iter()
                    .all(|call| call.2 == Code::Unauthenticated)
            );
        }
    }
}

#[test]
fn revoking_ends_open_streams_and_no_secret_is_stored_or_shown() {
    let lab = Lab::with("a: pid ~/a; hang");
    let coordinator = lab.coordinator();
    let urls = [("box", "agent"), ("eye", "viewer")].map(|(name, role)| {
        lab.farm(&format!("token create {name} --role {role}")).exits(0).stdout
    });
    let agent = lab.agent("box1", &format!("{POCL} --url {}", urls[0]));
    lab.farm("submit --suite cts --detach").exits(0);
    let watch = (lab.start(&format!("watch 1 --url {}", urls[1])), lab.pid("a")).0;
    watch.says("done");
    let mut seen = lab.farm("token list").says("eye").stdout;
    for (name, holder) in [("eye", watch), ("box", agent)] {
        lab.farm(&format!("token revoke {name}")).exits(0);
        seen += &holder.end().exits(64).says("revoked").stderr;
    }
    for file in ["farm.db", "farm.db-wal"] {
        seen += &String::from_utf8_lossy(
            &std::fs::read(lab.path("farm/coordinator").join(file)).unwrap(),
        );
    }
    seen += &coordinator.stderr();
    for url in urls.iter().chain([&lab.read("farm/admin.url")]) {
        assert!(!seen.contains(&url.parse::<farm_proto::FarmUrl>().unwrap().token));
    }
}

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
    let mut runs = connect(&lab.read("farm/admin.url")).runs();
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

/// Connects as an agent that has one device and speaks the protocol by hand.
async fn pose_as_agent(lab: &Lab, hello: v1::Hello, then: Vec<Up>) -> Result<u64, Status> {
    let messages = [Up::Hello(hello)]
        .into_iter()
        .chain(then)
        .map(|body| v1::AgentMessage { body: Some(body) });
    let messages = tokio_stream::iter(messages.collect::<Vec<_>>()).chain(tokio_stream::pending());
    let mut answers =
        connect(&lab.read("farm/agent.url")).agents().connect(messages).await?.into_inner();
    loop {
        if let Some(Down::Acknowledged(number @ 1..)) = answers.message().await?.unwrap().body {
            return Ok(number);
        }
    }
}

fn hello(agent: &str, device_of: &str) -> v1::Hello {
    let device = Device {
        id: DeviceId::new(device_of, "pocl", 0),
        target: "x/y".into(),
        ..Device::default()
    };
    let inventory =
        Inventory { agent: agent.into(), devices: vec![device], ..Inventory::default() };
    v1::Hello {
        oldest_revision: 1,
        inventory: inventory.to_wire(),
        spool_id: "mine".into(),
        ..Default::default()
    }
}

#[tokio::test]
async fn an_agent_reports_only_on_its_own_leases() {
    let lab = Lab::with("a: pid ~/a; hang");
    let coordinator = lab.coordinator();
    let agent = lab.agent("box1", POCL);
    let submit = (lab.start("submit --suite cts"), lab.pid("a")).0;
    let forged = || {
        let attempts =
            vec![farm_model::AttemptReport { reading: Reading::pass(), ..Default::default() }];
        let results = Record::Results(Results {
            lease: farm_model::LeaseId(1),
            attempts,
            ..Results::default()
        });
        vec![Up::Records(v1::Records { records: vec![v1::Record::new(1, results)] })]
    };
    assert_eq!(
        pose_as_agent(&lab, hello("other", "box1"), forged()).await.unwrap_err().code(),
        Code::InvalidArgument
    );
    assert_eq!(pose_as_agent(&lab, hello("other", "other"), forged()).await.unwrap(), 1);
    let chunk = v1::LogChunk {
        agent: "box1".into(),
        attempt: Some(v1::AttemptId { lease: 1, position: 0 }),
        ..Default::default()
    };
    let upload =
        connect(&lab.read("farm/agent.url")).agents().upload_log(tokio_stream::once(chunk)).await;
    assert_eq!(upload.unwrap_err().code(), Code::NotFound);
    drop(agent);
    coordinator.says("agent box1 has left");
    assert_eq!(pose_as_agent(&lab, hello("box1", "box1"), forged()).await.unwrap(), 1);
    lab.farm("cancel 1").exits(0);
    submit.end().exits(3).verdicts("a=not_run");
}

#[tokio::test]
async fn unequal_versions_work_together_or_say_why_not() {
    let lab = Lab::new();
    let _coordinator = lab.coordinator();
    let unknown_kind = v1::Record { number: 5, lease: 1, body: None };
    let later = vec![Up::Records(v1::Records { records: vec![unknown_kind] })];
    assert_eq!(pose_as_agent(&lab, hello("new", "new"), later).await.unwrap(), 5);
    let too_new = v1::Hello { oldest_revision: 99, ..hello("newer", "newer") };
    let refusal = pose_as_agent(&lab, too_new, Vec::new()).await.unwrap_err();
    assert!(refusal.message().contains("upgrade the coordinator"), "{refusal}");
}

#[tokio::test]
async fn health_and_reflection_need_no_token() {
    use tonic_reflection::pb::v1::server_reflection_client::ServerReflectionClient;
    use tonic_reflection::pb::v1::{
        ServerReflectionRequest, server_reflection_request::MessageRequest,
    };
    let lab = Lab::new();
    let _coordinator = lab.coordinator();
    let channel = tonic::transport::Endpoint::new(format!("http://{}", lab.address()))
        .unwrap()
        .connect_lazy();
    let request = tonic_health::pb::HealthCheckRequest { service: "farm.v1.Runs".into() };
    let health =
        tonic_health::pb::health_client::HealthClient::new(channel.clone()).check(request).await;
    assert_eq!(
        health.unwrap().get_ref().status(),
        tonic_health::pb::health_check_response::ServingStatus::Serving
    );
    let message_request = Some(MessageRequest::ListServices(String::new()));
    let request =
        tokio_stream::once(ServerReflectionRequest { host: String::new(), message_request });
    let answers = ServerReflectionClient::new(channel).server_reflection_info(request).await;
    let services = format!("{:?}", answers.unwrap().into_inner().message().await.unwrap());
    assert!(
        ["Agents", "Lab", "Runs"].iter().all(|name| services.contains(&format!("farm.v1.{name}")))
    );
}
