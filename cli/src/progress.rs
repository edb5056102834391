//! A run's progress on standard error: bars on a terminal, plain lines elsewhere.

use crate::terminal::tell;
use farm_model::{Alert, Progress, text};
use indicatif::{MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};
use std::collections::HashSet;
use std::time::{Duration, Instant};

/// Plain lines come at first this often, and then ever more seldom.
const FIRST_INTERVAL: Duration = Duration::from_secs(2);
const LONGEST_INTERVAL: Duration = Duration::from_secs(60);
/// More would scroll the screen; the columns with most left to do are shown.
const MOST_BARS: usize = 16;

pub struct ProgressDisplay {
    bars: MultiProgress,
    shown: Vec<ProgressBar>,
    next_lines: Instant,
    interval: Duration,
    /// A reconnect repeats alerts and trouble.
    told: HashSet<String>,
}

impl ProgressDisplay {
    pub fn new() -> Self {
        let (bars, shown, told) = Default::default();
        Self { bars, shown, next_lines: Instant::now(), interval: FIRST_INTERVAL, told }
    }

    pub fn tell(&self, line: &str) {
        self.bars.suspend(|| tell(line));
    }

    pub fn tell_once(&mut self, line: String) {
        if !self.told.contains(&line) {
            self.tell(&line);
            self.told.insert(line);
        }
    }

    pub fn alert(&mut self, Alert { column, test, verdict, reason }: Alert) {
        let reason = reason.map(|reason| format!(": {}", text::shorten(&reason, 200)));
        self.tell_once(format!("{verdict}: {test} on {column}{}", reason.unwrap_or_default()));
    }

    pub fn update(&mut self, mut columns: Vec<Progress>) {
        if self.bars.is_hidden() {
            return self.print_lines(&columns);
        }
        if columns.len() > MOST_BARS {
            columns.sort_by_key(|column| std::cmp::Reverse(column.time_left));
            columns.truncate(MOST_BARS);
        }
        let width = columns.iter().map(|column| column.column.len()).max().unwrap_or(0);
        while self.shown.len() < columns.len() {
            let style = ProgressStyle::with_template("{prefix} [{bar:20}] {wide_msg}");
            let style = style.expect("the template is constant").progress_chars("=> ");
            let bar = ProgressBar::new(1).with_style(style).with_finish(ProgressFinish::AndClear);
            self.shown.push(self.bars.add(bar));
        }
        for (bar, column) in self.shown.iter().zip(&columns) {
            bar.set_prefix(format!("{:width$}", text::printable(&column.column)));
            bar.set_length(column.tests);
            bar.set_position(column.done);
            bar.set_message(describe(column));
        }
    }

    fn print_lines(&mut self, columns: &[Progress]) {
        if columns.is_empty() || Instant::now() < self.next_lines {
            return;
        }
        columns.iter().for_each(|column| tell(&format!("{}: {}", column.column, describe(column))));
        self.next_lines = Instant::now() + self.interval;
        self.interval = self.interval.mul_f64(1.5).min(LONGEST_INTERVAL);
    }
}

fn describe(column: &Progress) -> String {
    let whole_seconds = |time: Duration| match time.as_secs() {
        seconds @ 0..10 => format!("{}s", seconds + 1),
        _ => text::duration(time),
    };
    let outlook = match column.waiting {
        Some(left) => format!("no device in service, giving up in {}", whole_seconds(left)),
        None if column.done < column.tests => {
            format!("about {} left", whole_seconds(column.time_left))
        }
        None if column.time_left.is_zero() => "finished".into(),
        None => "trying failures again".into(),
    };
    format!("{}/{} done, {} failed, {outlook}", column.done, column.tests, column.failed)
}
