//! A small line plot of one figure over runs. Places are in percent, so it fits any width.

use farm_model::Verdict;

pub struct Plot {
    pub column: String,
    /// The labels of the ends of the scale, which always includes zero, and of the last point.
    pub top: String,
    pub bottom: String,
    pub latest: String,
    pub points: Vec<Point>,
    /// Where the driver changed.
    pub changes: Vec<f64>,
}

pub struct Point {
    pub x: f64,
    pub y: f64,
    pub verdict: Verdict,
    pub label: String,
    pub link: String,
}

/// The middle of one of `count` equal parts of the width.
pub fn x_of(place: usize, count: usize) -> f64 {
    100.0 * (place as f64 + 0.5) / count as f64
}

/// The least of 1, 2 or 5 times a power of ten that the value does not exceed.
pub fn round_up(value: f64) -> f64 {
    if value <= 0.0 {
        return 1.0;
    }
    // Unlike a product, a number that is read from its digits prints as those digits.
    let exponent = value.log10().floor();
    let steps = [1, 2, 5, 10].map(|step| format!("{step}e{exponent}").parse().unwrap_or(value));
    steps.into_iter().find(|top: &f64| *top >= value && top.is_finite()).unwrap_or(value)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_scale_ends_at_a_round_number() {
        let tops = [0.0, 4e-6, 1.0, 1.2, 44.0, 501.0, f64::MAX].map(round_up);
        assert_eq!(tops, [1.0, 5e-6, 1.0, 2.0, 50.0, 1000.0, f64::MAX]);
    }
}
