//! A diff for a terminal.

use super::{Diff, Difference};
use crate::terminal::{Page, Style, Tone};
use crate::wording::{count, fixes, some_of, weakened_mark};
use farm_model::Outcome;
use farm_model::text::shorten;

/// Lists other than the regressions and fixes stop here.
const MOST_LINES: usize = 20;

impl Diff {
    pub fn render(&self, style: Style) -> String {
        let mut page = Page::new(style);
        page.line(0, Tone::Strong, &format!("From {} to {}", self.before, self.after));
        for (later, earlier) in &self.compared_with {
            page.line(0, Tone::Plain, &format!("{later} is compared with {earlier}"));
        }
        for (title, tone, list, most) in [
            ("Regressions", Tone::Bad, &self.regressions, usize::MAX),
            ("Fixes", Tone::Good, &self.fixes, usize::MAX),
            ("Other changes", Tone::Plain, &self.other_changes, MOST_LINES),
            ("Slower", Tone::Notable, &self.slower, MOST_LINES),
            ("Less accurate", Tone::Notable, &self.less_accurate, MOST_LINES),
            ("New tests", Tone::Plain, &self.new_tests, MOST_LINES),
            ("Vanished tests", Tone::Plain, &self.vanished_tests, MOST_LINES),
        ] {
            if !list.is_empty() {
                page.heading(Tone::Strong, &format!("{title} ({})", list.len()));
            }
            list.iter().take(most).for_each(|difference| difference.render(&mut page, tone));
            if list.len() > most {
                page.line(2, Tone::Plain, &format!("and {} more", list.len() - most));
            }
        }
        page.gap();
        for (label, names) in
            [("New targets: ", &self.new_targets), ("Vanished targets: ", &self.vanished_targets)]
        {
            if !names.is_empty() {
                page.item(label, Tone::Plain, &some_of(names, usize::MAX));
            }
        }
        page.heading(Tone::Strong, &self.conclusion());
        page.finish()
    }

    fn conclusion(&self) -> String {
        let mut text = match self.compared + self.regressions.len() as u64 {
            0 => "No test ran on both sides on the same target, so nothing was compared.".into(),
            _ => format!(
                "{} and {} in {} compared.",
                count(self.regressions.len(), "regression"),
                fixes(self.fixes.len() as u64),
                count(self.compared, "result")
            ),
        };
        if self.not_compared > 0 {
            text += &format!(" {} did not run on one side.", self.not_compared);
        }
        let failing =
            self.new_tests.iter().filter(|new| new.after.is_some_and(Outcome::is_failure));
        match failing.count() {
            0 => text,
            failing => format!("{text} {} failed.", count(failing, "new test")),
        }
    }
}

impl Difference {
    fn render(&self, page: &mut Page, tone: Tone) {
        let outcomes = match (self.before, self.after) {
            (Some(was), Some(now)) if was != now => format!("{was} → {now}"),
            (_, Some(now)) => now.to_string(),
            (was, None) => format!("was {}", was.unwrap_or_default()),
        };
        let text = format!("{}{} on {}", self.test, weakened_mark(self.weakened), self.target);
        page.item(&format!("  {outcomes:16}"), tone, &text);
        self.detail.iter().for_each(|detail| page.line(18, Tone::Plain, &shorten(detail, 300)));
    }
}
