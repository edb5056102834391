//! Lays a device's attempts out in lanes, and joins those that are too short to be seen.

use crate::store::{Span, SpanState};
use farm_model::Timestamp;
use farm_report::wording::urgency;
use std::time::Duration;

/// Rounding can make the tests of one process overlap by this much.
const OVERLAP: Duration = Duration::from_millis(5);

/// One attempt, or several short ones in a row.
pub struct Bar {
    /// The first of them.
    pub span: Span,
    pub end: Timestamp,
    pub attempts: usize,
    /// The most urgent among them.
    pub state: SpanState,
}

pub fn end_of(span: &Span) -> Timestamp {
    span.started_at + span.duration
}

/// As many lanes as attempts ran at once.
pub fn lanes(mut spans: Vec<Span>) -> Vec<Vec<Span>> {
    spans.sort_by_key(|span| (span.started_at, span.duration));
    let mut lanes: Vec<Vec<Span>> = Vec::new();
    for span in spans {
        let is_free =
            |lane: &&mut Vec<Span>| end_of(&lane[lane.len() - 1]) <= span.started_at + OVERLAP;
        match lanes.iter_mut().find(is_free) {
            Some(lane) => lane.push(span),
            None => lanes.push(vec![span]),
        }
    }
    lanes
}

/// Ended attempts that together last no longer than `grain` make one bar.
pub fn bars(lane: Vec<Span>, grain: Duration) -> Vec<Bar> {
    let mut bars: Vec<Bar> = Vec::new();
    for span in lane {
        let near = bars.last_mut().filter(|bar| end_of(&span) <= bar.span.started_at + grain);
        if let Some(bar) = near
            && let (SpanState::Ended(a), SpanState::Ended(b)) = (bar.state, span.state)
        {
            (bar.end, bar.attempts) = (bar.end.max(end_of(&span)), bar.attempts + 1);
            bar.state = SpanState::Ended(std::cmp::min_by_key(a, b, |v| urgency(*v)));
        } else {
            bars.push(Bar { span, end: end_of(&span), attempts: 1, state: span.state });
        }
    }
    bars
}

#[cfg(test)]
mod tests {
    use super::*;
    use SpanState::{Ended, Lost};
    use farm_model::Verdict::{Crash, Pass};

    #[test]
    fn overlaps_make_lanes_and_a_joined_bar_keeps_its_failure() {
        let span = |(start, seconds, state): (i64, u64, SpanState)| {
            let (started_at, duration) =
                (Timestamp(start * 1_000_000), Duration::from_secs(seconds));
            Span { column: 0, test: Default::default(), started_at, duration, state }
        };
        let (pass, crash) = (Ended(Pass), Ended(Crash));
        let spans =
            [(0, 1, pass), (0, 60, pass), (1, 1, crash), (2, 1, pass), (3, 1, Lost), (4, 20, pass)];
        let found = lanes(spans.map(span).into()).into_iter().map(|lane| {
            let bars = bars(lane, Duration::from_secs(5));
            bars.iter().map(|bar| (bar.attempts, bar.state)).collect::<Vec<_>>()
        });
        assert_eq!(
            found.collect::<Vec<_>>(),
            [vec![(3, crash), (1, Lost), (1, pass)], vec![(1, pass)]]
        );
    }
}
