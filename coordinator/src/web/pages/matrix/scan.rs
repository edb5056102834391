//! Goes through a sheet for the rows that a view picks, and adds them up.

use super::view::{Filter, View};
use crate::store::Sheet;
use crate::web::comparison::Comparison;
use crate::web::problem::{Problem, Result};
use farm_model::{Outcome, Tally, Verdict};
use farm_report::html::VerdictMarks;
use farm_report::wording::is_flake;
use regex::RegexBuilder;

const LONGEST_SEARCH: usize = 1000;

pub struct Scan<'a> {
    pub sheet: &'a Sheet,
    pub earlier: Option<&'a Comparison>,
    pub columns: &'a [usize],
}

#[derive(Default)]
pub struct Picked {
    pub rows: Vec<usize>,
    /// For each filter, the rows that would be picked with it on.
    pub with_filter: [u64; Filter::ALL.len()],
}

/// Some rows' results in one column.
#[derive(Clone, Default)]
pub struct Sum {
    pub tally: Tally,
    pub new_failures: u64,
}

impl Scan<'_> {
    pub fn pick(&self, view: &View) -> Result<Picked> {
        let too_long =
            || Problem::bad_request(format!("a search has {LONGEST_SEARCH} bytes at most"));
        if view.q.len() > LONGEST_SEARCH {
            return Err(too_long());
        }
        let word = |word| RegexBuilder::new(&regex::escape(word)).case_insensitive(true).build();
        let words: std::result::Result<Vec<_>, _> = view.q.split_whitespace().map(word).collect();
        let (words, wanted) = (words.map_err(|_| too_long())?, view.filters());
        let allows =
            |asked: &Option<String>, name| asked.as_ref().is_none_or(|asked| asked == name);
        let groups = self.sheet.groups.iter();
        let groups =
            groups.filter(|g| allows(&view.suite, &g.suite) && allows(&view.group, &g.name));
        let matches = |row: &usize| {
            words.iter().all(|word| word.is_match(self.sheet.name(*row)))
                && view.claim.as_ref().is_none_or(|claim| self.sheet.claims(*row).contains(claim))
        };
        let named: Vec<_> = groups.flat_map(|group| group.rows.clone()).filter(matches).collect();
        let mut picked = Picked::default();
        for alike in self.stretches(&named) {
            let met = self.filters_met(alike[0], view.verdict);
            let Some(met) = met.filter(|met| met & wanted == wanted) else { continue };
            picked.rows.extend(alike);
            for (filter, count) in Filter::ALL.iter().zip(&mut picked.with_filter) {
                *count += if met & filter.bit() == 0 { 0 } else { alike.len() as u64 };
            }
        }
        Ok(picked)
    }

    /// The rows in stretches, each of which its first can stand for.
    fn stretches<'r>(&self, rows: &'r [usize]) -> impl Iterator<Item = &'r [usize]> {
        rows.chunk_by(|a, b| match self.earlier {
            Some(earlier) => earlier.are_alike(*a, *b),
            None => self.sheet.are_alike(*a, *b),
        })
    }

    /// None if the row has no result in the columns, or none with the verdict.
    fn filters_met(&self, row: usize, verdict: Option<Verdict>) -> Option<u8> {
        let (mut met, mut outcomes, mut is_there) = (0, 0_u8, false);
        let mut note = |filter: Filter, holds: bool| met |= filter.bit() * u8::from(holds);
        for &column in self.columns {
            let Some(now) = self.sheet.get(row, column) else { continue };
            is_there |= verdict.is_none_or(|verdict| verdict == now.verdict);
            outcomes |= u8::from(now.outcome != Outcome::NotRun) << now.outcome as u8;
            note(Filter::Failing, !now.verdict.is_fine());
            note(Filter::Flaky, is_flake(now.verdict));
            if let Some(earlier) = self.earlier {
                note(Filter::Changed, earlier.has_changed(row, column, now));
                note(Filter::New, earlier.is_new_failure(row, column, now));
            }
        }
        note(Filter::Differing, outcomes.count_ones() > 1);
        is_there.then_some(met)
    }

    /// One for each column.
    pub fn sums(&self, rows: &[usize]) -> Vec<Sum> {
        let mut counts = vec![([0_u64; Verdict::ALL.len()], 0); self.columns.len()];
        for alike in self.stretches(rows) {
            let (row, weight) = (alike[0], alike.len() as u64);
            for (&column, (verdicts, new)) in self.columns.iter().zip(&mut counts) {
                let Some(now) = self.sheet.get(row, column) else { continue };
                verdicts[now.verdict as usize] += weight;
                let is_new = self.earlier.is_some_and(|e| e.is_new_failure(row, column, now));
                *new += weight * u64::from(is_new);
            }
        }
        let sum = |(verdicts, new_failures): ([u64; _], u64)| {
            let counts = Verdict::ALL.iter().copied().zip(verdicts).filter(|(_, count)| *count > 0);
            Sum { tally: Tally(counts.collect()), new_failures }
        };
        counts.into_iter().map(sum).collect()
    }
}
