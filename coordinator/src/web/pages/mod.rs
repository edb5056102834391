//! One module for each page: its query, its data, and that data as JSON.

mod capabilities;
mod cell;
mod compare;
mod history;
mod home;
mod lab;
mod matrix;
mod plot;
mod run;
mod runs;
mod timeline;

pub use capabilities::Capabilities;
pub use cell::Cell;
pub use compare::Compare;
pub use history::History;
pub use home::{Boards, Home};
pub use lab::Lab;
pub use matrix::Matrix;
pub use runs::Runs;
pub use timeline::Timeline;

/// A badge of what is no verdict: its class, its glyph and its words.
type Standing = (&'static str, char, &'static str);
