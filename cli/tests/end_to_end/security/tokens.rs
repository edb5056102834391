//! Which token opens which call, and for how long.

use super::connect;
use crate::lab::{Lab, POCL};
use farm_proto::{Connection, FarmUrl, v1};
use prost::Message;
use prost_types::{FileDescriptorSet, ServiceDescriptorProto};
use tonic::Code;
use tonic_health::pb::{
    HealthCheckRequest, health_check_response::ServingStatus, health_client::HealthClient,
};
use tonic_reflection::pb::v1::server_reflection_client::ServerReflectionClient;
use tonic_reflection::pb::v1::{
    ServerReflectionRequest, server_reflection_request::MessageRequest,
};

fn services() -> impl Iterator<Item = ServiceDescriptorProto> {
    let files = FileDescriptorSet::decode(farm_proto::DESCRIPTORS).unwrap().file;
    files.into_iter().flat_map(|file| file.service)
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
        "submitter" runs: submit(spec()), plan(spec()), cancel(run), bisect(v1::BisectRequest::default()),
            import(v1::ImportRequest::default());
        "viewer" runs: watch(run), get_run(run), get_spec(run), list_runs(v1::ListRunsRequest::default()),
            get_results(v1::GetResultsRequest::default()), get_log(v1::GetLogRequest::default()),
            get_live_log(v1::GetLiveLogRequest::default()),
            get_process(v1::GetProcessRequest::default()), get_history(v1::GetHistoryRequest::default()),
            list_flaky(v1::ListFlakyRequest::default());
        "pusher" builds: push(v1::PushRequest::default()), upload_files(tokio_stream::empty()),
            remove_builds(v1::RemoveBuildsRequest::default());
        "agent" builds: fetch_files(v1::FetchFilesRequest::default());
        "viewer" builds: list_builds(v1::ListBuildsRequest {});
        "viewer" sweeps: list_sweeps(v1::ListSweepsRequest {}), get_sweep(v1::GetSweepRequest::default()),
            get_firing(v1::GetFiringRequest::default()), list_pins(v1::ListPinsRequest {});
        "submitter" sweeps: apply_sweeps(v1::ApplySweepsRequest::default()), fire_sweep(v1::SweepRequest::default()),
            set_paused(v1::SetPausedRequest::default()), remove_sweep(v1::SweepRequest::default()),
            set_pinned(v1::SetPinnedRequest::default());
        "any" lab: watch_coordinators(v1::WatchCoordinatorsRequest {});
        "viewer" lab: list_agents(v1::ListAgentsRequest {});
        "submitter" lab: reserve(v1::ReserveRequest::default()), end_reservation(v1::EndReservationRequest::default());
        "admin" lab: set_drained(v1::SetDrainedRequest::default()), list_tokens(v1::ListTokensRequest {}),
            retire(v1::RetireRequest::default()),
            create_token(v1::CreateTokenRequest::default()), revoke_token(v1::RevokeTokenRequest::default());
    }
    codes
}

#[tokio::test]
async fn every_role_against_every_call() {
    let lab = Lab::new();
    let _coordinator = lab.coordinator();
    let declared: usize = services().map(|service| service.method.len()).sum();
    for (role, may) in [
        ("viewer", "viewer"),
        ("submitter", "viewer submitter"),
        ("pusher", "viewer submitter pusher"),
        ("agent", "agent"),
        ("admin", "viewer submitter pusher agent admin"),
    ] {
        let url = lab.create_token(role);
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
        for stranger in [FarmUrl { token: String::new(), ..url.clone() }, url] {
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
    let watch = lab.start(&format!("watch 1 --url {}", urls[1]));
    lab.pid("a");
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
        assert!(!seen.contains(&url.parse::<FarmUrl>().unwrap().token));
    }
}

#[tokio::test]
async fn health_and_reflection_need_no_token() {
    let lab = Lab::new();
    let _coordinator = lab.coordinator();
    let endpoint = tonic::transport::Endpoint::new(format!("http://{}", lab.address()));
    let channel = endpoint.unwrap().connect_lazy();
    let message_request = Some(MessageRequest::ListServices(String::new()));
    let request =
        tokio_stream::once(ServerReflectionRequest { host: String::new(), message_request });
    let answers =
        ServerReflectionClient::new(channel.clone()).server_reflection_info(request).await;
    let listed = format!("{:?}", answers.unwrap().into_inner().message().await.unwrap());
    for service in services().map(|service| format!("farm.v1.{}", service.name())) {
        assert!(listed.contains(&service), "{listed}");
        let request = HealthCheckRequest { service: service.clone() };
        let health = HealthClient::new(channel.clone()).check(request).await.expect(&service);
        assert_eq!(health.get_ref().status(), ServingStatus::Serving);
    }
}
