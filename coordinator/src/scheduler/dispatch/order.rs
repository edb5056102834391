//! Where the queue's order gives way, to make a run shorter.

use crate::scheduler::column::OpenColumn;
use crate::scheduler::queue::{Class, Rank};

impl OpenColumn {
    /// The test to lease when this one is first in the queue. Both are for the same purpose.
    pub(super) fn in_place_of(&self, first: Rank) -> Rank {
        match first.class {
            Class::Early => {
                self.critical_test().filter(|test| test.demand == first.demand).unwrap_or(first)
            }
            _ => first,
        }
    }

    /// A test so long that the run ends when it does, unless an exclusive one must go before it.
    fn critical_test(&self) -> Option<Rank> {
        let longest = self.queue.first_from(Class::Exclusive)?;
        let is_critical = self.costs.calibrate(longest.estimate()) >= self.length();
        (longest.class == Class::Ordinary && is_critical).then_some(longest)
    }
}
