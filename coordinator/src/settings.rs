//! What a lab's operator decides, beyond where the coordinator listens and stores.

use crate::{lab::builds, sweeps, web};

#[derive(Debug, Clone, Default)]
pub struct Settings {
    pub builds: builds::Settings,
    pub sweeps: sweeps::Settings,
    pub web: web::Settings,
}
