//! Builds.

use crate::service::Services;

#[derive(Debug, Clone, Default)]
pub struct Settings {}

/// Runs while this coordinator schedules a lab, and may be dropped at any await.
pub async fn upkeep(_services: Services) {}
