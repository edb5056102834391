//! What an update did, and how that is told.

use crate::error::shown;
use farm_model::Expected;
use farm_model::text::printable;
use std::fmt;
use std::path::PathBuf;

/// The most lines of one list. The files themselves have the rest.
const MOST_LINES: usize = 40;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Update {
    pub targets: Vec<TargetUpdate>,
    /// Entries of the baseline for all targets that match no test of the run.
    pub unmatched: Vec<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct TargetUpdate {
    pub target: String,
    pub written: Vec<PathBuf>,
    /// By the name of the test or row.
    pub edits: Vec<(String, Edit)>,
    /// Entries of the target's own baseline that match no test of the run. They stay.
    pub unmatched: Vec<String>,
    /// Results that say nothing, because the lab was at fault.
    pub not_run: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Edit {
    Added(Expected),
    Changed {
        from: Expected,
        to: Expected,
    },
    /// No longer expected to fail.
    Fixed(Expected),
    /// A line for a whole row has given way to lines for its tests.
    Row(Expected),
    Flake(FlakeCause),
}

/// Why a test went into the flakes file.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FlakeCause {
    Flaked,
    /// No one status covers the target's columns.
    ColumnsDisagree,
    /// No line of a baseline can hold the name.
    Name,
}

impl fmt::Display for Update {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.targets.is_empty() {
            writeln!(f, "The run has no target, so nothing changed.")?;
        }
        for update in &self.targets {
            let written: Vec<_> = update.written.iter().map(|path| shown(path)).collect();
            let target = printable(&update.target);
            match &written[..] {
                [] => writeln!(f, "{target}: no change")?,
                _ => writeln!(f, "{target}: wrote {}", written.join(" and "))?,
            }
            list(f, update.edits.iter().map(|(name, edit)| describe(name, *edit)))?;
            if update.not_run > 0 {
                writeln!(f, "  not run, so left as they were: {}", update.not_run)?;
            }
            unmatched(f, &target, &update.unmatched)?;
        }
        unmatched(f, "all targets", &self.unmatched)
    }
}

fn describe(name: &str, edit: Edit) -> String {
    const DISAGREE: &str = "the target's devices disagree";
    let status = |expected| match expected {
        Expected::AnyFailure => format!("{expected}, as {DISAGREE}"),
        _ => expected.to_string(),
    };
    let (verb, detail) = match edit {
        Edit::Added(to) => ("added", status(to)),
        Edit::Changed { from, to } => ("changed", format!("{from} → {}", status(to))),
        Edit::Fixed(from) => ("fixed", format!("was {from}")),
        Edit::Row(from) => ("row", format!("was {from}; now recorded by test")),
        Edit::Flake(FlakeCause::Flaked) => ("flake", "its outcome varies".into()),
        Edit::Flake(FlakeCause::ColumnsDisagree) => ("flake", DISAGREE.into()),
        Edit::Flake(FlakeCause::Name) => ("flake", "a baseline cannot hold this name".into()),
    };
    format!("{verb:8}{} ({detail})", printable(name))
}

fn unmatched(f: &mut fmt::Formatter<'_>, owner: &str, names: &[String]) -> fmt::Result {
    if !names.is_empty() {
        writeln!(f, "{owner}: these entries match no test of the run, and were kept:")?;
    }
    list(f, names.iter().map(|name| printable(name).into_owned()))
}

fn list(f: &mut fmt::Formatter<'_>, lines: impl ExactSizeIterator<Item = String>) -> fmt::Result {
    let more = lines.len().saturating_sub(MOST_LINES);
    lines.take(MOST_LINES).try_for_each(|line| writeln!(f, "  {line}"))?;
    if more > 0 { writeln!(f, "  and {more} more") } else { Ok(()) }
}
