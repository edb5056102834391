//! The database. All SQL lives in this module, and runs on SQLite and PostgreSQL alike.

mod builds;
mod catalogue;
mod commit;
mod database;
mod earlier;
mod election;
mod forms;
mod history;
mod imports;
mod matrix;
mod pages;
mod postgres_driver;
mod recovery;
mod results;
mod retention;
mod rows;
mod runs;
mod signatures;
mod snapshot;
mod sweeps;
#[cfg(test)]
mod tests;
mod tokens;
mod transfer;
mod utilization;

pub use commit::{Commit, SpoolPosition};
pub use database::Database;
pub use election::Candidate;
pub use history::HISTORY_RESULTS;
pub use imports::{ImportedTimes, imported_test};
pub use pages::{NamedTest, Span, SpanState};
pub use results::ResultQuery;
pub use snapshot::copy_sqlite;
pub use sweeps::{Recent, SparedRuns, SweepWrite};
pub use transfer::{copy_from_postgres, copy_to_postgres};
pub use utilization::{WEEK, Wait, start_of_last_hours};

use farm_model::{ColumnId, from_micros, micros};
use futures_util::TryStreamExt;
use sqlx::{Pool, SqlSafeStr};
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

type Db = sqlx::Any;
type Row = sqlx::any::AnyRow;
type Connection = sqlx::AnyConnection;
type Query<'a> = sqlx::query::Query<'a, Db, sqlx::any::AnyArguments>;
type Result<T> = std::result::Result<T, StoreError>;

/// With the column's run as `$1`, and its number as `$2`.
fn of_column(statement: impl SqlSafeStr, id: ColumnId) -> Query<'static> {
    sqlx::query(statement).bind(id.run.0).bind(i64::from(id.number))
}

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("{0}")]
    Database(#[from] sqlx::Error),
    #[error("the database holds what this farm cannot read: {0}")]
    Unreadable(String),
    #[error("{0}")]
    Unsuitable(String),
    #[error("the database was written by a newer farm; upgrade this one")]
    TooNew,
    #[error("another coordinator has taken over the database")]
    Deposed,
}

impl StoreError {
    /// Whether the same call may work later, or at another coordinator.
    pub fn is_transient(&self) -> bool {
        use sqlx::Error::{Database, Io, Migrate, PoolClosed, PoolTimedOut, Protocol};
        use sqlx::migrate::MigrateError::{Execute, ExecuteMigration};
        // PostgreSQL's classes: connection, transaction state, rollback, resources, shutdown.
        let passes = |code: &str| {
            code.len() == 5 && ["08", "25", "40", "53", "57"].iter().any(|c| code.starts_with(c))
        };
        let is_transient = |error: &sqlx::Error| match error {
            Io(_) | PoolClosed | PoolTimedOut | Protocol(_) => true,
            Database(error) => error.code().is_some_and(|code| passes(&code)),
            _ => false,
        };
        match self {
            Self::Database(Migrate(error)) => {
                matches!(&**error, Execute(error) | ExecuteMigration(error, _) if is_transient(error))
            }
            Self::Database(error) => is_transient(error),
            Self::Deposed => true,
            Self::Unreadable(_) | Self::Unsuitable(_) | Self::TooNew => false,
        }
    }
}

#[derive(Clone)]
pub struct Store {
    readers: Pool<Db>,
    writer: Pool<Db>,
    /// None until it has taken over.
    epoch: Option<i64>,
    /// The lab's uptime when this took over, and when that was.
    took_over: Option<(Duration, Instant)>,
    /// For one that only reads, the folder whose lock shows whether anyone else schedules.
    pub reads_folder: Option<Arc<Path>>,
}

impl Store {
    /// Opens or creates the database, and brings it up to date.
    pub async fn connect(database: &Database) -> Result<Self> {
        database.migrate().await?;
        let (readers, writer) = database.pools()?;
        Ok(Self { readers, writer, epoch: None, took_over: None, reads_folder: None })
    }

    /// The same, for an SQLite file.
    #[cfg(test)]
    pub async fn open(path: &Path) -> Result<Self> {
        Self::connect(&Database::Sqlite(path.into())).await
    }

    /// Becomes the one coordinator that may write.
    pub async fn take_over(&mut self) -> Result<()> {
        let found = "INSERT INTO lab (id, epoch, last_lease) SELECT $1, 0, 0 \
                     WHERE NOT EXISTS (SELECT 1 FROM lab)";
        let mut transaction = self.writer.begin().await?;
        sqlx::query(found).bind(farm_state::secret()).execute(&mut *transaction).await?;
        let raise = "UPDATE lab SET epoch = epoch + 1 RETURNING epoch, uptime";
        let rows: Vec<(i64, i64)> = sqlx::query_as(raise).fetch_all(&mut *transaction).await?;
        transaction.commit().await?;
        self.epoch = rows.first().map(|(epoch, _)| *epoch);
        self.took_over = rows.first().map(|(_, uptime)| (from_micros(*uptime), Instant::now()));
        Ok(())
    }

    /// How long coordinators have been active on this database: a clock that cannot jump.
    pub async fn uptime(&self) -> Result<Duration> {
        if let Some((uptime, since)) = self.took_over {
            return Ok(uptime + since.elapsed());
        }
        let stored = sqlx::query_scalar("SELECT uptime FROM lab").fetch_optional(&self.readers);
        Ok(from_micros(stored.await?.unwrap_or(0)))
    }

    /// Begins a transaction that no other coordinator can take over during. Every write needs one.
    async fn write(&self) -> Result<sqlx::Transaction<'static, Db>> {
        let mut transaction = self.writer.begin().await?;
        let uptime = self.took_over.map(|(uptime, since)| micros(uptime + since.elapsed()));
        let fence = sqlx::query("UPDATE lab SET uptime = $2 WHERE epoch = $1").bind(self.epoch);
        let fence = fence.bind(uptime.unwrap_or(0));
        match fence.execute(&mut *transaction).await?.rows_affected() {
            0 => Err(StoreError::Deposed),
            _ => Ok(transaction),
        }
    }

    /// Each row is dropped once it has been read.
    async fn read_all<T, C: Default + Extend<T>>(
        &self,
        query: Query<'_>,
        read: impl Fn(&Row) -> Result<T>,
    ) -> Result<C> {
        let (mut rows, mut all) = (query.fetch(&self.readers), C::default());
        while let Some(row) = rows.try_next().await? {
            all.extend([read(&row)?]);
        }
        Ok(all)
    }

    async fn read_one<T>(
        &self,
        query: Query<'_>,
        read: fn(&Row) -> Result<T>,
    ) -> Result<Option<T>> {
        query.fetch_optional(&self.readers).await?.as_ref().map(read).transpose()
    }

    /// Returns whether the statement found a row to change.
    async fn change(&self, query: Query<'_>) -> Result<bool> {
        let mut transaction = self.write().await?;
        let changed = query.execute(&mut *transaction).await?.rows_affected() > 0;
        transaction.commit().await?;
        Ok(changed)
    }

    /// In one transaction, which is fenced even if there is no statement.
    async fn change_all(&self, statements: Vec<Query<'_>>) -> Result<()> {
        let mut transaction = self.write().await?;
        for statement in statements {
            statement.execute(&mut *transaction).await?;
        }
        Ok(transaction.commit().await?)
    }

    pub async fn lab_id(&self) -> Result<String> {
        let id = sqlx::query_scalar("SELECT id FROM lab").fetch_optional(&self.readers).await?;
        Ok(id.unwrap_or_default())
    }

    pub async fn close(&self) {
        tokio::join!(self.readers.close(), self.writer.close());
    }
}
