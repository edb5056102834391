//! The web pages, and their data as JSON.

use crate::service::Services;

#[derive(Debug, Clone, Default)]
pub struct Settings {
    /// Anyone who can reach the port may read the pages, without a token.
    pub open: bool,
}

pub fn routes(_services: Services) -> axum::Router {
    axum::Router::new()
}
