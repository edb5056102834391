//! Two runs compared, a run with its references, or two targets.

use super::prelude::*;
use super::run::{column_named, columns_named, status_json};
use crate::lab::{Base, RunComparison};
use crate::web::links::Pager;
use farm_model::{Run, RunId};
use farm_report::{list_title, wording};
use farm_results::{Diff, DiffList, Difference};
use serde::Serialize;

/// Of each list, and of a list alone.
const GLIMPSE: usize = 20;
const PAGE_ENTRIES: usize = 100;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Query {
    #[serde(skip_serializing_if = "String::is_empty")]
    before: String,
    after: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    target: String,
    /// What `target` is compared with, in place of its own like. Its run is `after` by default.
    #[serde(skip_serializing_if = "String::is_empty")]
    before_target: String,
    list: Option<DiffList>,
    page: Option<usize>,
}

pub fn link_to_targets(run: RunId, first: &str, second: &str) -> String {
    let (after, before_target, target) = (run.to_string(), first.into(), second.into());
    links::with_query("/compare", Query { after, before_target, target, ..Query::default() })
}

#[derive(Template)]
#[template(path = "compare.html")]
pub struct Compare {
    /// With its runs as numbers.
    query: Query,
    comparison: RunComparison,
    /// The earlier side's column and the later one's, if two targets are compared.
    targets: Option<(usize, usize)>,
    pager: Pager,
    controls: RunControls,
    has_previous: bool,
}

impl Page for Compare {
    type Query = Query;
    const SECTION: &'static str = "/runs";

    async fn load(site: &Site, visitor: &Visitor, _: &str, mut query: Query) -> Result<Self> {
        let after = site.run(if query.after.is_empty() { "latest" } else { &query.after }).await?;
        let before =
            if query.before.is_empty() { None } else { Some(site.run(&query.before).await?) };
        query.before = before.as_ref().map(|run| run.id.to_string()).unwrap_or_default();
        query.after = after.id.to_string();
        let (base, columns, targets) = if query.before_target.is_empty() {
            (
                before.map_or(Base::References, Base::Run),
                columns_named(&after, &query.target)?,
                None,
            )
        } else {
            let before = before.unwrap_or(after.clone());
            let first = column_named(&before, &query.before_target)?;
            let second = column_named(&after, &query.target)?;
            (Base::Column(before, first), vec![second], Some((first, second)))
        };
        let start = query.page.unwrap_or(1).saturating_sub(1).saturating_mul(PAGE_ENTRIES);
        let shown = query.list.map_or(0..GLIMPSE, |_| start..start.saturating_add(PAGE_ENTRIES));
        let mut comparison = site.lab.compare(base, &after, columns, shown).await?;
        for &list in
            DiffList::ALL.iter().filter(|list| query.list.is_none_or(|only| only == **list))
        {
            for entry in comparison.diff.entries_mut(list) {
                if entry.detail.is_none() && entry.after.is_some_and(|now| !now.verdict.is_fine()) {
                    let reason =
                        site.lab.store.reason(&after, entry.column, &entry.suite, &entry.test);
                    entry.detail = reason.await?;
                }
            }
        }
        let listed = query.list.map_or(0, |list| comparison.diff.total(list));
        let turn_to =
            |page| links::with_query("/compare", Query { page: Some(page), ..query.clone() });
        let pager = Pager::new(query.page, listed, PAGE_ENTRIES, turn_to);
        let controls = site.controls(visitor, &after).await?;
        let has_previous = targets.is_none() || site.has_previous(&after).await?;
        Ok(Self { query, comparison, targets, pager, controls, has_previous })
    }

    fn title(&self) -> String {
        match self.sides() {
            Some((first, second)) => format!("{second} against {first} · Run {}", self.query.after),
            None => format!("Run {} against {}", self.query.after, self.compared_with()),
        }
    }

    fn json(&self) -> Value {
        let (diff, key) = (self.diff(), <&str>::from);
        let counts = |count: &dyn Fn(DiffList) -> usize| -> Value {
            self.kinds().map(|list| (key(list), count(list))).collect()
        };
        let entry = |entry: &Difference| {
            json!({
                "suite": entry.suite, "test": entry.test, "target": self.name(&entry.column),
                "before": entry.before.map(status_json), "after": entry.after.map(status_json),
                "detail": entry.detail,
            })
        };
        let list = |list| (key(list), diff.list(list).iter().map(entry).collect::<Value>());
        let target = |column: &usize| {
            json!({
                "name": self.name(column), "changes": self.comparison.setup_changes[*column],
                "counts": counts(&|list| diff.count(list, *column)),
            })
        };
        json!({
            "before": farm_report::run_json(&diff.before), "after": farm_report::run_json(&diff.after),
            "compared": diff.compared, "not_compared": diff.not_compared,
            "counts": counts(&|list| diff.total(list)),
            "targets": self.comparison.columns.iter().map(target).collect::<Value>(),
            "before_target": self.targets.map(|(first, _)| &diff.before.columns[first].name),
            "new_targets": self.new_targets(), "vanished_targets": self.vanished_targets(),
            "lists": self.listed().map(list).collect::<Value>(),
            "page": self.pager.page, "pages": self.pager.pages,
        })
    }
}

