//! When a suite's own measurement has worsened by more than it varies from run to run.

use crate::figures::SLOWER_FACTOR;
use crate::{HistoryEntry, TestResult};
use farm_model::Measurement;

/// So that an old step in the values stops counting as noise.
const MOST_VALUES: usize = 10;
/// Rounded values may all be equal, and yet the next is not.
const LEAST_NOISE: f64 = 0.02;

/// How many times the range of this many values counts as noise, since the range of a few may be
/// small by chance. That of one or two says nothing.
fn margin(values: usize) -> Option<f64> {
    match values {
        0..=2 => None,
        3 => Some(5.0),
        4 => Some(2.0),
        _ => Some(1.0),
    }
}

/// How much worse than `value` it is. None if it has no direction.
fn loss(now: &Measurement, value: f64) -> Option<f64> {
    Some(if now.higher_is_better? { value - now.value } else { now.value - value })
}

/// The earlier value of each measurement that has worsened by more than the least noise.
fn worsened<'a>(
    was: &'a TestResult,
    now: &'a TestResult,
) -> impl Iterator<Item = (f64, &'a Measurement)> {
    let pairs = now.measurements.iter().filter_map(|m| Some((m.like(&was.measurements)?.value, m)));
    pairs.filter(|(was, now)| loss(now, *was).is_some_and(|loss| loss > was.abs() * LEAST_NOISE))
}

pub fn has_worsened(was: &TestResult, now: &TestResult) -> bool {
    worsened(was, now).next().is_some()
}

/// `past` is newest first, and begins with `was`.
pub fn worse_measurements<'a>(
    was: &TestResult,
    now: &TestResult,
    past: impl Iterator<Item = &'a HistoryEntry> + Clone,
) -> Option<String> {
    let found = worsened(was, now).filter_map(|(was, now)| {
        let values = past.clone().filter_map(|entry| Some(now.like(&entry.measurements)?.value));
        let basis = beyond_noise(was, now, &values.take(MOST_VALUES).collect::<Vec<_>>())?;
        Some(format!("{} {was} → {} ({basis})", now.name, now.with_unit(now.value)))
    });
    Some(found.collect::<Vec<_>>().join("; ")).filter(|found| !found.is_empty())
}

/// If the change is more than noise, what that rests on.
fn beyond_noise(was: f64, now: &Measurement, values: &[f64]) -> Option<String> {
    let Some(margin) = margin(values.len()) else {
        let smaller = was.abs().min(now.value.abs());
        let has_doubled = loss(now, was)? >= smaller * (SLOWER_FACTOR - 1.0);
        return has_doubled.then(|| "too few runs to know its noise".into());
    };
    let least = values.iter().copied().fold(f64::MAX, f64::min);
    let most = values.iter().copied().fold(f64::MIN, f64::max);
    let noise = ((most - least) * margin).max(was.abs() * LEAST_NOISE);
    (loss(now, least)?.min(loss(now, most)?) > noise)
        .then(|| format!("was {least} to {most} in {} runs", values.len()))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `past` is newest first.
    fn is_listed(past: &[f64], now: f64, higher_is_better: Option<bool>) -> bool {
        let figure =
            |value| vec![Measurement { value, higher_is_better, ..Measurement::default() }];
        let result = |value| TestResult { measurements: figure(value), ..TestResult::default() };
        let entry =
            |value: &f64| HistoryEntry { measurements: figure(*value), ..Default::default() };
        let history: Vec<_> = past.iter().map(entry).collect();
        worse_measurements(&result(past[0]), &result(now), history.iter()).is_some()
    }

    #[test]
    fn a_value_must_be_worse_than_the_worst_by_more_than_the_range() {
        let past = [100.0, 95.0, 105.0, 100.0, 100.0];
        let listed = |better| [84.0, 86.0, 114.0, 116.0].map(|now| is_listed(&past, now, better));
        assert_eq!(listed(Some(true)), [true, false, false, false]);
        assert_eq!(listed(Some(false)), [false, false, false, true]);
        assert_eq!(listed(None), [false; 4]);
    }

    #[test]
    fn equal_values_still_have_some_noise_and_old_ones_are_forgotten() {
        let past = [[100.0; MOST_VALUES], [1.0; MOST_VALUES]].concat();
        assert_eq!([99.0, 97.0].map(|now| is_listed(&past, now, Some(true))), [false, true]);
    }

    #[test]
    fn the_range_of_three_or_four_runs_counts_several_times() {
        let past = [100.0, 98.0, 100.0, 100.0];
        let listed = |runs| [95.0, 93.0, 87.0].map(|now| is_listed(&past[..runs], now, Some(true)));
        assert_eq!([listed(3), listed(4)], [[false, false, true], [false, true, true]]);
    }

    #[test]
    fn with_two_runs_only_a_doubling_counts() {
        let listed = [49.0, 51.0, 300.0].map(|now| is_listed(&[100.0, 100.0], now, Some(true)));
        assert_eq!(listed, [true, false, false]);
    }
}
