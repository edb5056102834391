//! Baselines, skips and flakes, and the verdict that they give an outcome.

use crate::{Outcome, Verdict};
use regex::{RegexSet, RegexSetBuilder};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// What a baseline says of a test, in deqp-runner's spelling.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    strum::IntoStaticStr,
    strum::VariantArray,
)]
pub enum Expected {
    Fail,
    Crash,
    Timeout,
    /// A failure or a crash: what a `results.csv` calls both once they are in a baseline.
    #[serde(rename = "ExpectedFail")]
    #[strum(serialize = "ExpectedFail")]
    AnyFailure,
    /// deqp-runner got no result for it.
    Missing,
    Warn,
    /// Any status that expects no failure. Lets a target's file undo the shared one.
    Pass,
}

impl Expected {
    pub const ALL: &[Self] = <Self as strum::VariantArray>::VARIANTS;
}

/// The parsed content of expectation files.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct ExpectationSet {
    /// The target that this set is for; none for all.
    pub target: Option<String>,
    pub baseline: BTreeMap<String, Expected>,
    /// Unanchored regular expressions, with literal dots already escaped.
    pub skips: Vec<String>,
    pub flakes: Vec<String>,
}

/// All that is expected of one target.
#[derive(Debug, Clone, Default)]
pub struct Expectations {
    baseline: BTreeMap<String, Expected>,
    skips: RegexSet,
    flakes: RegexSet,
}

impl Expectations {
    /// Merges the sets that apply. A target's own baseline entry outranks one for all targets.
    pub fn for_target(sets: &[ExpectationSet], target: &str) -> Result<Self, regex::Error> {
        let shared = sets.iter().filter(|set| set.target.is_none());
        let sets: Vec<_> =
            shared.chain(sets.iter().filter(|set| set.target.as_deref() == Some(target))).collect();
        Ok(Self {
            baseline: sets.iter().flat_map(|set| set.baseline.clone()).collect(),
            skips: pattern_set(sets.iter().flat_map(|set| &set.skips))?,
            flakes: pattern_set(sets.iter().flat_map(|set| &set.flakes))?,
        })
    }

    pub fn expected(&self, name: &str) -> Option<Expected> {
        self.baseline.get(name).copied()
    }

    pub fn skips(&self, name: &str, group: &str) -> bool {
        self.skips.is_match(name) || self.skips.is_match(group)
    }

    pub fn is_known_flake(&self, name: &str) -> bool {
        self.flakes.is_match(name)
    }

    /// The verdict on one outcome, before any retry.
    pub fn judge(&self, name: &str, outcome: Outcome) -> Verdict {
        match against(self.expected(name), outcome) {
            verdict if verdict.is_unexpected() && self.is_known_flake(name) => Verdict::KnownFlake,
            verdict => verdict,
        }
    }

    /// Whether a line for the whole row, such as `API,Crash`, could stand for this test's outcome.
    pub fn row_may_excuse(&self, name: &str, group: &str, outcome: Outcome) -> bool {
        let same = matches!(
            (self.expected(group), outcome),
            (Some(Expected::Crash), Outcome::Crash) | (Some(Expected::Timeout), Outcome::Timeout)
        );
        same && self.expected(name).is_none()
    }
}

/// Compiles patterns with room for the thousands that real skips files hold.
pub fn pattern_set<'a>(
    patterns: impl IntoIterator<Item = &'a String>,
) -> Result<RegexSet, regex::Error> {
    RegexSetBuilder::new(patterns).size_limit(64 << 20).build()
}

/// The regex crate explains on several lines: the pattern, a marker, and the cause.
pub fn bad_pattern(place: &str, error: &regex::Error) -> String {
    let text = error.to_string();
    let lines: Vec<_> = text.lines().map(str::trim).collect();
    match lines[..] {
        [_, pattern, _, cause] => {
            let cause = cause.trim_start_matches("error: ");
            format!("bad regular expression \"{pattern}\" in {place}: {cause}")
        }
        _ => format!("bad regular expression in {place}: {}", lines.join(" ")),
    }
}

fn against(expected: Option<Expected>, outcome: Outcome) -> Verdict {
    use {Expected as E, Outcome as O};
    match (expected, outcome) {
        (Some(E::Fail | E::AnyFailure), O::Fail)
        | (Some(E::Crash | E::AnyFailure), O::Crash)
        | (Some(E::Timeout), O::Timeout)
        | (Some(E::Warn), O::Warn) => Verdict::ExpectedFail,
        (Some(E::Fail | E::Crash | E::Timeout | E::Missing), O::Pass | O::Skip)
        | (Some(E::Fail | E::Crash), O::Warn)
        | (Some(E::Crash | E::Timeout), O::Fail) => Verdict::UnexpectedImprovement,
        _ => outcome.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use {Expected as E, Outcome as O, Verdict as V};

    fn set(target: Option<&str>, baseline: &[(&str, Expected)]) -> ExpectationSet {
        ExpectationSet {
            target: target.map(Into::into),
            baseline: baseline.iter().map(|(name, status)| ((*name).into(), *status)).collect(),
            skips: vec!["^Math$".into()],
            flakes: vec!["marker".into()],
        }
    }

    #[test]
    fn verdicts_are_deqp_runners() {
        for (expected, outcome, verdict) in [
            (E::Fail, O::Fail, V::ExpectedFail),
            (E::Crash, O::Crash, V::ExpectedFail),
            (E::Timeout, O::Timeout, V::ExpectedFail),
            (E::Fail, O::Pass, V::UnexpectedImprovement),
            (E::Timeout, O::Skip, V::UnexpectedImprovement),
            (E::Crash, O::Fail, V::UnexpectedImprovement),
            (E::Fail, O::Crash, V::Crash),
            (E::Fail, O::Timeout, V::Timeout),
            (E::Crash, O::Timeout, V::Timeout),
            (E::AnyFailure, O::Crash, V::ExpectedFail),
            (E::AnyFailure, O::Pass, V::Pass),
            (E::Pass, O::Fail, V::Fail),
            (E::Fail, O::NotRun, V::NotRun),
        ] {
            assert_eq!(against(Some(expected), outcome), verdict, "{expected} {outcome}");
        }
    }

    #[test]
    fn a_targets_own_entry_outranks_the_shared_one() {
        let sets = [set(Some("a/b"), &[("t", E::Pass)]), set(None, &[("t", E::Fail)])];
        let judge = |target| Expectations::for_target(&sets, target).unwrap().judge("t", O::Fail);
        assert_eq!((judge("a/b"), judge("c/d")), (V::Fail, V::ExpectedFail));
    }

    #[test]
    fn rows_match_skips_but_never_excuse_a_failure() {
        let sets = [set(None, &[("API", E::Crash), ("SVM", E::Fail)])];
        let expectations = Expectations::for_target(&sets, "a/b").unwrap();
        assert!(expectations.skips("Math@sin", "Math"));
        assert!(expectations.row_may_excuse("API@x", "API", O::Crash));
        assert!(!expectations.row_may_excuse("API@x", "API", O::Fail));
        assert!(!expectations.row_may_excuse("SVM@x", "SVM", O::Fail));
        assert_eq!(expectations.judge("Events@marker", O::Crash), V::KnownFlake);
        assert_eq!(expectations.judge("Events@marker", O::NotRun), V::NotRun);
    }
}
