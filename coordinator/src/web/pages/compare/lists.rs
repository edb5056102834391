//! Sorts the differences between two runs into the lists of `farm diff`.

use crate::web::comparison::Comparison;
use farm_report::{Change, Gist};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Regressions,
    Fixes,
    OtherChanges,
    Slower,
    LessAccurate,
    NewTests,
    VanishedTests,
}

impl Kind {
    pub const ALL: [Self; 7] = {
        use Kind::*;
        [Regressions, Fixes, OtherChanges, Slower, LessAccurate, NewTests, VanishedTests]
    };

    pub fn title(&self) -> &'static str {
        match self {
            Self::Regressions => "Regressions",
            Self::Fixes => "Fixes",
            Self::OtherChanges => "Other changes",
            Self::Slower => "Slower",
            Self::LessAccurate => "Less accurate",
            Self::NewTests => "New tests",
            Self::VanishedTests => "Vanished tests",
        }
    }

    /// Whether it goes by times and measurements, which sheets do not hold.
    pub fn is_figure(&self) -> bool {
        matches!(self, Self::Slower | Self::LessAccurate)
    }
}

/// One test in one pair of columns.
pub struct Entry {
    pub suite: String,
    pub test: String,
    /// Of the later run.
    pub column: usize,
    pub was: Option<Gist>,
    pub now: Option<Gist>,
    pub detail: Option<String>,
}

/// Counts every difference, and keeps those that are shown.
pub struct Lists {
    /// For each of the later run's columns, by kind.
    pub counts: Vec<[usize; Kind::ALL.len()]>,
    pub totals: [usize; Kind::ALL.len()],
    pub entries: [Vec<Entry>; Kind::ALL.len()],
    pub compared: u64,
    pub not_compared: u64,
    /// The one list that is shown, if not all are, and the places in it.
    only: Option<Kind>,
    shown: std::ops::Range<usize>,
}

impl Lists {
    pub fn new(columns: usize, only: Option<Kind>, shown: std::ops::Range<usize>) -> Self {
        let (counts, totals, entries) = (vec![[0; _]; columns], [0; _], Default::default());
        Self { counts, totals, entries, compared: 0, not_compared: 0, only, shown }
    }

    pub fn add(&mut self, kind: Kind, column: usize, entry: impl FnOnce() -> Entry) {
        let total = &mut self.totals[kind as usize];
        if self.only.is_none_or(|only| only == kind) && self.shown.contains(total) {
            self.entries[kind as usize].push(entry());
        }
        *total += 1;
        self.counts[column][kind as usize] += 1;
    }

    /// All but the figures. `columns` have counterparts.
    pub fn add_outcomes(&mut self, comparison: &Comparison, columns: &[usize]) {
        let (before, after) = (&comparison.before.sheet, &comparison.after.sheet);
        let entry =
            |(suite, _, test): (&str, &str, &str), column, was, now, detail: Option<&str>| {
                let (suite, test, detail) = (suite.into(), test.into(), detail.map(Into::into));
                Entry { suite, test, column, was, now, detail }
            };
        let cells =
            || after.rows().flat_map(|row| columns.iter().map(move |column| (row, *column)));
        let mut has_other_new_tests = false;
        for (row, column) in cells() {
            let (was, now) = (comparison.was(row, column), after.get(row, column));
            if let Some((was, now)) = was.zip(now) {
                *(if was.ran && now.ran { &mut self.compared } else { &mut self.not_compared }) +=
                    1;
            }
            let (kind, detail) =
                match (now.and_then(|now| comparison.change(row, column, now)), was, now) {
                    (Some(Change::Regression), ..) => (Kind::Regressions, None),
                    (Some(Change::Fix), ..) => (Kind::Fixes, None),
                    (Some(Change::Other(why)), ..) => (Kind::OtherChanges, why),
                    (None, Some(_), None) => (Kind::VanishedTests, None),
                    (None, None, Some(now)) if now.outcome.is_failure() => (Kind::NewTests, None),
                    (None, None, Some(_)) => {
                        has_other_new_tests = true;
                        continue;
                    }
                    _ => continue,
                };
            self.add(kind, column, || entry(after.key(row), column, was, now, detail));
        }
        // New tests that fail come first.
        for (row, column) in cells().take_while(|_| has_other_new_tests) {
            let now = after.get(row, column).filter(|now| !now.outcome.is_failure());
            if now.is_some() && comparison.was(row, column).is_none() {
                self.add(Kind::NewTests, column, || entry(after.key(row), column, None, now, None));
            }
        }
        for &row in &comparison.vanished_rows {
            for &column in columns {
                let was = comparison.columns[column].and_then(|earlier| before.get(row, earlier));
                if was.is_some() {
                    self.add(Kind::VanishedTests, column, || {
                        entry(before.key(row), column, was, None, None)
                    });
                }
            }
        }
    }
}
