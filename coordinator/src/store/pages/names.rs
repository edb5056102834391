//! Tests of the catalogue, by their ids.

use crate::store::forms::json;
use crate::store::{Result, Store};
use farm_model::TestId;
use futures_util::TryStreamExt;
use sqlx::Row as _;

/// Passing over this many rows costs about as much as another query.
const WIDEST_GAP: i64 = 64;

pub struct NamedTest {
    pub id: TestId,
    pub suite: String,
    pub group: String,
    pub name: String,
    pub weakened: bool,
    pub claims: Vec<String>,
}

impl Store {
    /// In the order of their ids. A suite's ids are mostly consecutive, so they are read as ranges.
    pub async fn named_tests(&self, mut ids: Vec<TestId>) -> Result<Vec<NamedTest>> {
        ids.sort();
        let mut tests = Vec::new();
        for range in ids.chunk_by(|a, b| b.0 - a.0 <= WIDEST_GAP) {
            let query = sqlx::query(
                "SELECT id, suite, group_name, name, weakened, claims FROM tests \
                 WHERE id BETWEEN $1 AND $2 ORDER BY id",
            );
            let mut rows =
                query.bind(range[0].0).bind(range[range.len() - 1].0).fetch(&self.readers);
            while let Some(row) = rows.try_next().await? {
                let id = TestId(row.try_get("id")?);
                if range.binary_search(&id).is_ok() {
                    tests.push(NamedTest {
                        id,
                        suite: row.try_get("suite")?,
                        group: row.try_get("group_name")?,
                        name: row.try_get("name")?,
                        weakened: row.try_get::<i64, _>("weakened")? != 0,
                        claims: json(&row, "claims")?,
                    });
                }
            }
        }
        Ok(tests)
    }
}
