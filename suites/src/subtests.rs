//! The subtests of one reading: each name once, in the order of appearance, in bounded memory.

use crate::reason::{quote, with_detail};
use farm_model::{Outcome, Subtest};
use std::collections::HashMap;

/// Far more than any real test prints.
const LIMIT: usize = 20_000;

#[derive(Default)]
pub struct Subtests {
    list: Vec<Subtest>,
    positions: HashMap<String, usize>,
}

impl Subtests {
    /// A name that comes again keeps its worst outcome.
    pub fn add(&mut self, name: &str, outcome: Outcome, reason: Option<String>) {
        // Beyond the limit, one entry stands for the rest, so that no failure is lost.
        let overflows = self.list.len() >= LIMIT && !self.contains(name);
        let name = if overflows { "(further subtests)".into() } else { shortened(name) };
        let subtest = Subtest { name: name.clone(), outcome, reason };
        let position = *self.positions.entry(name).or_insert(self.list.len());
        match self.list.get_mut(position) {
            Some(known) if outcome.severity() > known.outcome.severity() => *known = subtest,
            Some(_) => {}
            None => self.list.push(subtest),
        }
    }

    pub fn contains(&self, name: &str) -> bool {
        self.positions.contains_key(name)
    }

    pub fn worst(&self) -> Option<&Subtest> {
        self.list.iter().rev().max_by_key(|subtest| subtest.outcome.severity())
    }

    /// How many failed, and why the first did.
    pub fn failures(&self) -> Option<String> {
        let mut failed = self.list.iter().filter(|subtest| subtest.outcome.is_failure());
        let first = failed.next()?;
        let count = format!("{} of {} failed", failed.count() + 1, self.list.len());
        Some(quote(&with_detail(&format!("{count}, first {}", first.name), first.reason.clone())))
    }

    pub fn take(&mut self) -> Vec<Subtest> {
        std::mem::take(self).list
    }
}

fn shortened(name: &str) -> String {
    farm_model::text::shorten(name, 500).into_owned()
}
