//! Progress through bytes on standard error: a bar on a terminal, plain lines elsewhere.

use crate::terminal::tell;
use farm_model::ByteSize;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use std::cell::Cell;
use std::time::{Duration, Instant};

const LINE_INTERVAL: Duration = Duration::from_secs(5);

pub struct Meter {
    bar: ProgressBar,
    last_line: Cell<Instant>,
}

impl Meter {
    pub fn new(doing: &'static str, total: Option<u64>) -> Self {
        let (bar, template) = match total {
            Some(total) => {
                (ProgressBar::new(total), "{msg} {wide_bar} {bytes} of {total_bytes}, {eta} left")
            }
            None => (ProgressBar::no_length(), "{msg} {bytes}"),
        };
        let style = ProgressStyle::with_template(template).expect("the templates are constant");
        let bar = bar.with_style(style).with_message(doing).with_finish(ProgressFinish::AndClear);
        Self { bar, last_line: Cell::new(Instant::now()) }
    }

    pub fn add(&self, bytes: u64) {
        self.bar.inc(bytes);
        if self.bar.is_hidden() && self.last_line.get().elapsed() >= LINE_INTERVAL {
            let total = self.bar.length().map(|total| format!(" of {}", ByteSize(total)));
            tell(&format!(
                "{}: {}{}",
                self.bar.message(),
                ByteSize(self.bar.position()),
                total.unwrap_or_default()
            ));
            self.last_line.set(Instant::now());
        }
    }
}
