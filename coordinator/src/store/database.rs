//! The two kinds of database: how each is named, connected to and migrated.

use super::{Db, Result, StoreError, postgres_driver};
use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use sqlx::any::{AnyConnectOptions, AnyPoolOptions};
use sqlx::migrate::{MigrateError, Migration, MigrationType, Migrator};
use sqlx::postgres::PgConnectOptions;
use sqlx::{AssertSqlSafe, Connection, Executor, Pool, SqlSafeStr};
use std::fmt;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::str::FromStr;
use std::sync::Once;
use std::time::Duration;

/// Applied in this order. One that has been released never changes.
const MIGRATIONS: &[(&str, &str)] = &[
    ("start", include_str!("../../migrations/0001_start.sql")),
    ("builds", include_str!("../../migrations/0002_builds.sql")),
    ("sweeps", include_str!("../../migrations/0003_sweeps.sql")),
    ("pages", include_str!("../../migrations/0004_pages.sql")),
    ("references", include_str!("../../migrations/0005_references.sql")),
    ("uptime", include_str!("../../migrations/0006_uptime.sql")),
    ("needs", include_str!("../../migrations/0007_needs.sql")),
    ("changes", include_str!("../../migrations/0008_changes.sql")),
    ("holds", include_str!("../../migrations/0009_holds.sql")),
    ("signatures", include_str!("../../migrations/0010_signatures.sql")),
    ("lost attempts", include_str!("../../migrations/0011_lost_attempts.sql")),
    ("chores", include_str!("../../migrations/0012_chores.sql")),
];

// An acknowledged result leaves its agent's spool, so every commit must survive a power cut.
const SQLITE_READER: &str = "PRAGMA busy_timeout = 30000";
const SQLITE_WRITER: &str = "PRAGMA busy_timeout = 30000; PRAGMA journal_mode = WAL; \
    PRAGMA synchronous = FULL; PRAGMA cache_size = -16384; PRAGMA journal_size_limit = 67108864";
/// One snapshot for each transaction, as in SQLite. Compiling a query costs more than any saves.
const POSTGRES_READER: &str =
    "SET default_transaction_isolation = 'repeatable read'; SET jit = off";
/// A coordinator that freezes or vanishes inside a transaction must not hold up its successor.
const POSTGRES_WRITER: &str = "SET default_transaction_isolation = 'read committed'; \
    SET idle_in_transaction_session_timeout = '8s'; SET tcp_user_timeout = '8s'; \
    SET tcp_keepalives_idle = 3; SET tcp_keepalives_interval = 1; SET tcp_keepalives_count = 5; \
    SELECT set_config('synchronous_commit', 'on', false) \
    WHERE current_setting('synchronous_commit') = 'off'";

#[derive(Clone)]
pub enum Database {
    Sqlite(PathBuf),
    /// A URL, which may hold a password.
    Postgres(String),
}

/// Errors never quote the text.
impl FromStr for Database {
    type Err = String;

    fn from_str(url: &str) -> std::result::Result<Self, String> {
        let url = url.trim();
        if url.starts_with("postgres://") || url.starts_with("postgresql://") {
            url.parse::<PgConnectOptions>().map_err(|error| {
                format!("bad database URL ({error}); percent-encode what a password has of / ? # @")
            })?;
            return Ok(Self::Postgres(url.into()));
        }
        let file = url.strip_prefix("sqlite:").map(|rest| rest.strip_prefix("//").unwrap_or(rest));
        let file = file.filter(|file| !file.is_empty() && !file.contains(['?', ':']));
        let choices = "--database takes sqlite://FILE or postgres://USER@HOST/NAME";
        file.map(|file| Self::Sqlite(file.into())).ok_or(choices.into())
    }
}

/// Leaves out the password.
impl fmt::Display for Database {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Sqlite(file) => write!(f, "sqlite://{}", file.display()),
            Self::Postgres(url) => {
                let url: PgConnectOptions = url.parse().map_err(|_| fmt::Error)?;
                let name = url.get_database().unwrap_or(url.get_username());
                write!(f, "postgres://{}:{}/{name}", url.get_host(), url.get_port())
            }
        }
    }
}

