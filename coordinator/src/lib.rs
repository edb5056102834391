//! The coordinator: plans runs, schedules them across agents, and stores and serves their results.

mod backup;
mod engine;
mod error;
mod lab;
mod limits;
mod log_files;
mod metrics;
mod planning;
mod power_cycles;
mod scheduler;
mod server;
mod service;
mod settings;
mod shared_file;
mod store;
mod sweeps;
mod tasks;
mod tls;
mod web;

pub use backup::{BackupError, backup, restore};
pub use lab::builds::Settings as BuildSettings;
pub use power_cycles::{Rule as PowerCycleRule, Settings as PowerCycleSettings};
pub use server::{
    DEFAULT_LEASE_TIME, Daemon, DaemonConfig, LocalCoordinator, ServerError, Storage, has_database,
    running_coordinator,
};
pub use settings::Settings;
pub use store::Database;
pub use sweeps::Settings as SweepSettings;
pub use tls::Security;
pub use web::Settings as WebSettings;
