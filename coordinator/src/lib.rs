//! The coordinator: plans runs, schedules them across agents, and stores and serves their results.

mod access;
mod engine;
mod limits;
mod log_files;
mod planning;
mod scheduler;
mod server;
mod service;
mod store;
mod tls;

pub use server::{
    Config, Coordinator, DEFAULT_LEASE_TIME, StartError, has_database, running_coordinator,
};
pub use tls::Security;
