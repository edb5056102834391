//! The gRPC services. Protobuf types stop here.

mod agents;
mod builds;
mod lab;
mod logs;
mod lookup;
mod runs;
mod streams;
mod submission;
mod sweeps;
mod watch;

use crate::access::Access;
use crate::engine::Engine;
use crate::log_files::LogFiles;
use crate::store::{Store, StoreError};
use crate::{Settings, metrics, web};
use axum::http::{HeaderMap, header::CONTENT_TYPE};
use farm_proto::v1::{agents_server::AgentsServer, lab_server::LabServer, runs_server::RunsServer};
use farm_proto::v1::{builds_server::BuildsServer, sweeps_server::SweepsServer};
use farm_proto::{DESCRIPTORS, FarmUrl, MAX_MESSAGE_BYTES};
use std::path::PathBuf;
use std::sync::Arc;
use streams::Sink;
use tonic::service::{Routes, interceptor::InterceptedService};
use tonic::{Request, Response, Status};

type Answer<T> = Result<Response<T>, Status>;
type Stream<T> = tonic::codegen::BoxStream<T>;

#[derive(Clone)]
pub struct Services {
    pub engine: Engine,
    pub store: Store,
    pub access: Access,
    pub logs: LogFiles,
    /// The folder of logs and uploads, which several coordinators may share.
    pub files: PathBuf,
    pub settings: Arc<Settings>,
    /// As other machines reach this coordinator, less the token.
    pub url: FarmUrl,
    /// Of all the lab's coordinators; empty where there can be only one.
    pub addresses: tokio::sync::watch::Receiver<Vec<String>>,
    pub stopping: tokio::sync::watch::Receiver<bool>,
}

impl Services {
    pub fn routes(self) -> Routes {
        // Each call checks its own role. This refuses a stranger before the message is read.
        let access = self.access.clone();
        let gate = move |request: Request<()>| access.authenticate(&request).map(|_| request);
        let agents = AgentsServer::new(self.clone()).max_decoding_message_size(MAX_MESSAGE_BYTES);
        let runs = RunsServer::new(self.clone()).max_decoding_message_size(MAX_MESSAGE_BYTES);
        let builds = BuildsServer::new(self.clone()).max_decoding_message_size(MAX_MESSAGE_BYTES);
        let sweeps = SweepsServer::new(self.clone()).max_decoding_message_size(MAX_MESSAGE_BYTES);
        let http = web::routes(self.clone()).merge(metrics::routes(self.clone()));
        let reflection = || {
            tonic_reflection::server::Builder::configure()
                .register_encoded_file_descriptor_set(DESCRIPTORS)
                .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
        };
        let (reporter, health) = tonic_health::server::health_reporter();
        tokio::spawn(report_health(reporter, self.engine.clone()));
        Routes::from(http)
            .add_service(InterceptedService::new(agents, gate.clone()))
            .add_service(InterceptedService::new(builds, gate.clone()))
            .add_service(InterceptedService::new(sweeps, gate.clone()))
            .add_service(InterceptedService::new(runs, gate.clone()))
            .add_service(InterceptedService::new(LabServer::new(self), gate))
            .add_service(health)
            .add_service(reflection().build_v1().expect("the descriptors are generated"))
            .add_service(reflection().build_v1alpha().expect("the descriptors are generated"))
    }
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

impl From<StoreError> for Status {
    fn from(error: StoreError) -> Self {
        let message = format!("the coordinator's database failed: {error}");
        if error.is_transient() { Self::unavailable(message) } else { Self::internal(message) }
    }
}

/// gRPC shares the port with the pages, and its clients understand only its own statuses.
pub fn is_grpc(headers: &HeaderMap) -> bool {
    headers.get(CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(b"application/grpc"))
}
