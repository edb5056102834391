//! What the web pages read. Each query follows a key, reads one column of one run, or goes once
//! through the catalogue of tests.

mod figures;
mod names;
mod search;
mod spans;

pub use names::NamedTest;
pub(super) use spans::store_lost;
pub use spans::{Span, SpanState};
