//! The service for sweeps.

use super::Services;

#[tonic::async_trait]
impl farm_proto::v1::sweeps_server::Sweeps for Services {}
