//! Finds tests by words of their names.

use crate::store::{Result, Store};

impl Store {
    /// The suite and name of tests that have a result, and each of the words in their name. Only the
    /// `limit` matches that were listed last are looked at; the flag says whether there are others.
    pub async fn tests_with(
        &self,
        words: &[&str],
        limit: u32,
    ) -> Result<(Vec<(String, String)>, bool)> {
        let holds = |place| format!(" AND lower(name) LIKE lower(${place}) ESCAPE '!'");
        let holds_all: String = (2..words.len() + 2).map(holds).collect();
        // SQLite joins in the order of CROSS JOIN.
        let query = sqlx::query_as(sqlx::AssertSqlSafe(format!(
            "SELECT t.suite, t.name, coalesce(( \
                 SELECT r.run FROM run_columns c CROSS JOIN results r WHERE r.run = c.run \
                 AND r.column_number = c.number AND r.test = t.id AND r.part = '' \
                 ORDER BY c.run DESC LIMIT 1), 0) AS run \
             FROM (SELECT id, suite, name FROM tests WHERE 1 = 1{holds_all} \
                 ORDER BY id DESC LIMIT $1) t",
        )));
        let literal = |word: &&str| word.replace('!', "!!").replace('%', "!%").replace('_', "!_");
        let patterns = words.iter().map(|word| format!("%{}%", literal(word)));
        let query = patterns.fold(query.bind(i64::from(limit)), |query, word| query.bind(word));
        let rows: Vec<(String, String, i64)> = query.fetch_all(&self.readers).await?;
        let has_more = rows.len() == limit as usize;
        let with_result = rows.into_iter().filter(|(.., run)| *run > 0);
        Ok((with_result.map(|(suite, name, _)| (suite, name)).collect(), has_more))
    }
}
