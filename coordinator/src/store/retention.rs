//! Removes what has outlived its use, a short transaction at a time, and keeps what is pinned.
//!
//! Every time here, but a pin's, is the lab's uptime.

use super::forms::number;
use super::{Query, Result, Store, of_column};
use crate::scheduler::ColumnId;
use farm_model::{AttemptId, LeaseId, Pin, RunId, Timestamp, micros};
use futures_util::TryStreamExt;
use sqlx::Row as _;
use std::time::Duration;

/// Results wait for each transaction, so none removes more rows or looks at more tests than this.
const BITE: i64 = 1000;

/// The runs `r` that ended before `$1` and that nothing holds on to. The latest stays because the
/// next run's number is counted from it.
macro_rules! expired {
    () => {
        "FROM runs r WHERE r.id IN (SELECT id FROM endings WHERE kind = 'run' AND uptime < $1) \
         AND r.id < (SELECT max(id) FROM runs) \
         AND r.id NOT IN (SELECT run FROM pins) \
         AND r.id NOT IN (SELECT run FROM sweep_references) \
         AND NOT EXISTS (SELECT 1 FROM firings f WHERE f.run = r.id \
             AND (f.ended_at IS NULL OR f.deliver_at IS NOT NULL))"
    };
}

/// The attempts, in column `$2` of run `$1`, of the tests after `$3` and up to `$4` in which
/// nothing was amiss.
macro_rules! passing_attempts {
    () => {
        "SELECT a.run, a.lease, a.position FROM attempts a \
         WHERE a.run = $1 AND a.column_number = $2 AND a.test > $3 AND a.test <= $4 \
         AND a.outcome IN ('pass', 'skip') AND NOT EXISTS (SELECT 1 FROM results r \
             WHERE r.run = a.run AND r.column_number = a.column_number AND r.test = a.test \
             AND r.verdict NOT IN ('pass', 'skip'))"
    };
}

/// Deletes up to `$2` rows of run `$1`. Without the order, PostgreSQL may scan the table for them.
macro_rules! bite_of {
    ($table:literal, $key:literal) => {
        concat!(
            concat!("DELETE FROM ", $table, " WHERE (", $key, ") IN "),
            concat!("(SELECT ", $key, " FROM ", $table, " WHERE run = $1 "),
            concat!("ORDER BY ", $key, " LIMIT $2)"),
        )
    };
}

/// Some tests of a column, and the attempts among theirs whose logs can go.
pub struct PassingLogs {
    column: ColumnId,
    after_test: i64,
    pub last_test: i64,
    pub attempts: Vec<AttemptId>,
}

impl Store {
    /// Newest run first.
    pub async fn pins(&self) -> Result<Vec<Pin>> {
        let query = sqlx::query_as("SELECT run, pinned_at, note FROM pins ORDER BY run DESC");
        let rows: Vec<(i64, i64, String)> = query.fetch_all(&self.readers).await?;
        let pin = |(run, at, note)| Pin { run: RunId(run), pinned_at: Timestamp(at), note };
        Ok(rows.into_iter().map(pin).collect())
    }

    /// Returns false if the run is gone. An empty note leaves an earlier one as it is.
    pub async fn pin(&self, pin: &Pin) -> Result<bool> {
        let insert = sqlx::query(
            "INSERT INTO pins SELECT id, $2, $3 FROM runs WHERE id = $1 ON CONFLICT (run) \
             DO UPDATE SET note = coalesce(nullif(excluded.note, ''), pins.note)",
        );
        self.change(insert.bind(pin.run.0).bind(pin.pinned_at.0).bind(&pin.note)).await
    }

    pub async fn unpin(&self, run: RunId) -> Result<()> {
        self.change(sqlx::query("DELETE FROM pins WHERE run = $1").bind(run.0)).await.map(drop)
    }

    /// Whether retention has removed the logs of the run's passing tests.
    pub async fn is_thinned(&self, run: RunId) -> Result<bool> {
        let query = sqlx::query("SELECT run FROM expiries WHERE run = $1").bind(run.0);
        Ok(query.fetch_optional(&self.readers).await?.is_some())
    }

    /// Starts the ages of the runs and firings that have ended since the last call.
    pub async fn note_endings(&self, now: Duration) -> Result<()> {
        let gone = "DELETE FROM endings WHERE (kind = 'run' AND id NOT IN (SELECT id FROM runs)) \
                    OR (kind = 'firing' AND id NOT IN (SELECT id FROM firings))";
        let runs = "INSERT INTO endings SELECT 'run', id, $1 FROM runs \
                    WHERE state <> 'running' ON CONFLICT DO NOTHING";
        let firings = "INSERT INTO endings SELECT 'firing', id, $1 FROM firings \
                       WHERE run IS NULL AND ended_at IS NOT NULL ON CONFLICT DO NOTHING";
        let [runs, firings] = [runs, firings].map(|insert| sqlx::query(insert).bind(micros(now)));
        self.change_all(vec![sqlx::query(gone), runs, firings]).await
    }

