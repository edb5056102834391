//! The gRPC services. Protobuf types stop here.

mod agents;
mod builds;
mod lab;
mod logs;
mod runs;
mod streams;
mod sweeps;

use crate::engine::Engine;
use crate::error::{Error, ErrorKind};
use crate::lab::{Lab, access::Caller};
use crate::store::StoreError;
use crate::{metrics, web};
use axum::http::{HeaderMap, header::AUTHORIZATION, header::CONTENT_TYPE};
use farm_model::{Role, Run, RunId};
use farm_proto::v1::{agents_server::AgentsServer, lab_server::LabServer, runs_server::RunsServer};
use farm_proto::v1::{builds_server::BuildsServer, sweeps_server::SweepsServer};
use farm_proto::{DESCRIPTORS, MAX_MESSAGE_BYTES};
use streams::Sink;
use tonic::service::{Routes, interceptor::InterceptedService};
use tonic::{Code, Request, Response, Status};

type Answer<T> = Result<Response<T>, Status>;
type Stream<T> = tonic::codegen::BoxStream<T>;

#[derive(Clone)]
struct Services {
    lab: Lab,
}

impl Services {
    fn check<T>(
        &self,
        request: &Request<T>,
        needed: impl Into<Option<Role>>,
    ) -> Result<Caller, Status> {
        Ok(self.lab.access.check(bearer(request.metadata().as_ref()), needed.into())?)
    }

    /// The request's message, if the caller's role covers this one.
    fn admit<T>(&self, request: Request<T>, needed: Role) -> Result<T, Status> {
        self.check(&request, needed).map(|_| request.into_inner())
    }

    /// In a request, 0 is the latest.
    async fn run(&self, number: i64) -> Result<Run, Status> {
        Ok(self.lab.run((number != 0).then_some(RunId(number))).await?)
    }
}

pub fn routes(lab: Lab) -> Routes {
    let (services, gatekeeper) = (Services { lab: lab.clone() }, Services { lab: lab.clone() });
    // Each call checks its own role. This refuses a stranger before the message is read.
    let gate = move |request: Request<()>| gatekeeper.check(&request, None).map(|_| request);
    let agents = AgentsServer::new(services.clone()).max_decoding_message_size(MAX_MESSAGE_BYTES);
    let runs = RunsServer::new(services.clone()).max_decoding_message_size(MAX_MESSAGE_BYTES);
    let builds = BuildsServer::new(services.clone()).max_decoding_message_size(MAX_MESSAGE_BYTES);
    let sweeps = SweepsServer::new(services.clone()).max_decoding_message_size(MAX_MESSAGE_BYTES);
    let http = web::routes(lab.clone()).merge(metrics::routes(lab.clone()));
    let reflection = || {
        tonic_reflection::server::Builder::configure()
            .register_encoded_file_descriptor_set(DESCRIPTORS)
            .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
    };
    let (reporter, health) = tonic_health::server::health_reporter();
    tokio::spawn(report_health(reporter, lab.engine));
    Routes::from(http)
        .add_service(InterceptedService::new(agents, gate.clone()))
        .add_service(InterceptedService::new(builds, gate.clone()))
        .add_service(InterceptedService::new(sweeps, gate.clone()))
        .add_service(InterceptedService::new(runs, gate.clone()))
        .add_service(InterceptedService::new(LabServer::new(services), gate))
        .add_service(health)
        .add_service(reflection().build_v1().expect("the descriptors are generated"))
        .add_service(reflection().build_v1alpha().expect("the descriptors are generated"))
}

/// Serving, except while results cannot be stored.
async fn report_health(reporter: tonic_health::server::HealthReporter, engine: Engine) {
    use tonic_health::ServingStatus::{NotServing, Serving};
    let mut trouble = engine.trouble.clone();
    drop(engine);
    loop {
        let status = if trouble.borrow_and_update().is_some() { NotServing } else { Serving };
        reporter.set_service_status("", status).await;
        for service in ["Agents", "Builds", "Lab", "Runs", "Sweeps"] {
            reporter.set_service_status(format!("farm.v1.{service}"), status).await;
        }
        if trouble.changed().await.is_err() {
            return;
        }
    }
}

impl From<Error> for Status {
    fn from(Error { kind, message }: Error) -> Self {
        let code = match kind {
            ErrorKind::InvalidArgument => Code::InvalidArgument,
            ErrorKind::NotFound => Code::NotFound,
            ErrorKind::AlreadyExists => Code::AlreadyExists,
            ErrorKind::Unauthenticated => Code::Unauthenticated,
            ErrorKind::PermissionDenied => Code::PermissionDenied,
            ErrorKind::FailedPrecondition => Code::FailedPrecondition,
            ErrorKind::ResourceExhausted => Code::ResourceExhausted,
            ErrorKind::Aborted => Code::Aborted,
            ErrorKind::DataLoss => Code::DataLoss,
            ErrorKind::Unavailable => Code::Unavailable,
            ErrorKind::Internal => Code::Internal,
        };
        Self::new(code, message)
    }
}

impl From<StoreError> for Status {
    fn from(error: StoreError) -> Self {
        Error::from(error).into()
    }
}

/// The secret in `Authorization: Bearer SECRET`; empty without one.
pub fn bearer(headers: &HeaderMap) -> &str {
    let header = headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok());
    let parts = header.and_then(|value| value.split_once(' '));
    let parts = parts.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
    parts.map_or("", |(_, secret)| secret.trim())
}

/// gRPC shares the port with the pages, and its clients understand only its own statuses.
pub fn is_grpc(headers: &HeaderMap) -> bool {
    headers.get(CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(b"application/grpc"))
}
