//! The agent: finds this machine's drivers, runs leased tests on them and reports the results.
//!
//! It never loads OpenCL itself. Test processes are supervised from plain threads; only the link to
//! the coordinator is asynchronous.

mod agent;
mod board;
mod builtin;
mod config;
pub mod doctor;
mod drivers;
mod execution;
mod health;
mod host;
mod idle;
mod internal;
mod leases;
mod link;
mod live_log;
mod machine;
mod offer;
mod process;
mod pushed;
mod slots;
mod spool;

pub use agent::{Agent, StartError};
pub use config::{Config, DriverConfig, SuiteOffer};
pub use internal::run_internal;
pub use link::Refusal;

/// Locks a mutex. No panic leaves this crate's shared state half changed, so poison is ignored.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