    /// Takes the oldest expired run out of sight at a stroke. Its bulk stays, for [`Self::purge`].
    pub async fn hide_a_run(&self, before: Duration, now: Duration) -> Result<Option<RunId>> {
        let mut db = self.write().await?;
        let oldest =
            sqlx::query_scalar(concat!("SELECT min(r.id) ", expired!())).bind(micros(before));
        let Some(run): Option<i64> = oldest.fetch_one(&mut *db).await? else { return Ok(None) };
        for statement in [
            "DELETE FROM firings WHERE run = $1",
            "DELETE FROM specs WHERE run = $1",
            "DELETE FROM run_columns WHERE run = $1",
            "DELETE FROM runs WHERE id = $1",
            "DELETE FROM expiries WHERE run = $1",
        ] {
            sqlx::query(statement).bind(run).execute(&mut *db).await?;
        }
        let mark = sqlx::query("INSERT INTO expiries VALUES ($1, 'hidden', $2)");
        mark.bind(run).bind(micros(now)).execute(&mut *db).await?;
        db.commit().await?;
        Ok(Some(RunId(run)))
    }

    /// The runs that were hidden by this time.
    pub async fn hidden_runs(&self, by: Duration) -> Result<Vec<RunId>> {
        let query = "SELECT run FROM expiries WHERE stage = 'hidden' AND since <= $1 ORDER BY run";
        let runs = sqlx::query_scalar(query).bind(micros(by)).fetch_all(&self.readers).await?;
        Ok(runs.into_iter().map(RunId).collect())
    }

    /// Deletes what is left of a hidden run.
    pub async fn purge(&self, run: RunId) -> Result<()> {
        for statement in [
            bite_of!("logs", "run, lease, position"),
            bite_of!("processes", "run, lease, number"),
            bite_of!("lost_attempts", "run, lease, position"),
            bite_of!("attempts", "run, column_number, test, lease, position"),
            bite_of!("results", "run, column_number, test, part"),
        ] {
            while self.change(sqlx::query(statement).bind(run.0).bind(BITE)).await? {}
        }
        self.change(sqlx::query("DELETE FROM expiries WHERE run = $1").bind(run.0)).await.map(drop)
    }

    /// Deletes the old firings that started no run, but for each sweep's latest.
    pub async fn forget_firings(&self, before: Duration) -> Result<()> {
        let statement = "DELETE FROM firings WHERE id IN (SELECT id FROM firings \
             WHERE id IN (SELECT id FROM endings WHERE kind = 'firing' AND uptime < $1) \
             AND deliver_at IS NULL \
             AND id NOT IN (SELECT max(id) FROM firings GROUP BY sweep) LIMIT $2)";
        while self.change(sqlx::query(statement).bind(micros(before)).bind(BITE)).await? {}
        Ok(())
    }

    /// The expired runs that still have logs of passing tests.
    pub async fn runs_to_thin(&self, before: Duration) -> Result<Vec<RunId>> {
        let query = sqlx::query_scalar(concat!(
            "SELECT r.id ",
            expired!(),
            " AND r.id NOT IN (SELECT run FROM expiries WHERE stage <> 'thinning') ORDER BY r.id"
        ));
        Ok(query.bind(micros(before)).fetch(&self.readers).map_ok(RunId).try_collect().await?)
    }

    /// Notes that the run's passing logs are about to go. Returns false if it has been pinned since.
    pub async fn begin_thinning(
        &self,
        run: RunId,
        before: Duration,
        now: Duration,
    ) -> Result<bool> {
        let mark = sqlx::query(concat!(
            "INSERT INTO expiries SELECT r.id, 'thinning', $3 ",
            expired!(),
            " AND r.id = $2 ON CONFLICT (run) DO UPDATE SET since = excluded.since"
        ));
        self.change(mark.bind(micros(before)).bind(run.0).bind(micros(now))).await
    }

    /// None once there is no test after `after_test`.
    pub async fn passing_logs(
        &self,
        column: ColumnId,
        after_test: i64,
    ) -> Result<Option<PassingLogs>> {
        let last = sqlx::query_scalar::<_, Option<i64>>(
            "SELECT max(test) FROM (SELECT test FROM attempts \
             WHERE run = $1 AND column_number = $2 AND test > $3 ORDER BY test LIMIT $4) AS bite",
        );
        let last = last.bind(column.run.0).bind(i64::from(column.number)).bind(after_test);
        let Some(last_test) = last.bind(BITE).fetch_one(&self.readers).await? else {
            return Ok(None);
        };
        let mut logs = PassingLogs { column, after_test, last_test, attempts: Vec::new() };
        for row in logs.query(passing_attempts!()).fetch_all(&self.readers).await? {
            let lease = LeaseId(row.try_get("lease")?);
            logs.attempts.push(AttemptId { lease, position: number(&row, "position")? });
        }
        Ok(Some(logs))
    }

    pub async fn remove_logs(&self, logs: &PassingLogs) -> Result<()> {
        let delete =
            concat!("DELETE FROM logs WHERE (run, lease, position) IN (", passing_attempts!(), ")");
        self.change(logs.query(delete)).await.map(drop)
    }

    pub async fn end_thinning(&self, run: RunId) -> Result<()> {
        let mark = sqlx::query("UPDATE expiries SET stage = 'thinned' WHERE run = $1");
        self.change(mark.bind(run.0)).await.map(drop)
    }
}

impl PassingLogs {
    fn query(&self, statement: &'static str) -> Query<'static> {
        of_column(statement, self.column).bind(self.after_test).bind(self.last_test)
    }
}
