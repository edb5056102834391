//! When each signature was first seen.

use super::rows::placeholders;
use super::{Result, Store};
use farm_model::RunId;
use sqlx::AssertSqlSafe;
use std::collections::HashMap;

const KEYS_PER_QUERY: usize = 64;

/// It is stored, so the way it is made never changes.
pub fn digest(signature: &str) -> i64 {
    let digest = blake3::hash(signature.as_bytes());
    i64::from_le_bytes(std::array::from_fn(|index| digest.as_bytes()[index]))
}

impl Store {
    /// Of those that a run of a version with signatures has had.
    pub async fn first_runs(&self, signatures: Vec<String>) -> Result<HashMap<String, RunId>> {
        let (mut db, mut runs) = (self.readers.acquire().await?, HashMap::new());
        let mut sql = "SELECT digest, run FROM signatures WHERE digest IN ".to_owned();
        placeholders(&mut sql, 0..KEYS_PER_QUERY, &db);
        for signatures in signatures.chunks(KEYS_PER_QUERY) {
            let texts: HashMap<_, _> = signatures.iter().map(|text| (digest(text), text)).collect();
            let query = sqlx::query_as::<_, (i64, i64)>(AssertSqlSafe(sql.as_str()));
            let padded = texts.keys().cycle().take(KEYS_PER_QUERY);
            let rows = padded.fold(query, |query, key| query.bind(key)).fetch_all(&mut *db).await?;
            runs.extend(rows.into_iter().map(|(key, run)| (texts[&key].clone(), RunId(run))));
        }
        Ok(runs)
    }
}
