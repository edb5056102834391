//! Inserts many rows with few statements.

use super::{Connection, Result};
use farm_model::text::without_nul;
use sqlx::AssertSqlSafe;
use std::borrow::Cow;
use std::fmt::Write;
use std::ops::Range;

/// Statements come in sizes that are powers of two, so that few are ever prepared.
const MOST_ROWS: usize = 128;

pub enum Value {
    Integer(Option<i64>),
    Text(Option<String>),
    Bytes(Option<Vec<u8>>),
}

macro_rules! value_from {
    ($($type:ty: |$value:ident| $converted:expr,)*) => {
        $(impl From<$type> for Value {
            fn from($value: $type) -> Self {
                $converted
            }
        })*
    };
}

value_from! {
    i64: |value| Self::Integer(Some(value)),
    Option<i64>: |value| Self::Integer(value),
    u32: |value| i64::from(value).into(),
    bool: |value| i64::from(value).into(),
    std::time::Duration: |value| farm_model::micros(value).into(),
    String: |value| Self::Text(Some(without_nul(value))),
    &str: |value| value.to_owned().into(),
    Vec<u8>: |value| Self::Bytes(Some(value)),
}

/// A row's values, in the order of its table's columns.
macro_rules! row {
    ($($value:expr),* $(,)?) => { [$($crate::store::rows::Value::from($value)),*] };
}
pub(super) use row;

/// Appends `(…)` with the placeholders for these positions among a statement's values.
pub fn placeholders(sql: &mut String, positions: Range<usize>, connection: &Connection) {
    // SQLite looks numbered ones up by name, in time that grows with their number.
    let numbered = connection.backend_name() != "SQLite";
    let mut separator = '(';
    for position in positions {
        sql.push(std::mem::replace(&mut separator, ','));
        if numbered {
            let _ = write!(sql, "${}", position + 1);
        } else {
            sql.push('?');
        }
    }
    sql.push(')');
}

pub struct Rows {
    table: Cow<'static, str>,
    on_conflict: &'static str,
    /// Row after row.
    values: Vec<Value>,
    width: usize,
}

impl Rows {
    pub fn new(table: impl Into<Cow<'static, str>>, on_conflict: &'static str) -> Self {
        Self { table: table.into(), on_conflict, values: Vec::new(), width: 1 }
    }

    pub fn push(&mut self, row: impl IntoIterator<Item = Value>) {
        let before = self.values.len();
        self.values.extend(row);
        self.width = self.values.len() - before;
    }

    pub async fn insert(&mut self, connection: &mut Connection) -> Result<()> {
        let (width, mut values) = (self.width, std::mem::take(&mut self.values).into_iter());
        while values.len() > 0 {
            let count = MOST_ROWS.min(1 << (values.len() / width).ilog2());
            let mut sql = format!("INSERT INTO {} VALUES ", self.table);
            for row in 0..count {
                placeholders(&mut sql, row * width..(row + 1) * width, connection);
                sql.push(if row + 1 < count { ',' } else { ' ' });
            }
            let mut query = sqlx::query(AssertSqlSafe(sql + self.on_conflict));
            for value in values.by_ref().take(count * width) {
                query = match value {
                    Value::Integer(value) => query.bind(value),
                    Value::Text(value) => query.bind(value),
                    Value::Bytes(value) => query.bind(value),
                };
            }
            query.execute(&mut *connection).await?;
        }
        Ok(())
    }
}
