//! Finds the first of a line of builds on which a test fails, though it may fail only at times.
//!
//! A failure proves a build bad, while a pass only makes it likelier to be good, by more the more
//! often the bad builds fail. So each place has a weight, and the search ends when one has nearly
//! all of it. The first build is a suspect too: it is said to be good, and that must be shown.

use std::collections::BTreeSet;

/// Of all the weight, what the answer must have.
const CERTAINTY: f64 = 0.998;
/// A step is repeated until a bad build would pass every try with only this chance.
const MISS: f64 = 0.15;
const MOST_TRIES_AT_ONCE: u32 = 20;
const FAILURES_FOR_A_RATE: u32 = 8;
/// The first bad build has this many tries to show that it fails much like the later ones.
const CONFIRMING_TRIES: u32 = 40;
/// A test that has no answer after this many tries fails too seldom.
const MOST_TRIES: u32 = 600;

#[derive(Debug, Clone, Copy, Default)]
struct Tried {
    passes: u32,
    failures: u32,
    is_unusable: bool,
}

impl Tried {
    fn tries(self) -> u32 {
        self.passes + self.failures
    }

    fn rate(self) -> f64 {
        f64::from(self.failures) / f64::from(self.tries().max(1))
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Finding {
    /// The test fails from `first_bad` on. Any builds between the two could not be tried.
    Between {
        last_good: usize,
        first_bad: usize,
    },
    /// No failure has been seen.
    NeverFails,
    FailsFromTheStart,
    /// Its failures are too rare, or too uneven from build to build.
    Erratic,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Next {
    /// These builds, each this often.
    Try(Vec<usize>, u32),
    Done(Finding),
}

#[derive(Debug, Clone)]
pub struct Bisection {
    builds: Vec<Tried>,
}

impl Bisection {
    pub fn new(builds: usize) -> Self {
        Self { builds: vec![Tried::default(); builds] }
    }

    pub fn note(&mut self, build: usize, passes: u32, failures: u32) {
        self.builds[build].passes += passes;
        self.builds[build].failures += failures;
    }

    pub fn step_over(&mut self, build: usize) {
        self.builds[build].is_unusable = true;
    }

    fn sum(&self, from: usize) -> Tried {
        self.builds[from..].iter().fold(Tried::default(), |sum, tried| Tried {
            passes: sum.passes + tried.passes,
            failures: sum.failures + tried.failures,
            ..sum
        })
    }

    /// About `width` builds to try at once. Other tests have broken at the builds in `hints`.
    pub fn next(&self, width: usize, hints: &BTreeSet<usize>) -> Next {
        let Some(failing) = self.builds.iter().position(|tried| tried.failures > 0) else {
            return Next::Done(Finding::NeverFails);
        };
        if failing == 0 {
            return Next::Done(Finding::FailsFromTheStart);
        }
        let (bad, own) = (self.sum(failing), self.builds[failing]);
        let needed = (MISS.ln() / (1.0 - bad.rate()).ln()).ceil() as u32;
        let tries = needed.clamp(2, MOST_TRIES_AT_ONCE);
        let usable = (0..failing).filter(|build| !self.builds[*build].is_unusable);
        let suspects: Vec<_> = usable.chain([failing]).collect();
        let weights = self.weights(&suspects, hints);
        if self.sum(0).tries() >= MOST_TRIES || suspects.len() < 2 {
            return Next::Done(Finding::Erratic);
        }
        // That a test has always been flaky is as likely as all the builds' guilt together.
        let doubt = 1.0 - weights[suspects.len() - 1] + weights[0] * self.builds.len() as f64;
        if doubt > 1.0 - CERTAINTY {
            // Passes say little while few failures tell how often a bad build fails.
            let lacks_failures = bad.failures < FAILURES_FOR_A_RATE && !own.is_unusable;
            let mut builds = dividers(&suspects, &weights, width);
            builds.extend((lacks_failures && weights[suspects.len() - 1] > 0.5).then_some(failing));
            return Next::Try(builds, tries);
        }
        // One stray failure, or a fault that was there at times long before, is not the one sought.
        let later = self.sum(failing + 1);
        let least_rate = f64::from(later.failures) / f64::from(later.tries() + 4) / 3.0;
        let is_convincing = own.failures >= 2 && own.rate() >= least_rate;
        match is_convincing {
            true => Next::Done(Finding::Between {
                last_good: suspects[suspects.len() - 2],
                first_bad: failing,
            }),
            false if own.is_unusable || own.tries() >= CONFIRMING_TRIES => {
                Next::Done(Finding::Erratic)
            }
            false => Next::Try(vec![failing], tries),
        }
    }

    /// The chance that each is the first bad build. Beforehand, a fault is as likely to be steady as
    /// to show at some rate, and as likely to lie at a hint as elsewhere.
    fn weights(&self, suspects: &[usize], hints: &BTreeSet<usize>) -> Vec<f64> {
        let weight = |build: &usize| {
            let Tried { passes, failures, .. } = self.sum(*build);
            // The chance of these tries, averaged over all rates: the beta function.
            let orders = (1..=passes).map(|n| f64::from(failures + n) / f64::from(n));
            let at_some_rate = 1.0 / (f64::from(passes + failures + 1) * orders.product::<f64>());
            let prior = if hints.contains(build) {
                suspects.len() as f64 / hints.len() as f64
            } else {
                1.0
            };
            prior.max(1.0) * (at_some_rate + f64::from(passes == 0))
        };
        let weights: Vec<_> = suspects.iter().map(weight).collect();
        let total: f64 = weights.iter().sum();
        weights.into_iter().map(|weight| weight / total).collect()
    }
}

/// The builds that come nearest to cutting the weight into equal parts. The last suspect has failed, and
/// cuts nothing.
fn dividers(suspects: &[usize], weights: &[f64], count: usize) -> Vec<usize> {
    let sums = weights[..suspects.len() - 1].iter().scan(0.0, |sum, weight| {
        *sum += weight;
        Some(*sum)
    });
    let sums: Vec<f64> = sums.collect();
    let nearest = |part: usize| {
        let distance = |place: &usize| (sums[*place] - part as f64 / (count + 1) as f64).abs();
        (0..sums.len()).rev().min_by(|a, b| distance(a).total_cmp(&distance(b)))
    };
    let places: BTreeSet<_> = (1..=count).filter_map(nearest).collect();
    places.into_iter().map(|place| suspects[place]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const BUILDS: usize = 64;

    /// With the number of rounds. `rate` gives none for a build that does not load.
    fn bisect(
        seed: u64,
        width: usize,
        hints: &[usize],
        rate: impl Fn(usize) -> Option<f64>,
    ) -> (Finding, u32) {
        let (mut random, mut bisection) = (fastrand::Rng::with_seed(seed), Bisection::new(BUILDS));
        let mut try_out = |bisection: &mut Bisection, build, tries| match rate(build) {
            None => bisection.step_over(build),
            Some(rate) => {
                let failures = (0..tries).filter(|_| random.f64() < rate).count() as u32;
                bisection.note(build, tries - failures, failures);
            }
        };
        while bisection.sum(0).failures == 0 {
            try_out(&mut bisection, BUILDS - 1, 3);
        }
        for round in 0.. {
            match bisection.next(width, &hints.iter().copied().collect()) {
                Next::Done(finding) => return (finding, round),
                Next::Try(builds, tries) => {
                    builds.into_iter().for_each(|b| try_out(&mut bisection, b, tries))
                }
            }
        }
        unreachable!()
    }

    fn at(first_bad: usize) -> Finding {
        Finding::Between { last_good: first_bad - 1, first_bad }
    }

    fn from(first_bad: usize, rate: f64) -> impl Fn(usize) -> Option<f64> {
        move |build| Some(if build >= first_bad { rate } else { 0.0 })
    }

    #[test]
    fn a_steady_fault_is_found_in_few_rounds_and_fewer_with_twins_or_a_hint() {
        for first_bad in 1..BUILDS {
            for (width, hints, most) in [(1, &[][..], 12), (3, &[], 9), (2, &[first_bad], 6)] {
                let (finding, rounds) = bisect(0, width, hints, from(first_bad, 1.0));
                assert_eq!(finding, at(first_bad));
                assert!(rounds <= most, "{first_bad}, {width} at once: {rounds} rounds");
            }
        }
    }

    #[test]
    fn a_fault_that_shows_in_three_tries_of_ten_is_found_and_seldom_misplaced() {
        let (mut right, mut wrong) = (0, 0);
        for seed in 0..1000 {
            let first_bad = 1 + seed as usize % (BUILDS - 1);
            match bisect(seed, 1 + seed as usize % 2, &[], from(first_bad, 0.3)).0 {
                finding if finding == at(first_bad) => right += 1,
                Finding::Between { .. } => wrong += 1,
                _ => {}
            }
        }
        assert!(right >= 990 && wrong <= 2, "{right} right and {wrong} wrong of 1,000");
    }

    #[test]
    fn a_test_that_was_always_flaky_blames_no_build() {
        let blames =
            |seed: &u64| matches!(bisect(*seed, 1, &[], from(0, 0.3)).0, Finding::Between { .. });
        let blamed = (0..1000).filter(blames).count();
        assert!(blamed <= 3, "{blamed} of 1,000");
    }

    #[test]
    fn builds_that_do_not_load_are_stepped_over() {
        let rate = |build| from(40, 1.0)(build).filter(|_| !(25..39).contains(&build));
        assert_eq!(bisect(0, 1, &[], rate).0, at(40));
        let rate = |build| from(40, 1.0)(build).filter(|_| !(39..41).contains(&build));
        assert_eq!(bisect(0, 1, &[], rate).0, Finding::Between { last_good: 38, first_bad: 41 });
    }
}
