//! What a lab's operator decides, beyond where the coordinator listens and stores.

use crate::{lab::builds, power_cycles, sweeps, web};

#[derive(Debug, Clone, Default)]
pub struct Settings {
    pub builds: builds::Settings,
    pub power_cycles: power_cycles::Settings,
    pub sweeps: sweeps::Settings,
    pub web: web::Settings,
}
