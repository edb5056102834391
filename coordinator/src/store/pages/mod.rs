//! What the web pages read. Each query follows a key, or reads one column of one run.

mod figures;
mod names;
mod runs;
mod spans;

pub use names::NamedTest;
pub use spans::Span;
