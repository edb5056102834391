//! What counts, and the sums of it.

use crate::{Age, Change, Matrix};
use farm_model::{Tally, Verdict};
use std::collections::BTreeMap;
use strum::VariantArray;

/// Of a test's verdict and then its subtests', those that count. Each failure counts once, so a
/// test with subtests counts only where its verdict says something that none of theirs does.
pub fn counted(verdicts: &[Verdict]) -> &[Verdict] {
    match verdicts {
        [test, subtests @ ..] if !counts_itself(*test, subtests.iter().copied()) => subtests,
        _ => verdicts,
    }
}

/// No kind of verdict is lost from a tally by this, so it never changes an exit status.
pub(crate) fn counts_itself(test: Verdict, subtests: impl Iterator<Item = Verdict>) -> bool {
    let explains = |subtest: Verdict| match test {
        Verdict::Pass | Verdict::Skip => true,
        Verdict::ExpectedFail => subtest == test || subtest.is_failure(),
        _ => subtest == test,
    };
    !subtests.into_iter().any(explains)
}

/// Some results, added up.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Counts {
    pub verdicts: Tally,
    changes: [u64; Change::VARIANTS.len()],
    /// The unexpected failures, by [`Age`].
    pub ages: [u64; 3],
    pub weakened: u64,
    pub unconfirmed: u64,
}

impl Counts {
    pub fn with_change(&self, change: Change) -> u64 {
        self.changes[change as usize]
    }

    pub fn changes(&self) -> BTreeMap<Change, u64> {
        Change::VARIANTS.iter().copied().zip(self.changes).collect()
    }

    /// The results that have a reference.
    pub fn compared(&self) -> u64 {
        self.changes.iter().sum::<u64>() - self.with_change(Change::NoReference)
    }

    pub fn of_age(&self, age: Age) -> u64 {
        self.ages[age as usize]
    }
}

impl<'a> std::iter::Sum<&'a Self> for Counts {
    fn sum<I: Iterator<Item = &'a Self>>(parts: I) -> Self {
        let mut sum = Self::default();
        for part in parts {
            sum.verdicts.merge(&part.verdicts);
            sum.changes.iter_mut().zip(part.changes).for_each(|(sum, count)| *sum += count);
            sum.ages.iter_mut().zip(part.ages).for_each(|(sum, count)| *sum += count);
            sum.weakened += part.weakened;
            sum.unconfirmed += part.unconfirmed;
        }
        sum
    }
}

impl Matrix {
    pub fn count(&self, rows: impl IntoIterator<Item = usize>, column: usize) -> Counts {
        let cells = &self.columns[column];
        let mut numbers = vec![0; cells.distinct.len() + 1];
        rows.into_iter().for_each(|row| numbers[usize::from(cells.places[row])] += 1);
        let mut counts = Counts::default();
        for (cell, &number) in cells.distinct.iter().zip(&numbers[1..]).filter(|(_, n)| **n > 0) {
            counts.changes[cell.change() as usize] += number * u64::from(cell.is_listed());
            if cell.status.counted {
                *counts.verdicts.0.entry(cell.status.verdict).or_default() += number;
                cell.age().inspect(|age| counts.ages[*age as usize] += number);
                counts.weakened += number * u64::from(cell.status.weakened);
                counts.unconfirmed += number * u64::from(cell.status.unconfirmed);
            }
        }
        counts
    }

    /// One for each column.
    pub fn count_columns(&self, rows: impl IntoIterator<Item = usize> + Clone) -> Vec<Counts> {
        (0..self.columns.len()).map(|column| self.count(rows.clone(), column)).collect()
    }

    pub fn total(&self) -> Counts {
        self.count_columns(self.rows()).iter().sum()
    }
}