impl Compare {
    fn diff(&self) -> &Diff {
        &self.comparison.diff
    }

    fn name(&self, column: &usize) -> &str {
        &self.diff().after.columns[*column].name
    }

    fn label(&self, column: &usize) -> String {
        let run = &self.diff().after;
        run.label(&run.columns[*column])
    }

    /// The two targets that are compared, in words.
    fn sides(&self) -> Option<(String, String)> {
        let ((first, second), Diff { before, after, .. }) = (self.targets?, self.diff());
        let run =
            if before.id == after.id { String::new() } else { format!(" in run {}", before.id) };
        Some((before.label(&before.columns[first]) + &run, self.label(&second)))
    }

    fn tab(&self) -> &'static str {
        if self.targets.is_some() { "targets" } else { "changes" }
    }

    fn is_empty(&self) -> bool {
        self.kinds().all(|list| self.diff().total(list) == 0)
    }

    /// Between two targets, nothing is earlier or later.
    fn list_title(&self, list: &DiffList) -> String {
        let Some((first, second)) = self.sides() else { return list_title(*list).into() };
        match list {
            DiffList::Regressions => format!("Worse on {second}"),
            DiffList::Fixes => format!("Better on {second}"),
            DiffList::OtherChanges => "Other differences".into(),
            DiffList::Slower | DiffList::LessAccurate | DiffList::WorseMeasurements => {
                format!("{} on {second}", list_title(*list))
            }
            DiffList::NewTests => format!("Only on {second}"),
            DiffList::VanishedTests => format!("Only on {first}"),
        }
    }

    fn compared_with(&self) -> String {
        match &*self.query.before {
            "" => wording::compared_with(&self.comparison.matrix),
            named => format!("run {named}"),
        }
    }

    /// The lists that were looked for.
    fn kinds(&self) -> impl Iterator<Item = DiffList> {
        DiffList::ALL
            .iter()
            .copied()
            .filter(|list| self.comparison.has_figures || !list.is_figure())
    }

    fn listed(&self) -> impl Iterator<Item = DiffList> {
        self.kinds().filter(|list| self.query.list.is_none_or(|only| only == *list))
    }

    fn new_targets(&self) -> Vec<&str> {
        let matrix = &self.comparison.matrix;
        let columns =
            (0..matrix.run.columns.len()).filter(|column| matrix.previous(*column).is_none());
        columns.filter(|_| self.targets.is_none()).map(|column| self.name(&column)).collect()
    }

    fn vanished_targets(&self) -> Vec<&str> {
        if self.targets.is_some() { Vec::new() } else { self.diff().vanished_targets() }
    }

    fn link(&self, target: &str, list: Option<DiffList>) -> String {
        let query = Query { target: target.into(), list, page: None, ..self.query.clone() };
        links::with_query("/compare", query)
    }

    /// The run and column of the later result, or of the earlier if there is no later.
    fn home_of(&self, entry: &Difference) -> (&Run, usize) {
        match (entry.after, self.diff().pairs[entry.column]) {
            (None, Some(earlier)) => (&self.diff().before, earlier),
            _ => (&self.diff().after, entry.column),
        }
    }

    fn entry_link(&self, entry: &Difference) -> String {
        let (run, column) = self.home_of(entry);
        links::result(run.id, &entry.suite, &entry.test, &run.columns[column].name)
    }

    fn entry_label(&self, entry: &Difference) -> String {
        wording::label(self.home_of(entry).0, &entry.suite, &entry.test)
    }

    /// `pass → timeout`, if the verdicts do not say so.
    fn hidden_outcomes(&self, entry: &Difference) -> Option<String> {
        let (was, now) = entry.before.zip(entry.after).filter(|(a, b)| a.outcome != b.outcome)?;
        let is_hidden = [was, now].iter().any(|side| side.verdict != side.outcome.into());
        is_hidden.then(|| format!("{} → {}", was.outcome, now.outcome))
    }
}
