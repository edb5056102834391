//! A run's timeline: what each device ran when.

mod lanes;

use super::Badge;
use super::prelude::*;
use super::run::columns_named;
use crate::scheduler::{ColumnId, UnreportedAttempt};
use crate::store::{NamedTest, Span, SpanState};
use farm_model::{DeviceId, Run, TestId, Timestamp, Verdict, text};
use lanes::{Bar, bars, end_of, lanes};
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::time::Duration;
use tokio::task::block_in_place;

/// Further targets are shown while their tests come to no more than this.
const MOST_TESTS: u64 = 100_000;
const MOST_ATTEMPTS: usize = 1_000_000;
/// A larger timeline is not read again every few seconds.
const MOST_LIVE_ATTEMPTS: usize = 20_000;
/// About this many bars are drawn in all, and in one lane.
const MOST_BARS: usize = 4000;
const MOST_LANE_BARS: usize = 1000;
const LONGEST: usize = 10;
/// In percent of the whole.
const GLYPH_WIDTH: f64 = 1.5;
const LEAST_WIDTH: f64 = 0.15;

#[derive(Deserialize)]
pub struct Query {
    #[serde(default)]
    target: String,
}

#[derive(Default, Template)]
#[template(path = "timeline.html")]
pub struct Timeline {
    run: Run,
    controls: RunControls,
    has_previous: bool,
    /// As it was asked for.
    target: String,
    columns: Vec<usize>,
    /// Some of the attempts that were asked for are left out.
    is_partial: bool,
    start: Timestamp,
    length: Duration,
    devices: Vec<DeviceLanes>,
    longest: Vec<(DeviceId, Span)>,
    names: HashMap<TestId, NamedTest>,
}

struct DeviceLanes {
    id: DeviceId,
    attempts: usize,
    /// The sum of its attempts' times.
    work: Duration,
    lanes: Vec<Vec<Bar>>,
}

impl Page for Timeline {
    type Query = Query;
    const SECTION: &'static str = "/runs";

    async fn load(site: &Site, visitor: &Visitor, run: &str, query: Query) -> Result<Self> {
        let (store, run) = (&site.lab.store, site.run(run).await?);
        let asked = columns_named(&run, &query.target)?;
        let (mut spans, mut columns, mut tests, mut room) =
            (BTreeMap::new(), Vec::new(), 0, MOST_ATTEMPTS);
        for &column in &asked {
            tests += run.columns[column].tests;
            if tests > MOST_TESTS && !columns.is_empty() {
                break;
            }
            room -= store
                .add_spans(ColumnId { run: run.id, number: column as u32 }, room, &mut spans)
                .await?;
            columns.push(column);
        }
        for attempt in site.lab.unreported_attempts(&run).await? {
            if columns.contains(&(attempt.column.number as usize)) {
                add_unreported(attempt, &mut spans);
            }
        }
        let is_partial = room == 0 || columns.len() < asked.len();
        let page = block_in_place(|| Self::new(run, spans));
        let single = page.bars().filter(|bar| bar.attempts == 1).map(|bar| bar.span.test);
        let ids = single.chain(page.longest.iter().map(|(_, span)| span.test)).collect();
        let names = store.named_tests(ids).await?.into_iter().map(|test| (test.id, test)).collect();
        let has_previous = site.has_previous(&page.run).await?;
        let controls = site.controls(visitor, &page.run).await?;
        Ok(Self {
            controls,
            has_previous,
            target: query.target,
            columns,
            is_partial,
            names,
            ..page
        })
    }

    fn title(&self) -> String {
        format!("Timeline · Run {}", self.run.id)
    }

    fn json(&self) -> Value {
        let bar = |bar: &Bar| {
            let test = self.names.get(&bar.span.test).filter(|_| bar.attempts == 1);
            let (state, verdict) = match bar.state {
                SpanState::Running => ("running", Verdict::NotRun),
                SpanState::Lost => ("lost", Verdict::NotRun),
                SpanState::Ended(verdict) => ("ended", verdict),
            };
            json!({
                "start": bar.span.started_at.since(self.start).as_secs_f64(),
                "seconds": bar.end.since(bar.span.started_at).as_secs_f64(),
                "attempts": bar.attempts, "state": state, "verdict": verdict,
                "target": self.run.columns[bar.span.column].name,
                "suite": test.map(|test| &test.suite), "test": test.map(|test| &test.name),
            })
        };
        let device = |device: &DeviceLanes| {
            let lanes = device.lanes.iter().map(|lane| lane.iter().map(bar).collect::<Value>());
            json!({
                "id": device.id, "attempts": device.attempts, "seconds": device.work.as_secs_f64(),
                "lanes": lanes.collect::<Value>(),
            })
        };
        json!({
            "run": farm_report::run_json(&self.run),
            "targets": self.targets(), "partial": self.is_partial,
            "started_at": self.start.rfc3339(), "seconds": self.length.as_secs_f64(),
            "devices": self.devices.iter().map(device).collect::<Value>(),
        })
    }

    fn refresh(&self) -> Option<u32> {
        (self.run.is_open() && self.attempts() <= MOST_LIVE_ATTEMPTS).then_some(IDLE)
    }

    fn source(&self) -> Option<String> {
        let path = format!("/runs/{}/timeline", self.run.id);
        Some(links::with_query(&path, [("target", &self.target)]))
    }
}

