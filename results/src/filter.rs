//! Picks the rows of a matrix that someone wants to see.

use crate::{Cell, Matrix};
use farm_model::{Outcome, Verdict};

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::VariantArray)]
pub enum Filter {
    /// Has an unexpected failure that is a regression.
    New,
    /// Has a verdict other than pass, warn or skip.
    Failing,
    /// Its outcome is not the same in all columns, `not_run` aside.
    Differing,
    /// Has another outcome than its reference, or is new to a target that has run before.
    Changed,
    Flaky,
}

/// Beside the filters' bits, a row has one for being listed, and one for each outcome.
const LISTED: u16 = 1 << 7;
const FIRST_OUTCOME: u16 = 8;

impl Filter {
    pub const ALL: &[Self] = <Self as strum::VariantArray>::VARIANTS;

    fn bit(self) -> u16 {
        1 << self as u16
    }
}

impl Matrix {
    pub fn has_changed(&self, cell: &Cell, column: usize) -> bool {
        let is_new = self.is_new_test(cell) && self.previous(column).is_some();
        cell.is_listed() && (is_new || cell.was().is_some())
    }

    /// A base driver is asked only about failures, so its silence says nothing of the others.
    pub(crate) fn is_new_test(&self, cell: &Cell) -> bool {
        let has_base = self.run.has_base_driver();
        let was_asked = !has_base || self.is_against_named_run || cell.status.outcome.is_failure();
        cell.status.ran && cell.earlier.is_none() && was_asked
    }

    /// Of `rows`, those that are listed in these columns, with this verdict if there is one, and
    /// that meet every filter. Also, by [`Filter`], how many of them meet each.
    pub fn pick(
        &self,
        rows: impl IntoIterator<Item = usize>,
        columns: &[usize],
        filters: &[Filter],
        verdict: Option<Verdict>,
    ) -> (Vec<usize>, [u64; Filter::ALL.len()]) {
        let mut met = vec![0; self.rows().len()];
        for &column in columns {
            let bits = self.columns[column].judged(|cell| self.bits(cell, column, verdict));
            let places = self.columns[column].places.iter();
            met.iter_mut().zip(places).for_each(|(met, place)| *met |= bits[usize::from(*place)]);
        }
        let wanted = filters.iter().fold(LISTED, |bits, filter| bits | filter.bit());
        let (mut picked, mut counts) = (Vec::new(), [0; _]);
        for row in rows {
            let differs = (met[row] >> FIRST_OUTCOME).count_ones() > 1;
            let met = met[row] | (Filter::Differing.bit() * u16::from(differs));
            if met & wanted == wanted {
                picked.push(row);
                (0..).zip(&mut counts).for_each(|(bit, count)| *count += u64::from(met >> bit & 1));
            }
        }
        (picked, counts)
    }

    /// The rows that any column lists.
    pub fn listed_rows(&self) -> Vec<usize> {
        self.pick(self.rows(), &Vec::from_iter(0..self.columns.len()), &[], None).0
    }

    fn bits(&self, cell: &Cell, column: usize, verdict: Option<Verdict>) -> u16 {
        let status = cell.status;
        let bits = [
            (LISTED, cell.is_listed() && verdict.is_none_or(|verdict| verdict == status.verdict)),
            (Filter::New.bit(), cell.is_new_failure()),
            (Filter::Failing.bit(), status.counted && !status.verdict.is_fine()),
            (Filter::Changed.bit(), self.has_changed(cell, column)),
            (Filter::Flaky.bit(), status.counted && status.verdict.is_flake()),
            (1 << (FIRST_OUTCOME + status.outcome as u16), status.outcome != Outcome::NotRun),
        ];
        bits.into_iter().filter(|(_, holds)| *holds).map(|(bit, _)| bit).sum()
    }
}
