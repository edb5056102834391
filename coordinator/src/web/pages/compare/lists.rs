//! Sorts the differences between two runs into the lists of `farm diff`.

use crate::store::Sheet;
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

impl Entry {
    /// `pass → timeout`, if the verdicts do not say so.
    pub fn hidden_outcomes(&self) -> Option<String> {
        let (was, now) = self.was.zip(self.now).filter(|(was, now)| was.outcome != now.outcome)?;
        let is_hidden = [was, now].iter().any(|gist| gist.verdict != gist.outcome.into());
        is_hidden.then(|| format!("{} → {}", was.outcome, now.outcome))
    }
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
    pub fn add_outcomes(&mut self, runs: &Comparison, columns: &[usize]) {
        let (before, after) = (&runs.before.sheet, &runs.after.sheet);
        let rows: Vec<_> = after.rows().collect();
        // New tests that fail come first, and the others in a second round.
        for is_second in [false, true] {
            for alike in rows.chunk_by(|a, b| runs.are_alike(*a, *b)) {
                let mut shifts = Vec::new();
                for &column in columns {
                    let (was, now) = (runs.was(alike[0], column), after.get(alike[0], column));
                    let change = now.and_then(|now| runs.change(alike[0], column, now));
                    let is_quiet_newcomer =
                        was.is_none() && now.is_some_and(|now| !now.outcome.is_failure());
                    if is_quiet_newcomer == is_second {
                        self.count_pairs(was.zip(now), alike.len() as u64);
                        shifts.extend(Shift::of(column, was, now, change));
                    }
                }
                for &row in alike {
                    shifts.iter().for_each(|shift| self.add_shift(after, row, shift));
                }
            }
        }
        for &row in &runs.vanished_rows {
            for &column in columns {
                let was = runs.columns[column].and_then(|earlier| before.get(row, earlier));
                if let Some(shift) = Shift::of(column, was, None, None) {
                    self.add_shift(before, row, &shift);
                }
            }
        }
    }

    fn count_pairs(&mut self, pair: Option<(Gist, Gist)>, count: u64) {
        match pair {
            Some((was, now)) if was.ran && now.ran => self.compared += count,
            Some(_) => self.not_compared += count,
            None => {}
        }
    }

    fn add_shift(&mut self, sheet: &Sheet, row: usize, shift: &Shift) {
        let Shift { kind, column, was, now, why } = *shift;
        self.add(kind, column, || {
            let (suite, _, test) = sheet.key(row);
            let (suite, test, detail) = (suite.into(), test.into(), why.map(Into::into));
            Entry { suite, test, column, was, now, detail }
        });
    }
}

/// An entry, less its test.
#[derive(Clone, Copy)]
struct Shift {
    kind: Kind,
    column: usize,
    was: Option<Gist>,
    now: Option<Gist>,
    why: Option<&'static str>,
}

impl Shift {
    fn of(
        column: usize,
        was: Option<Gist>,
        now: Option<Gist>,
        change: Option<Change>,
    ) -> Option<Self> {
        let (kind, why) = match (change, was, now) {
            (Some(Change::Regression), ..) => (Kind::Regressions, None),
            (Some(Change::Fix), ..) => (Kind::Fixes, None),
            (Some(Change::Other(why)), ..) => (Kind::OtherChanges, why),
            (None, Some(_), None) => (Kind::VanishedTests, None),
            (None, None, Some(_)) => (Kind::NewTests, None),
            _ => return None,
        };
        Some(Self { kind, column, was, now, why })
    }
}
