//! The service for builds.

use super::Services;

#[tonic::async_trait]
impl farm_proto::v1::builds_server::Builds for Services {}
