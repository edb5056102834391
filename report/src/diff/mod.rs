//! `farm diff`: what changed between two runs or two columns, for a terminal and as JSON.

mod for_ci;

use crate::terminal::{Printout, Style, Tone};
use crate::wording::{count, label, some_of, weakened_mark};
use farm_model::text::shorten;
use farm_model::{Column, Run};
use farm_results::{Diff, DiffList, Difference, is_same_target, setup_changes};
use serde_json::{Value, json};
use std::collections::BTreeMap;

/// Lists other than the regressions and fixes stop here.
const MOST_LINES: usize = 20;

pub struct DiffReport<'a> {
    pub diff: &'a Diff,
    /// Two columns were named, and the runs' others are beside the point.
    pub of_columns: bool,
}

pub fn list_title(list: DiffList) -> &'static str {
    match list {
        DiffList::Regressions => "Regressions",
        DiffList::Fixes => "Fixes",
        DiffList::OtherChanges => "Other changes",
        DiffList::Slower => "Slower",
        DiffList::LessAccurate => "Less accurate",
        DiffList::WorseMeasurements => "Worse measurements",
        DiffList::NewTests => "New tests",
        DiffList::VanishedTests => "Vanished tests",
    }
}

impl DiffReport<'_> {
    /// Each earlier column with its later one.
    fn pairs(&self) -> impl Iterator<Item = [&Column; 2]> {
        let Diff { before, after, pairs, .. } = self.diff;
        pairs
            .iter()
            .zip(&after.columns)
            .filter_map(|(was, now)| Some([&before.columns[(*was)?], now]))
    }

    fn sides(&self) -> [String; 2] {
        let pair = self.pairs().next().filter(|_| self.of_columns);
        let name = |run: &Run, side: usize| match pair {
            Some(pair) => format!("{}:{}", run.id, pair[side].name),
            None => format!("run {}", run.id),
        };
        [name(&self.diff.before, 0), name(&self.diff.after, 1)]
    }

    /// By the later column's name, an earlier one of another target that it is compared with.
    fn compared_with(&self) -> BTreeMap<&str, &str> {
        let odd = self.pairs().filter(|[was, now]| !self.of_columns && !is_same_target(was, now));
        odd.map(|[was, now]| (&*now.name, &*was.name)).collect()
    }

    /// By the later column's name, what differs in its driver, suites and kernel.
    fn setup_changes(&self) -> BTreeMap<&str, Vec<String>> {
        let changes = self.pairs().map(|[was, now]| (&*now.name, setup_changes(was, now)));
        changes.filter(|(_, changes)| !changes.is_empty()).collect()
    }

    /// The new targets, and the vanished ones.
    fn unpaired(&self) -> [Vec<&str>; 2] {
        if self.of_columns {
            return Default::default();
        }
        let columns = self.diff.after.columns.iter().zip(&self.diff.pairs);
        let new = columns.filter(|(_, pair)| pair.is_none()).map(|(column, _)| &*column.name);
        [new.collect(), self.diff.vanished_targets()]
    }

    pub fn json(&self) -> Value {
        let (diff, [before, after], [new, vanished]) = (self.diff, self.sides(), self.unpaired());
        let mut json = json!({
            "before": before, "after": after, "compared": diff.compared,
            "not_compared": diff.not_compared, "new_targets": new, "vanished_targets": vanished,
            "changes": self.setup_changes(),
        });
        let entry = |entry: &Difference| {
            json!({
                "suite": entry.suite, "test": entry.test,
                "target": diff.after.columns[entry.column].name,
                "before": entry.before.map(|was| was.outcome),
                "after": entry.after.map(|now| now.outcome),
                "weakened": entry.is_weakened(), "detail": entry.detail,
            })
        };
        for &list in DiffList::ALL {
            json[<&str>::from(list)] = diff.list(list).iter().map(entry).collect();
        }
        if !self.compared_with().is_empty() {
            json["compared_with"] = json!(self.compared_with());
        }
        json
    }

    pub fn render(&self, style: Style) -> String {
        let (mut page, [before, after]) = (Printout::new(style), self.sides());
        page.line(0, Tone::Strong, &format!("From {before} to {after}"));
        for (later, earlier) in self.compared_with() {
            page.line(0, Tone::Plain, &format!("{later} is compared with {earlier}"));
        }
        for (column, changes) in self.setup_changes() {
            page.line(0, Tone::Plain, &format!("{column}: {}", some_of(&changes, MOST_LINES)));
        }
        for &kind in DiffList::ALL {
            let (tone, most) = match kind {
                DiffList::Regressions => (Tone::Bad, usize::MAX),
                DiffList::Fixes => (Tone::Good, usize::MAX),
                _ if kind.is_figure() => (Tone::Notable, MOST_LINES),
                _ => (Tone::Plain, MOST_LINES),
            };
            let list = self.diff.list(kind);
            if !list.is_empty() {
                page.heading(Tone::Strong, &format!("{} ({})", list_title(kind), list.len()));
            }
            list.iter().take(most).for_each(|entry| self.add_entry(&mut page, entry, tone));
            page.more(2, list.len(), most);
        }
        page.gap();
        for (title, names) in ["New targets: ", "Vanished targets: "].iter().zip(self.unpaired()) {
            if !names.is_empty() {
                page.item(title, Tone::Plain, &some_of(&names, usize::MAX));
            }
        }
        page.heading(Tone::Strong, &self.conclusion());
        page.finish()
    }

    /// `pass → fail`, the test and its target.
    fn describe(&self, entry: &Difference) -> (String, String, &str) {
        let outcomes = match [entry.before, entry.after].map(|side| Some(side?.outcome)) {
            [Some(was), Some(now)] if was != now => format!("{was} → {now}"),
            [_, Some(now)] => now.to_string(),
            [was, None] => format!("was {}", was.unwrap_or_default()),
        };
        let run = if entry.after.is_some() { &self.diff.after } else { &self.diff.before };
        let test = label(run, &entry.suite, &entry.test) + weakened_mark(entry.is_weakened());
        (outcomes, test, &self.diff.after.columns[entry.column].name)
    }

    fn add_entry(&self, page: &mut Printout, entry: &Difference, tone: Tone) {
        let (outcomes, test, target) = self.describe(entry);
        page.item(&format!("  {outcomes:16}"), tone, &format!("{test} on {target}"));
        entry.detail.iter().for_each(|detail| page.line(18, Tone::Plain, &shorten(detail, 300)));
    }

    fn conclusion(&self) -> String {
        let diff = self.diff;
        let mut text = match diff.compared {
            0 => "No test ran on both sides on the same target, so nothing was compared.".into(),
            compared => format!(
                "{} and {} in {} compared.",
                count(diff.total(DiffList::Regressions), "regression"),
                count(diff.total(DiffList::Fixes), "fix"),
                count(compared, "result")
            ),
        };
        if diff.not_compared > 0 {
            text += &format!(" {} did not run on one side.", diff.not_compared);
        }
        let new = diff.list(DiffList::NewTests).iter().filter_map(|new| new.after);
        match new.filter(|new| new.outcome.is_failure()).count() {
            0 => text,
            failing => format!("{text} {} failed.", count(failing, "new test")),
        }
    }
}
