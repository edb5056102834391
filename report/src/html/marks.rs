//! Verdicts and tallies as glyphs, words and bars. Colour only repeats what those say.

use crate::wording::{self, BY_URGENCY};
use farm_model::{Tally, Verdict};
use std::fmt;

pub trait VerdictMarks {
    fn glyph(&self) -> char;
    fn words(&self) -> &'static str;
}

impl VerdictMarks for Verdict {
    fn glyph(&self) -> char {
        match self {
            Self::Pass => '✓',
            Self::Warn => '!',
            Self::Skip => '»',
            Self::ExpectedFail => '⊘',
            Self::KnownFlake => '∼',
            Self::Flake => '≈',
            Self::UnexpectedImprovement => '↑',
            Self::Fail => '✕',
            Self::Crash => '✸',
            Self::Timeout => '◷',
            Self::NotRun => '?',
        }
    }

    fn words(&self) -> &'static str {
        match self {
            Self::ExpectedFail => "expected fail",
            Self::KnownFlake => "known flake",
            Self::UnexpectedImprovement => "improved",
            Self::NotRun => "not run",
            _ => self.as_str(),
        }
    }
}

/// One verdict's part of a tally, and its place in a bar, in percent.
pub struct Share {
    pub verdict: Verdict,
    pub count: u64,
    pub start: f64,
    pub width: f64,
}

/// One failure among 100,000 results must still be seen.
const LEAST_WIDTH: f64 = 2.0;

pub trait TallyMarks {
    /// The most urgent first.
    fn shares(&self) -> Vec<Share>;
    /// What stands for the whole tally where there is room for one count. Failures of several kinds
    /// count as one.
    fn foremost(&self) -> Option<(Verdict, u64)>;
    /// `2 fail, 118 pass`.
    fn in_words(&self) -> String;
}

impl TallyMarks for Tally {
    fn shares(&self) -> Vec<Share> {
        let present = BY_URGENCY.into_iter().filter(|verdict| self.count(*verdict) > 0);
        let spare = 100.0 - LEAST_WIDTH * present.clone().count() as f64;
        let mut end = 0.0;
        let share = |verdict| {
            let (count, start) = (self.count(verdict), end);
            let width = LEAST_WIDTH + spare * count as f64 / self.total() as f64;
            end += width;
            Share { verdict, count, start, width }
        };
        present.map(share).collect()
    }

    fn foremost(&self) -> Option<(Verdict, u64)> {
        let verdict = BY_URGENCY.into_iter().find(|verdict| self.count(*verdict) > 0)?;
        Some(match self.failures() {
            failures if failures > self.count(verdict) => (Verdict::Fail, failures),
            _ => (verdict, self.count(verdict)),
        })
    }

    fn in_words(&self) -> String {
        let words = |share: &Share| format!("{} {}", share.count.grouped(), share.verdict.words());
        self.shares().iter().map(words).collect::<Vec<_>>().join(", ")
    }
}

pub trait Quantity: fmt::Display {
    /// `12,345`.
    fn grouped(&self) -> String {
        let mut digits = self.to_string();
        for place in (1..digits.len()).rev().skip(2).step_by(3) {
            digits.insert(place, ',');
        }
        digits
    }

    /// `1 test`, `12,345 tests`.
    fn of(&self, noun: &str) -> String {
        wording::count(self.grouped(), noun)
    }
}

impl Quantity for u64 {}
impl Quantity for usize {}

/// How much room each column of a matrix has. It prints as a class of the table.
#[derive(Clone, Copy, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Density {
    /// Fits a phone.
    Few,
    /// Fits a desktop.
    Several,
    /// A glyph for each cell.
    Many,
}

impl Density {
    pub fn of(columns: usize) -> Self {
        match columns {
            0..=3 => Self::Few,
            4..=7 => Self::Several,
            _ => Self::Many,
        }
    }

    pub fn is_tight(&self) -> bool {
        *self == Self::Many
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::collections::BTreeSet;

    #[test]
    fn no_two_verdicts_share_a_glyph() {
        let glyphs: BTreeSet<_> = Verdict::ALL.iter().map(Verdict::glyph).collect();
        assert_eq!(glyphs.len(), Verdict::ALL.len());
    }

    #[test]
    fn a_rare_failure_is_seen() {
        let tally = Tally([(Verdict::Pass, 1_234_567), (Verdict::Crash, 1)].into());
        let [crash, pass] = &tally.shares()[..] else { panic!("there are two verdicts") };
        assert!(crash.width >= LEAST_WIDTH && (pass.start + pass.width - 100.0).abs() < 1e-9);
        assert_eq!(tally.in_words(), "1 crash, 1,234,567 pass");
        assert_eq!([999_u64.grouped(), 1000_u64.grouped()], ["999", "1,000"]);
    }
}
