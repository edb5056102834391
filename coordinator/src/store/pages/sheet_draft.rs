//! Makes a run's sheet from its results, one column at a time.

use super::names::NamedTest;
use super::sheet::{Sheet, SheetGroup, SheetRow};
use crate::scheduler::{Part, SKIPPED_BY_FILE};
use crate::store::forms::{ResultDetail, read_part, to_json};
use crate::store::{Result, Store, StoreError};
use farm_model::{Outcome, Run, TestId, Verdict};
use farm_report::Gist;
use farm_report::wording::is_flake;
use futures_util::TryStreamExt;
use std::collections::HashMap;
use tokio::task::block_in_place;

/// A column's tests as one text, since handing over a row costs many times what finding it does.
/// Each is `ID` for a pass, `ID -` if a skips file left it out, or else `ID VERDICT OUTCOME`.
const TESTS: &str = "SELECT count(CASE WHEN part <> '' THEN 1 END), \
     coalesce(string_agg(CASE WHEN part = '' THEN CAST(test AS TEXT) || CASE \
         WHEN verdict = 'pass' THEN '' WHEN verdict = 'skip' AND detail = $3 THEN ' -' \
         ELSE ' ' || verdict || ' ' || outcome END END, ','), '') \
     FROM results WHERE run = $1 AND column_number = $2";
const PARTS: &str = "SELECT test, part, verdict, outcome FROM results \
     WHERE run = $1 AND column_number = $2 AND part <> ''";
const FAILURES: &str = "SELECT count(*) FROM attempts \
     WHERE run = $1 AND column_number = $2 AND test = $3 AND standing = 'valid' \
     AND outcome IN ('fail', 'crash', 'timeout') AND purpose IN ('scheduled', 'confirm', 'alone')";

struct Found {
    test: TestId,
    part: Part,
    gist: Gist,
}

fn found(test: i64, part: Part, verdict: &str, outcome: &str) -> Option<Found> {
    let (verdict, outcome) = (verdict.parse().ok()?, outcome.parse().ok()?);
    let ran = verdict != Verdict::NotRun && outcome != Outcome::NotRun;
    let gist = Gist { outcome, verdict, ran, weakened: false, failed_at_times: false };
    Some(Found { test: TestId(test), part, gist })
}

fn parse_test(entry: &str) -> Option<Found> {
    let (test, result) = entry.split_once(' ').unwrap_or((entry, "pass pass"));
    let (verdict, outcome) = result.split_once(' ').unwrap_or(("skip", "skip"));
    let mut found = found(test.parse().ok()?, Part::Test, verdict, outcome)?;
    found.gist.ran &= result != "-";
    Some(found)
}

fn unreadable() -> StoreError {
    StoreError::Unreadable("a result has an unknown verdict, outcome or test".into())
}

impl Store {
    pub async fn make_sheet(&self, run: &Run) -> Result<Sheet> {
        let mut draft = Draft { gists: vec![None], ..Draft::default() };
        for column in 0..run.columns.len() as i64 {
            let found = self.column_gists(run.id.0, column).await?;
            let tests = found.iter().map(|found| found.test);
            let unknown =
                block_in_place(|| tests.filter(|id| !draft.tests.contains_key(id)).collect());
            let named = self.named_tests(unknown).await?;
            block_in_place(|| {
                named.into_iter().for_each(|test| draft.add_test(test));
                draft.add_column(found).ok_or_else(unreadable)
            })?;
        }
        Ok(block_in_place(|| draft.finish()))
    }

    async fn column_gists(&self, run: i64, column: i64) -> Result<Vec<Found>> {
        let skipped = ResultDetail { reason: Some(SKIPPED_BY_FILE.into()), ..Default::default() };
        let query = sqlx::query_as(TESTS).bind(run).bind(column).bind(to_json(&skipped));
        let (parts, tests): (i64, String) = query.fetch_one(&self.readers).await?;
        let all = block_in_place(|| tests.split_terminator(',').map(parse_test).collect());
        let mut all: Vec<Found> = Option::ok_or_else(all, unreadable)?;
        for flake in all.iter_mut().filter(|found| is_flake(found.gist.verdict)) {
            let query = sqlx::query_scalar::<_, i64>(FAILURES).bind(run).bind(column);
            let failures = query.bind(flake.test.0).fetch_one(&self.readers).await?;
            flake.gist.failed_at_times = failures > 0;
        }
        if parts > 0 {
            let query = sqlx::query_as::<_, (i64, String, String, String)>(PARTS);
            let mut rows = query.bind(run).bind(column).fetch(&self.readers);
            while let Some((test, part, verdict, outcome)) = rows.try_next().await? {
                all.push(found(test, read_part(&part), &verdict, &outcome).ok_or_else(unreadable)?);
            }
        }
        Ok(all)
    }
}

