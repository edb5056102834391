//! One thing that the doctor has looked at.

use serde::Serialize;
use std::fmt::Display;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Level {
    Ok,
    /// An agent works, though perhaps not as its owner expects.
    Warning,
    /// An agent cannot start, join, or use something that it has been given.
    Problem,
}

#[derive(Debug, Clone, Serialize)]
pub struct Finding {
    pub level: Level,
    pub thing: String,
    /// How the thing is, and why.
    pub cause: String,
    /// Absent only where all is well.
    pub next_step: Option<String>,
}

impl Finding {
    pub fn ok(thing: impl Display, state: impl Display) -> Self {
        let (thing, cause) = (thing.to_string(), state.to_string());
        Self { level: Level::Ok, thing, cause, next_step: None }
    }

    pub fn warning(thing: impl Display, cause: impl Display, next_step: impl Display) -> Self {
        Self { level: Level::Warning, ..Self::problem(thing, cause, next_step) }
    }

    pub fn problem(thing: impl Display, cause: impl Display, next_step: impl Display) -> Self {
        let next_step = Some(next_step.to_string());
        Self { level: Level::Problem, next_step, ..Self::ok(thing, cause) }
    }
}
