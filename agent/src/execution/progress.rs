//! Decides which of a lease's tests each process gets, and when the lease is over.

use crate::board::Directive;
use farm_model::Release;
use std::collections::BTreeSet;

#[derive(Default)]
pub struct Progress {
    /// The positions of the tests that have no result yet, and have not been given back.
    untried: Vec<u32>,
    /// How many there were when the current process was given its tests.
    untried_before: Option<usize>,
    one_by_one: bool,
    shortened: bool,
    /// The tests that have been given a second try.
    excused: BTreeSet<u32>,
    /// The number of the current process.
    pub process: u32,
}

impl Progress {
    pub fn new(tests: usize) -> Self {
        Self { untried: (0..tests as u32).collect(), ..Self::default() }
    }

    /// The tests of the next process, if there is to be one.
    pub fn next_batch(&mut self, directive: Directive) -> Option<Vec<u32>> {
        let left = self.untried.len();
        if let Some(before) = self.untried_before.replace(left) {
            // One test that the binary refuses can keep all the others from starting.
            self.one_by_one |= left == before;
            self.process += 1;
        }
        let goes_on = left > 0 && directive == Directive::Continue;
        goes_on.then(|| self.untried[..if self.one_by_one { 1 } else { left }].to_vec())
    }

    /// False if the test has a result already, or was given back.
    pub fn awaits(&self, position: u32) -> bool {
        self.untried.contains(&position)
    }

    pub fn take_result(&mut self, position: u32) {
        self.untried.retain(|untried| *untried != position);
    }

    /// Whether a test that was disturbed is to run again. Only once: it may do the disturbing.
    pub fn excuse(&mut self, position: u32) -> bool {
        self.excused.insert(position)
    }

    /// The tests to give back now. That is done once, when it is known which one is running.
    pub fn shorten(&mut self, directive: Directive, current: Option<u32>) -> Option<Vec<u32>> {
        let current = current.filter(|_| directive == Directive::Shorten && !self.shortened)?;
        self.shortened = true;
        Some(self.untried.extract_if(.., |position| *position != current).collect())
    }

    /// Whether the current process can still give a result that is wanted.
    pub fn wants_more(&self, directive: Directive) -> bool {
        directive != Directive::Stop && !self.untried.is_empty()
    }

    pub fn release(&self) -> Release {
        if self.untried.is_empty() { Release::Finished } else { Release::Returned }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use Directive::{Continue, Shorten, Stop};

    #[test]
    fn what_a_crash_left_untried_goes_to_the_next_process() {
        let mut progress = Progress::new(3);
        assert_eq!((progress.next_batch(Continue), progress.process), (Some(vec![0, 1, 2]), 0));
        progress.take_result(0);
        assert!(!progress.awaits(0) && progress.awaits(1));
        assert_eq!((progress.next_batch(Continue), progress.process), (Some(vec![1, 2]), 1));
        [2, 1].into_iter().for_each(|position| progress.take_result(position));
        assert_eq!((progress.next_batch(Continue), progress.release()), (None, Release::Finished));
    }

    #[test]
    fn after_a_process_without_results_each_test_gets_its_own() {
        let mut progress = Progress::new(3);
        progress.next_batch(Continue);
        for position in 0..3 {
            assert_eq!(progress.next_batch(Continue), Some(vec![position]));
            progress.take_result(position);
        }
    }

    #[test]
    fn shortening_waits_for_a_test_to_start_and_keeps_only_that() {
        let mut progress = Progress::new(4);
        progress.take_result(0);
        assert_eq!(progress.shorten(Continue, Some(1)), None);
        assert_eq!(progress.shorten(Shorten, None), None);
        assert_eq!(progress.shorten(Shorten, Some(1)), Some(vec![2, 3]));
        assert_eq!(progress.shorten(Shorten, Some(2)), None);
        assert!(progress.wants_more(Shorten) && !progress.awaits(2));
        progress.take_result(1);
        assert!(!progress.wants_more(Shorten));
    }

    #[test]
    fn each_test_is_excused_once() {
        let mut progress = Progress::new(2);
        assert_eq!([0, 1, 0].map(|position| progress.excuse(position)), [true, true, false]);
    }

    #[test]
    fn a_withdrawn_lease_starts_no_process_and_is_returned() {
        let mut progress = Progress::new(1);
        assert_eq!([Shorten, Stop].map(|directive| progress.next_batch(directive)), [None, None]);
        assert!(!progress.wants_more(Stop));
        assert_eq!(progress.release(), Release::Returned);
    }
}
