//! Inserts the rows that a coordinator stored into a new database, and does nothing else.

use anyhow::{Result, ensure};
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqliteRow, SqliteSynchronous};
use sqlx::{AssertSqlSafe, Connection, Row, SqliteConnection, SqlitePool, TypeInfo, ValueRef};
use std::path::Path;
use std::time::{Duration, Instant};
use tokio_stream::StreamExt;

/// Those that keep something of each result or batch.
const TABLES: [&str; 5] = ["attempts", "logs", "processes", "results", "timings"];
const RESULTS_IN_TRANSACTION: usize = 1000;
/// sqlx hands each statement to another thread. Row by row, that would be most of the time.
const ROWS_IN_STATEMENT: usize = 100;

enum Value {
    Integer(Option<i64>),
    Text(String),
    Bytes(Vec<u8>),
}

/// The seconds spent in writing; reading `stored` is not counted.
#[tokio::main(flavor = "current_thread")]
pub async fn insert(stored: &Path, copy: &Path, results: usize) -> Result<f64> {
    let source = SqlitePool::connect_with(SqliteConnectOptions::new().filename(stored)).await?;
    let mut copy = create_like(&source, copy).await?;
    let mut tables = Vec::new();
    for table in TABLES {
        let count = AssertSqlSafe(format!("SELECT COUNT(*) FROM {table}"));
        let count = sqlx::query_scalar::<_, i64>(count).fetch_one(&source).await? as usize;
        let is_complete = count == results || matches!(table, "processes" | "timings");
        ensure!(is_complete, "the coordinator stored {count} {table} for {results} results");
        let rows = sqlx::query(AssertSqlSafe(format!("SELECT * FROM {table}"))).fetch(&source);
        tables.push((table, count, rows));
    }

    let (transactions, mut spent) = (results.div_ceil(RESULTS_IN_TRANSACTION), Duration::ZERO);
    for number in 0..transactions {
        let mut shares = Vec::new();
        for (table, count, rows) in &mut tables {
            let size = *count * (number + 1) / transactions - *count * number / transactions;
            let share = rows.take(size).map(|row| values(&row?));
            shares.push((*table, share.collect::<Result<Vec<_>>>().await?));
        }
        let start = Instant::now();
        let mut transaction = copy.begin().await?;
        for (table, share) in &shares {
            for rows in share.chunks(ROWS_IN_STATEMENT) {
                insert_rows(&mut transaction, table, rows).await?;
            }
        }
        transaction.commit().await?;
        spent += start.elapsed();
    }
    drop(tables);
    source.close().await;
    copy.close().await?;
    Ok(spent.as_secs_f64())
}

/// With the tables and indexes that the migrations made, and the coordinator's settings.
async fn create_like(source: &SqlitePool, path: &Path) -> Result<SqliteConnection> {
    let options = SqliteConnectOptions::new()
        .filename(path)
        .create_if_missing(true)
        .journal_mode(SqliteJournalMode::Wal)
        .synchronous(SqliteSynchronous::Full)
        .pragma("cache_size", "-32768");
    let mut copy = SqliteConnection::connect_with(&options).await?;
    let schema = "SELECT sql FROM sqlite_schema WHERE name NOT LIKE 'sqlite%' ORDER BY rowid";
    for statement in sqlx::query_scalar::<_, String>(schema).fetch_all(source).await? {
        sqlx::query(AssertSqlSafe(statement)).execute(&mut copy).await?;
    }
    Ok(copy)
}

fn values(row: &SqliteRow) -> Result<Vec<Value>> {
    let value = |column| {
        Ok(match row.try_get_raw(column)?.type_info().name() {
            "TEXT" => Value::Text(row.try_get(column)?),
            "BLOB" => Value::Bytes(row.try_get(column)?),
            _ => Value::Integer(row.try_get(column)?),
        })
    };
    (0..row.len()).map(value).collect()
}

/// The connection keeps each statement prepared.
async fn insert_rows(copy: &mut SqliteConnection, table: &str, rows: &[Vec<Value>]) -> Result<()> {
    let places = format!("({})", vec!["?"; rows[0].len()].join(","));
    let statement = format!("INSERT INTO {table} VALUES {}", vec![&*places; rows.len()].join(","));
    let mut query = sqlx::query(AssertSqlSafe(statement));
    for value in rows.iter().flatten() {
        query = match value {
            Value::Integer(integer) => query.bind(integer),
            Value::Text(text) => query.bind(text),
            Value::Bytes(bytes) => query.bind(bytes),
        };
    }
    query.execute(copy).await?;
    Ok(())
}
