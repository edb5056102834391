//! The web pages, and their data as JSON.

use crate::service::Services;

#[derive(Debug, Clone, Default)]
pub struct Settings {}

pub fn routes(_services: Services) -> axum::Router {
    axum::Router::new()
}
