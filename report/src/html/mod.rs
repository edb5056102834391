//! What all HTML shares, served or exported, and the `index.html` of an export.
//!
//! The templates in `templates/marks.html` draw verdicts and tallies through the traits here.

mod excerpt;
mod index;
mod marks;
mod text;

pub(crate) use index::write_index;
pub use marks::{Density, Quantity, Share, TallyMarks, VerdictMarks};
pub use text::{Escaper, Lines};

pub const STYLE: &str = include_str!("style.css");
