//! Copies a whole database between SQLite and PostgreSQL.
//!
//! The copy gets the migrations that the original has had, and no later one. The tables and their
//! types are read from whichever of the two is SQLite's, so a new migration needs no change here.

use super::rows::{Rows, Value};
use super::{Candidate, Connection, Database, Result, Row, StoreError};
use farm_model::text::without_nul;
use futures_util::TryStreamExt;
use sqlx::{AssertSqlSafe, Connection as _, Executor, Row as _};
use std::path::Path;

/// Bounds memory and a statement's size, since one row can hold a whole run's plan or matrix.
const BYTES_AT_ONCE: usize = 1 << 20;

struct Table {
    name: String,
    columns: Vec<ReadValue>,
}

/// From a row, by the column's position.
type ReadValue = fn(&Row, usize) -> sqlx::Result<Value>;

/// Copies one moment of the original into a new file. Returns the number of runs, and the id of the
/// lab's folder of files.
pub async fn copy_from_postgres(from: &Database, file: &Path) -> Result<(u64, Option<String>)> {
    let mut original = from.connect().await?;
    original.execute("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY").await?;
    if is_empty(&mut original).await? {
        return Err(StoreError::Unsuitable(format!("{from} is empty")));
    }
    let to = Database::Sqlite(file.into());
    let mut connection = to.connect().await?;
    let mut copy = connection.begin().await?;
    to.migrate_to(migrations_of(&mut original).await?, &mut copy).await?;
    let runs = copy_tables(tables(&mut copy).await?, &mut original, &mut copy).await?;
    let files_id = sqlx::query_scalar::<_, Option<String>>("SELECT files_id FROM lab");
    let files_id = files_id.fetch_optional(&mut *copy).await?.flatten();
    copy.commit().await?;
    connection.close().await?;
    Ok((runs, files_id))
}

/// Fills an empty database in one transaction. `before_commit` gives the id of the lab's folder of
/// files. Returns the number of runs, or none if the database has tables or a coordinator.
pub async fn copy_to_postgres<E: From<StoreError>>(
    file: &Path,
    to: &Database,
    before_commit: impl FnOnce() -> std::result::Result<String, E>,
) -> std::result::Result<Option<u64>, E> {
    super::snapshot::check_sqlite(file).await?;
    // The lead keeps coordinators out meanwhile.
    let mut candidate = Candidate::connect(to).await?;
    if !candidate.try_to_lead().await? || !is_empty(&mut candidate.connection).await? {
        return Ok(None);
    }
    let fill = async {
        let mut copy = candidate.connection.begin().await?;
        let mut original = Database::Sqlite(file.into()).connect().await?;
        to.migrate_to(migrations_of(&mut original).await?, &mut copy).await?;
        let runs = copy_tables(tables(&mut original).await?, &mut original, &mut copy).await?;
        original.close().await?;
        Result::Ok((copy, runs))
    };
    let (mut copy, runs) = fill.await?;
    let name_files = sqlx::query("UPDATE lab SET files_id = $1").bind(before_commit()?);
    name_files.execute(&mut *copy).await.map_err(StoreError::from)?;
    copy.commit().await.map_err(StoreError::from)?;
    Ok(Some(runs))
}

async fn is_empty(postgres: &mut Connection) -> Result<bool> {
    let tables = "SELECT count(*) FROM pg_tables WHERE schemaname = current_schema()";
    Ok(sqlx::query_scalar::<_, i64>(tables).fetch_one(postgres).await? == 0)
}

async fn migrations_of(db: &mut Connection) -> Result<usize> {
    let count = sqlx::query_scalar::<_, i64>("SELECT count(*) FROM _sqlx_migrations");
    Ok(count.fetch_one(db).await? as usize)
}

/// In the order in which they were made, so that a row comes after those that it refers to.
async fn tables(sqlite: &mut Connection) -> Result<Vec<Table>> {
    let names = sqlx::query_scalar::<_, String>(
        "SELECT name FROM sqlite_schema WHERE type = 'table' AND name <> '_sqlx_migrations' \
         AND name NOT GLOB 'sqlite_*' AND name NOT GLOB '*[^a-z0-9_]*' ORDER BY rowid",
    );
    let mut tables = Vec::new();
    for name in names.fetch_all(&mut *sqlite).await? {
        let types = sqlx::query_scalar("SELECT type FROM pragma_table_info($1) ORDER BY cid");
        let types: Vec<String> = types.bind(&name).fetch_all(&mut *sqlite).await?;
        let columns = types.iter().map(|declared| reader(declared)).collect::<Result<_>>()?;
        tables.push(Table { name, columns });
    }
    Ok(tables)
}

/// Returns the number of runs.
async fn copy_tables(
    tables: Vec<Table>,
    from: &mut Connection,
    to: &mut Connection,
) -> Result<u64> {
    let mut runs = 0;
    for Table { name, columns } in tables {
        let select = AssertSqlSafe(format!("SELECT * FROM {name}"));
        let mut rows = sqlx::query(select).fetch(&mut *from);
        let (mut copies, mut count, mut bytes) = (Rows::new(name.clone(), ""), 0, 0);
        while let Some(row) = rows.try_next().await? {
            let values = columns.iter().enumerate().map(|(index, read)| read(&row, index));
            let values = values.collect::<sqlx::Result<Vec<_>>>()?;
            bytes += values.iter().map(size).sum::<usize>();
            copies.push(values);
            count += 1;
            if bytes >= BYTES_AT_ONCE {
                copies.insert(to).await?;
                bytes = 0;
            }
        }
        copies.insert(to).await?;
        if to.backend_name() != "SQLite" {
            // Or the first queries would be planned as for an empty table.
            to.execute(AssertSqlSafe(format!("ANALYZE {name}"))).await?;
        }
        runs = if name == "runs" { count } else { runs };
    }
    Ok(runs)
}

fn size(value: &Value) -> usize {
    size_of::<Value>()
        + match value {
            Value::Text(Some(text)) => text.len(),
            Value::Bytes(Some(bytes)) => bytes.len(),
            _ => 0,
        }
}

fn reader(declared_type: &str) -> Result<ReadValue> {
    Ok(match declared_type {
        "BIGINT" => |row, index| row.try_get(index).map(Value::Integer),
        "TEXT" => {
            |row, index| Ok(Value::Text(row.try_get::<Option<_>, _>(index)?.map(without_nul)))
        }
        "BYTEA" => |row, index| row.try_get(index).map(Value::Bytes),
        other => return Err(StoreError::Unreadable(format!("a column of the type {other}"))),
    })
}