impl fmt::Debug for Database {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// Comes before any connection.
pub(super) fn install_drivers() {
    static DRIVERS: Once = Once::new();
    DRIVERS.call_once(|| {
        // SQLite would count its memory under one lock, which the thread that makes a row and the
        // one that drops it then fight over.
        // SAFETY: SQLite is not in use yet, and other threads wait here.
        unsafe { libsqlite3_sys::sqlite3_config(libsqlite3_sys::SQLITE_CONFIG_MEMSTATUS, 0) };
        let drivers = &[postgres_driver::DRIVER, sqlx::sqlite::any::DRIVER];
        sqlx::any::install_drivers(drivers).expect("nothing else installs any");
    });
}

impl Database {
    pub(super) fn options(&self) -> Result<AnyConnectOptions> {
        install_drivers();
        let url = match self {
            Self::Postgres(url) => url.clone(),
            Self::Sqlite(file) => {
                let file = std::path::absolute(file).map_err(sqlx::Error::Io)?;
                let file = percent_encode(file.as_os_str().as_bytes(), NON_ALPHANUMERIC);
                format!("sqlite:{file}?mode=rwc")
            }
        };
        Ok(url.parse()?)
    }

    pub(super) async fn connect(&self) -> Result<super::Connection> {
        Ok(super::Connection::connect_with(&self.options()?).await?)
    }

    /// The readers and the writer. That has one connection: the fence admits one writer, and waiting
    /// here is fairer than at its lock.
    pub(super) fn pools(&self) -> Result<(Pool<Db>, Pool<Db>)> {
        Ok(match self {
            Self::Sqlite(_) => (self.pool(4, SQLITE_READER)?, self.pool(1, SQLITE_WRITER)?),
            Self::Postgres(_) => (self.pool(8, POSTGRES_READER)?, self.pool(1, POSTGRES_WRITER)?),
        })
    }

    fn pool(&self, size: u32, settings: &'static str) -> Result<Pool<Db>> {
        let pool = AnyPoolOptions::new()
            .max_connections(size)
            .test_before_acquire(matches!(self, Self::Postgres(_)))
            .acquire_timeout(Duration::from_secs(600))
            .after_connect(move |connection, _| {
                Box::pin(async move { connection.execute(settings).await.map(drop) })
            });
        Ok(pool.connect_lazy_with(self.options()?))
    }

    /// What a migration has between `/*sqlite` or `/*postgres` and `*/` is only for that one.
    fn dialect(&self, sql: &str) -> String {
        let opening = match self {
            Self::Sqlite(_) => "/*sqlite ",
            Self::Postgres(_) => "/*postgres ",
        };
        let mut parts = sql.split(opening);
        let first = parts.next().unwrap_or_default().to_owned();
        parts.fold(first, |sql, part| sql + &part.replacen("*/", "", 1))
    }

    pub(super) async fn migrate(&self) -> Result<()> {
        // A pool would take a file that is no database for a passing fault, and try for ever.
        let mut connection = self.connect().await?;
        if matches!(self, Self::Sqlite(_)) {
            connection.execute(SQLITE_WRITER).await?;
        }
        self.migrate_to(MIGRATIONS.len(), &mut connection).await?;
        Ok(connection.close().await?)
    }

    /// Applies what it lacks of the first `count` migrations.
    pub(super) async fn migrate_to(&self, count: usize, db: &mut super::Connection) -> Result<()> {
        let migrations = MIGRATIONS.get(..count).ok_or(StoreError::TooNew)?;
        let migrations = (1..).zip(migrations).map(|(version, (name, sql))| {
            let sql = AssertSqlSafe(self.dialect(sql)).into_sql_str();
            Migration::new(version, (*name).into(), MigrationType::Simple, sql, false)
        });
        let migrator = Migrator::with_migrations(migrations.collect());
        migrator.run_direct(None, db, false).await.map_err(|error| match error {
            MigrateError::VersionMissing(_) => StoreError::TooNew,
            error => StoreError::Database(error.into()),
        })
    }
}
