//! What a run found, and what has changed: the one place that says so. No I/O.
//!
//! A [`Matrix`] has a [`Cell`] for each test in each column. [`LastKnown`] gives the cells their
//! references, and every count, filter and list of differences is read off the cells.

pub mod bisection;

mod again;
mod builder;
mod cell;
mod claims;
mod counts;
mod diff;
mod figures;
mod filter;
mod history;
mod last_known;
mod matrix;
mod noise;
mod priority;
mod result;
mod scope;
mod signature;
mod triage;

pub use builder::MatrixBuilder;
pub use cell::{Age, Cell, Change, Reference, Status};
pub use claims::{Claim, ClaimStatus, weigh_claims};
pub use counts::{Counts, counted};
pub use diff::{Diff, DiffList, Difference};
pub use filter::Filter;
pub use history::{DriverChanges, Flakiness, HistoryEntry, own_measurements};
pub use last_known::LastKnown;
pub use matrix::{Group, Matrix};
pub use priority::{Candidate, ChangedTests, Priorities, prioritise};
pub use result::{Past, TestResult};
pub use scope::{Scope, counterparts, is_base_of, is_same_target, setup_changes};
pub use signature::{Signature, signature};
pub use triage::clusters;
