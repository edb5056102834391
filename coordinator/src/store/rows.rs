//! Inserts many rows with few statements.

use super::{Connection, Db, Result};
use sqlx::QueryBuilder;

/// Statements come in sizes that are powers of two, so that few are ever prepared.
const MOST_ROWS: usize = 64;

pub enum Value {
    Integer(Option<i64>),
    Text(String),
    Bytes(Vec<u8>),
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
    String: |value| Self::Text(value),
    &str: |value| Self::Text(value.into()),
    Vec<u8>: |value| Self::Bytes(value),
}

/// A row's values, in the order of its table's columns.
macro_rules! row {
    ($($value:expr),* $(,)?) => { vec![$($crate::store::rows::Value::from($value)),*] };
}
pub(super) use row;

pub struct Rows {
    table: &'static str,
    on_conflict: &'static str,
    rows: Vec<Vec<Value>>,
}

impl Rows {
    pub fn new(table: &'static str, on_conflict: &'static str) -> Self {
        Self { table, on_conflict, rows: Vec::new() }
    }

    pub fn push(&mut self, row: Vec<Value>) {
        self.rows.push(row);
    }

    pub async fn insert(&mut self, connection: &mut Connection) -> Result<()> {
        let mut rows = std::mem::take(&mut self.rows).into_iter();
        while rows.len() > 0 {
            let count = MOST_ROWS.min(1 << rows.len().ilog2());
            let mut query = QueryBuilder::<Db>::new(format!("INSERT INTO {} ", self.table));
            query.push_values(rows.by_ref().take(count), |mut tuple, row| {
                for value in row {
                    match value {
                        Value::Integer(value) => tuple.push_bind(value),
                        Value::Text(value) => tuple.push_bind(value),
                        Value::Bytes(value) => tuple.push_bind(value),
                    };
                }
            });
            query.push(" ").push(self.on_conflict).build().execute(&mut *connection).await?;
        }
        Ok(())
    }
}
