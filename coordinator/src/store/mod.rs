//! The database. All SQL lives in this module.

mod builds;
mod catalogue;
mod commit;
mod forms;
mod history;
mod pages;
mod recovery;
mod results;
mod retention;
mod rows;
mod runs;
mod sweeps;
mod tokens;

pub use builds::*;
pub use commit::{Commit, Spool};
pub use pages::*;
pub use retention::*;
pub use sweeps::*;

use sqlx::migrate::{MigrateError, Migration, MigrationType, Migrator};
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions, SqliteSynchronous};
use sqlx::{Pool, SqlSafeStr};
use std::path::Path;
use std::time::Duration;

type Db = sqlx::Sqlite;
type Row = sqlx::sqlite::SqliteRow;
type Connection = sqlx::SqliteConnection;
type Result<T> = std::result::Result<T, StoreError>;

/// Applied in this order. One that has been released never changes.
const MIGRATIONS: &[(&str, &str)] = &[
    ("start", include_str!("../../migrations/0001_start.sql")),
    ("builds", include_str!("../../migrations/0002_builds.sql")),
    ("sweeps", include_str!("../../migrations/0003_sweeps.sql")),
    ("pages", include_str!("../../migrations/0004_pages.sql")),
];

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("{0}")]
    Database(#[from] sqlx::Error),
    #[error("the database holds what this farm cannot read: {0}")]
    Unreadable(String),
    #[error("the database was written by a newer farm; upgrade this one")]
    TooNew,
    #[error("another coordinator has taken over the database")]
    Deposed,
}

#[derive(Clone)]
pub struct Store {
    readers: Pool<Db>,
    /// One connection: SQLite has one writer, and waiting here is fairer than polling its lock.
    writer: Pool<Db>,
    /// None until it has taken over.
    epoch: Option<i64>,
}

impl Store {
    /// Opens or creates the database, and brings it up to date.
    pub async fn open(path: &Path) -> Result<Self> {
        let options = SqliteConnectOptions::new()
            .filename(path)
            .create_if_missing(true)
            .journal_mode(SqliteJournalMode::Wal)
            // An acknowledged result leaves its agent's spool, so it must survive a power cut.
            .synchronous(SqliteSynchronous::Full)
            .busy_timeout(Duration::from_secs(30));
        let pool = |size| {
            let pool = SqlitePoolOptions::new().max_connections(size).test_before_acquire(false);
            pool.acquire_timeout(Duration::from_secs(600))
        };
        let for_writing = options.clone().pragma("cache_size", "-32768");
        let writer = pool(1).connect_with(for_writing).await?;
        let migrations = (1..).zip(MIGRATIONS).map(|(version, (name, sql))| {
            Migration::new(
                version,
                (*name).into(),
                MigrationType::Simple,
                sql.into_sql_str(),
                false,
            )
        });
        Migrator::with_migrations(migrations.collect()).run(&writer).await.map_err(|error| {
            match error {
                MigrateError::VersionMissing(_) => StoreError::TooNew,
                error => StoreError::Database(error.into()),
            }
        })?;
        Ok(Self { readers: pool(4).connect_lazy_with(options), writer, epoch: None })
    }

    /// Becomes the one coordinator that may write.
    pub async fn take_over(&mut self) -> Result<()> {
        let found = "INSERT INTO lab SELECT $1, 0, 0 WHERE NOT EXISTS (SELECT 1 FROM lab)";
        let mut transaction = self.writer.begin().await?;
        sqlx::query(found).bind(farm_state::secret()).execute(&mut *transaction).await?;
        let raise = "UPDATE lab SET epoch = epoch + 1 RETURNING epoch";
        let epoch = sqlx::query_scalar(raise).fetch_one(&mut *transaction).await?;
        transaction.commit().await?;
        self.epoch = Some(epoch);
        Ok(())
    }

    /// Begins a transaction that no other coordinator can take over during. Every write needs one.
    async fn write(&self) -> Result<sqlx::Transaction<'static, Db>> {
        let mut transaction = self.writer.begin().await?;
        let fence = sqlx::query("UPDATE lab SET epoch = epoch WHERE epoch = $1").bind(self.epoch);
        match fence.execute(&mut *transaction).await?.rows_affected() {
            0 => Err(StoreError::Deposed),
            _ => Ok(transaction),
        }
    }

    pub async fn lab_id(&self) -> Result<String> {
        let id = sqlx::query_scalar("SELECT id FROM lab").fetch_optional(&self.readers).await?;
        Ok(id.unwrap_or_default())
    }

    pub async fn close(&self) {
        self.readers.close().await;
        self.writer.close().await;
    }
}
