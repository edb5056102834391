//! One module for each page: its query, its data, and that data as JSON.

mod capabilities;
pub(super) mod causes;
mod compare;
mod history;
mod home;
mod lab;
mod live;
mod matrix;
mod plot;
mod result;
mod run;
mod runs;
mod search;
mod timeline;

pub use capabilities::Capabilities;
pub use causes::{Causes, KnownClusters};
pub use compare::Compare;
pub use history::History;
pub use home::{Boards, Home};
pub use lab::LabPage;
pub use live::LivePage;
pub use matrix::{MatrixPage, MatrixQuery};
pub use result::{ResultPage, ResultQuery};
pub use run::{column_named, columns_named};
pub use runs::{KnownChanges, Runs};
pub use search::Search;
pub use timeline::Timeline;

use farm_model::Verdict;
use farm_report::html::VerdictMarks;

/// What every page uses. The traits are for its template.
mod prelude {
    pub use super::run::{RunControls, RunMarks};
    pub use crate::lab::access::Action;
    pub use crate::web::moment::Moment;
    pub use crate::web::page::{BUSY, IDLE, NoQuery, Page};
    pub use crate::web::problem::{Problem, Result};
    pub use crate::web::visitor::Visitor;
    pub(super) use crate::web::{Site, links};
    pub use askama::Template;
    pub use farm_report::html::{Density, Lines, Quantity, TallyMarks, VerdictMarks};
    pub use serde::Deserialize;
    pub use serde_json::{Value, json};
}

/// How a state that is no verdict is shown.
#[derive(Clone, Copy)]
pub struct Badge {
    class: &'static str,
    glyph: char,
    words: &'static str,
}

impl Badge {
    const RUNNING: Self = Self::new("running", '▸', "running");

    /// With the colour and the glyph of a verdict.
    fn like(verdict: Verdict, words: &'static str) -> Self {
        Self::new(verdict.as_str(), verdict.glyph(), words)
    }

    const fn new(class: &'static str, glyph: char, words: &'static str) -> Self {
        Self { class, glyph, words }
    }
}
