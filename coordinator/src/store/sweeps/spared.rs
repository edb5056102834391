//! The runs that a sweep's next run will be compared with, which retention spares.

use crate::store::rows::{Rows, row};
use crate::store::{Connection, Result, Store};
use farm_model::{RunId, Timestamp};
use std::collections::{BTreeMap, BTreeSet};

/// By target or device: when it last took part, and the runs that hold its last known outcomes.
#[derive(Debug, Default)]
pub struct SparedRuns(pub BTreeMap<String, (Timestamp, BTreeSet<RunId>)>);

impl SparedRuns {
    pub(super) async fn replace(&self, sweep: &str, db: &mut Connection) -> Result<()> {
        let delete = sqlx::query("DELETE FROM sweep_references WHERE sweep = $1");
        delete.bind(sweep).execute(&mut *db).await?;
        let mut rows = Rows::new("sweep_references", "");
        for (place, (seen_at, runs)) in &self.0 {
            runs.iter().for_each(|run| rows.push(row![sweep, place.as_str(), run.0, seen_at.0]));
        }
        rows.insert(db).await
    }
}

impl Store {
    pub async fn spared_runs(&self, sweep: &str) -> Result<SparedRuns> {
        let query = "SELECT place, run, seen_at FROM sweep_references WHERE sweep = $1";
        let rows: Vec<(String, i64, i64)> =
            sqlx::query_as(query).bind(sweep).fetch_all(&self.readers).await?;
        let mut spared = SparedRuns::default();
        for (place, run, seen_at) in rows {
            let entry = spared.0.entry(place).or_insert((Timestamp(seen_at), BTreeSet::new()));
            entry.1.insert(RunId(run));
        }
        Ok(spared)
    }
}
