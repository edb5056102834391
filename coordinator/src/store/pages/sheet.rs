//! A whole run in little memory: its tests' names, and a byte for each result.

use crate::store::forms::{pack, unpack};
use crate::store::{Result, Store};
use farm_model::RunId;
use farm_report::Gist;
use serde::{Deserialize, Serialize};
use std::ops::Range;
use tokio::task::block_in_place;

#[derive(Default, Serialize, Deserialize)]
pub struct Sheet {
    /// By suite and name.
    pub groups: Vec<SheetGroup>,
    /// By group and name.
    pub(super) rows: Vec<SheetRow>,
    /// The distinct lists of claims.
    pub(super) claims: Vec<Vec<String>>,
    /// The distinct gists, after none for no result.
    pub(super) gists: Vec<Option<Gist>>,
    pub(super) columns: usize,
    /// Indexes into `gists`, row after row.
    #[serde(skip)]
    pub(super) cells: Vec<u8>,
}

#[derive(Serialize, Deserialize)]
pub struct SheetGroup {
    pub suite: String,
    pub name: String,
    pub rows: Range<usize>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct SheetRow {
    pub name: Box<str>,
    /// Indexes into the sheet's lists.
    pub group: usize,
    pub claims: usize,
    /// It is its group's crash at exit.
    pub at_exit: bool,
}

impl Sheet {
    pub fn rows(&self) -> Range<usize> {
        0..self.rows.len()
    }

    pub fn name(&self, row: usize) -> &str {
        &self.rows[row].name
    }

    pub fn group(&self, row: usize) -> &SheetGroup {
        &self.groups[self.rows[row].group]
    }

    /// Rows ascend by this.
    pub fn key(&self, row: usize) -> (&str, &str, &str) {
        let group = self.group(row);
        (&group.suite, &group.name, self.name(row))
    }

    pub fn claims(&self, row: usize) -> &[String] {
        &self.claims[self.rows[row].claims]
    }

    pub fn is_crash_at_exit(&self, row: usize) -> bool {
        self.rows[row].at_exit
    }

    #[inline]
    pub fn get(&self, row: usize, column: usize) -> Option<Gist> {
        self.gists[usize::from(self.cells[row * self.columns + column])]
    }

    /// Whether two rows have the same results. Most neighbours do, and can be judged as one.
    pub fn are_alike(&self, a: usize, b: usize) -> bool {
        let cells = |row| &self.cells[row * self.columns..][..self.columns];
        cells(a) == cells(b) && !self.is_crash_at_exit(a) && !self.is_crash_at_exit(b)
    }

    /// Roughly, of memory.
    pub fn bytes(&self) -> usize {
        let names: usize = self.rows.iter().map(|row| size_of_val(row) + row.name.len()).sum();
        let groups = self.groups.iter().map(|group| size_of_val(group) + group.name.len());
        names + groups.sum::<usize>() + self.cells.len()
    }
}

impl Store {
    pub async fn saved_sheet(&self, run: RunId) -> Result<Option<Sheet>> {
        let query = sqlx::query_as("SELECT legend, cells FROM sheets WHERE run = $1").bind(run.0);
        let packed: Option<(Vec<u8>, Vec<u8>)> = query.fetch_optional(&self.readers).await?;
        let Some((legend, cells)) = packed else { return Ok(None) };
        let sheet = block_in_place(|| {
            Some(Sheet { cells: zstd::decode_all(&*cells).ok()?, ..unpack(&legend).ok()? })
        });
        if sheet.is_none() {
            tracing::warn!("the stored sheet of run {run} cannot be read, and is made again");
        }
        Ok(sheet)
    }

    pub async fn save_sheet(&self, run: RunId, sheet: &Sheet) -> Result<()> {
        let (legend, cells) = block_in_place(|| (pack(sheet), zstd::encode_all(&*sheet.cells, 1)));
        let upsert = sqlx::query(
            "INSERT INTO sheets SELECT id, $2, $3 FROM runs WHERE id = $1 \
             ON CONFLICT (run) DO UPDATE SET legend = excluded.legend, cells = excluded.cells",
        );
        let upsert = upsert.bind(run.0).bind(legend).bind(cells.map_err(sqlx::Error::Io)?);
        self.change(upsert).await.map(drop)
    }
}
