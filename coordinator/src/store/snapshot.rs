//! Copies an SQLite database while it is in use.

use super::{Result, StoreError};
use sqlx::sqlite::SqliteConnectOptions;
use sqlx::{Connection, SqliteConnection};
use std::path::Path;
use std::time::Duration;

async fn open(file: &Path) -> Result<SqliteConnection> {
    super::database::install_drivers();
    let options = SqliteConnectOptions::new().filename(file).busy_timeout(Duration::from_secs(30));
    Ok(SqliteConnection::connect_with(&options).await?)
}

/// The copy holds one moment of the original, and has been checked. Returns its number of runs.
pub async fn copy_sqlite(from: &Path, to: &Path) -> Result<u64> {
    // Absolute, so that SQLite cannot take it for a URI.
    let to = std::path::absolute(to).map_err(sqlx::Error::Io)?;
    let not_text = || StoreError::Unsuitable(format!("{} is not UTF-8", to.display()));
    let mut original = open(from).await?;
    let copy = sqlx::query("VACUUM INTO $1").bind(to.to_str().ok_or_else(not_text)?);
    copy.execute(&mut original).await?;
    original.close().await?;
    check_sqlite(&to).await
}

/// Returns its number of runs.
pub async fn check_sqlite(file: &Path) -> Result<u64> {
    let mut copy = open(file).await?;
    let finding: String = sqlx::query_scalar("PRAGMA quick_check(1)").fetch_one(&mut copy).await?;
    if finding != "ok" {
        return Err(StoreError::Unreadable(finding));
    }
    let runs: i64 = sqlx::query_scalar("SELECT count(*) FROM runs").fetch_one(&mut copy).await?;
    copy.close().await?;
    Ok(runs as u64)
}
