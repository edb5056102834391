//! `/metrics`, for Prometheus.

use crate::service::Services;

pub fn routes(_services: Services) -> axum::Router {
    axum::Router::new()
}
