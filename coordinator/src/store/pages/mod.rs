//! What the web pages read. Each query follows a key, or reads one column of one run.

mod figures;
mod names;
mod runs;
mod sheet;
mod sheet_draft;
mod spans;

pub use names::NamedTest;
pub use sheet::Sheet;
pub use spans::Span;