/// A sheet whose rows and groups are still in the order in which they were met.
#[derive(Default)]
struct Draft {
    /// Each test's row, and whether it is weakened. Two builds' tests of one name share a row.
    tests: HashMap<TestId, (usize, bool)>,
    rows: Vec<SheetRow>,
    row_places: HashMap<(usize, Box<str>), usize>,
    /// Each a suite and a name.
    groups: Vec<(String, String)>,
    group_places: HashMap<(String, String), usize>,
    claims: Vec<Vec<String>>,
    gists: Vec<Option<Gist>>,
    /// A column ends at the last row that was known when it was read.
    columns: Vec<Vec<u8>>,
}

/// The value's place in a short list, to which it is added if it is new.
fn place<T: PartialEq>(list: &mut Vec<T>, value: T) -> usize {
    list.iter().position(|known| *known == value).unwrap_or_else(|| {
        list.push(value);
        list.len() - 1
    })
}

impl Draft {
    fn row(&mut self, group: usize, name: String, claims: Vec<String>, at_exit: bool) -> usize {
        *self.row_places.entry((group, name.into())).or_insert_with_key(|(_, name)| {
            let claims = place(&mut self.claims, claims);
            self.rows.push(SheetRow { name: name.clone(), group, claims, at_exit });
            self.rows.len() - 1
        })
    }

    fn add_test(&mut self, test: NamedTest) {
        let group = *self.group_places.entry((test.suite, test.group)).or_insert_with_key(|key| {
            self.groups.push(key.clone());
            self.groups.len() - 1
        });
        let row = self.row(group, test.name, test.claims, false);
        self.tests.insert(test.id, (row, test.weakened));
    }

    fn add_column(&mut self, results: Vec<Found>) -> Option<()> {
        let mut cells = Vec::new();
        for Found { test, part, gist } in results {
            let (mut row, weakened) = *self.tests.get(&test)?;
            if part != Part::Test {
                let SheetRow { name, group, .. } = &self.rows[row];
                let name = part.name(name, &self.groups[*group].1);
                row = self.row(*group, name, Vec::new(), part == Part::LateFault);
            }
            cells.resize(self.rows.len(), 0);
            // Verdicts, outcomes and flags go together in fewer than a hundred ways.
            cells[row] = place(&mut self.gists, Some(Gist { weakened, ..gist })).try_into().ok()?;
        }
        self.columns.push(cells);
        Some(())
    }

    fn finish(self) -> Sheet {
        let Self { rows, groups, claims, gists, columns, .. } = self;
        let mut rows: Vec<_> = rows.into_iter().enumerate().collect();
        rows.sort_by(|(_, a), (_, b)| {
            (&groups[a.group], &a.name).cmp(&(&groups[b.group], &b.name))
        });
        let cells = Vec::with_capacity(rows.len() * columns.len());
        let mut sheet = Sheet { claims, gists, columns: columns.len(), cells, ..Sheet::default() };
        let mut last_group = None;
        for (place, (met, row)) in rows.into_iter().enumerate() {
            if last_group.replace(row.group) != Some(row.group) {
                let (suite, name) = groups[row.group].clone();
                sheet.groups.push(SheetGroup { suite, name, rows: place..place });
            }
            let group = sheet.groups.len() - 1;
            sheet.groups[group].rows.end += 1;
            sheet.rows.push(SheetRow { group, ..row });
            sheet.cells.extend(columns.iter().map(|cells| cells.get(met).copied().unwrap_or(0)));
        }
        sheet
    }
}