fn add_unreported(attempt: UnreportedAttempt, spans: &mut BTreeMap<DeviceId, Vec<Span>>) {
    let UnreportedAttempt { column, test, device, started_at, duration, is_running, .. } = attempt;
    let state = if is_running { SpanState::Running } else { SpanState::Lost };
    let span = Span { column: column.number as usize, test, started_at, duration, state };
    spans.entry(device).or_default().push(span);
}

impl Timeline {
    fn new(run: Run, spans: BTreeMap<DeviceId, Vec<Span>>) -> Self {
        let all = || spans.values().flatten();
        let start = all().map(|span| span.started_at).min().unwrap_or(run.submitted_at);
        let length =
            all().map(end_of).max().unwrap_or(start).since(start).max(Duration::from_millis(1));
        let mut longest: Vec<_> =
            spans.iter().flat_map(|(id, spans)| spans.iter().map(move |span| (id, span))).collect();
        longest.sort_by_key(|(_, span)| Reverse(span.duration));
        let longest =
            longest.into_iter().take(LONGEST).map(|(id, span)| (id.clone(), *span)).collect();
        let laid_out: Vec<_> = spans.into_iter().map(|(id, spans)| (id, lanes(spans))).collect();
        let lane_count: usize = laid_out.iter().map(|(_, lanes)| lanes.len()).sum();
        let grain = length / (MOST_BARS / lane_count.max(1)).clamp(10, MOST_LANE_BARS) as u32;
        let device = |(id, lanes): (DeviceId, Vec<Vec<Span>>)| DeviceLanes {
            id,
            attempts: lanes.iter().map(Vec::len).sum(),
            work: lanes.iter().flatten().map(|span| span.duration).sum(),
            lanes: lanes.into_iter().map(|lane| bars(lane, grain)).collect(),
        };
        let devices = laid_out.into_iter().map(device).collect();
        Self { run, start, length, devices, longest, ..Self::default() }
    }

    fn bars(&self) -> impl Iterator<Item = &Bar> {
        self.devices.iter().flat_map(|device| device.lanes.iter().flatten())
    }

    fn attempts(&self) -> usize {
        self.devices.iter().map(|device| device.attempts).sum()
    }

    fn states(&self) -> BTreeSet<SpanState> {
        self.bars().map(|bar| bar.state).collect()
    }

    fn badge(&self, state: &SpanState) -> Badge {
        match state {
            SpanState::Running => Badge::RUNNING,
            SpanState::Lost => Badge::new("lost", '∅', "lost"),
            SpanState::Ended(verdict) => Badge::like(*verdict, verdict.words()),
        }
    }

    fn targets(&self) -> Vec<&str> {
        self.columns.iter().map(|column| &*self.run.columns[*column].name).collect()
    }

    /// Whether this is the one target that is shown, of several.
    fn shows_only(&self, name: &str) -> bool {
        self.run.columns.len() > 1 && self.targets() == [name]
    }

    /// Each bar with its left edge, its width and its glyph's place, in percent. Of like bars
    /// close together only the first has a glyph, and those that are fine have none.
    fn draw<'a>(&self, lane: &'a [Bar]) -> Vec<(&'a Bar, f64, f64, Option<f64>)> {
        let percent =
            |time: Timestamp| 100.0 * time.since(self.start).div_duration_f64(self.length);
        let mut glyphs = BTreeMap::new();
        let draw = |bar: &'a Bar| {
            let (left, right) = (percent(bar.span.started_at), percent(bar.end));
            let middle = (left + right) / 2.0;
            let has_room = glyphs.get(&bar.state).is_none_or(|last| middle - last > GLYPH_WIDTH);
            let is_fine = matches!(bar.state, SpanState::Ended(verdict) if verdict.is_fine());
            let glyph = (has_room && !is_fine).then_some(middle);
            glyphs.extend(glyph.map(|place| (bar.state, place)));
            (bar, left, (right - left).max(LEAST_WIDTH), glyph)
        };
        lane.iter().map(draw).collect()
    }

    /// The axis's labels, each with its place in percent.
    fn ticks(&self) -> impl Iterator<Item = (u32, String)> {
        (1..=4).map(|quarter| (quarter * 25, text::duration(self.length * quarter / 4)))
    }

    fn name(&self, span: &Span) -> &str {
        self.names.get(&span.test).map_or("", |test| &test.name)
    }

    fn link(&self, span: &Span) -> String {
        let suite = self.names.get(&span.test).map_or("", |test| &test.suite);
        let page = if span.state == SpanState::Running { links::live } else { links::result };
        page(self.run.id, suite, self.name(span), &self.run.columns[span.column].name)
    }

    fn label(&self, bar: &Bar) -> String {
        let time = text::duration(bar.end.since(bar.span.started_at));
        let (name, verdict) = (self.name(&bar.span), self.badge(&bar.state).words);
        match (bar.state, bar.attempts) {
            (SpanState::Running, _) => format!("{name}: running for {time}"),
            (SpanState::Lost, _) => format!("{name}: lost after {time}"),
            (_, 1) => format!("{name}: {verdict} in {time}"),
            (_, count) => format!("{} in {time}; the most urgent: {verdict}", count.of("attempt")),
        }
    }
}
