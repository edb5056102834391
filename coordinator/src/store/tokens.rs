//! Tokens, by the hash of their secret.

use super::forms::word;
use super::{Result, Row, Store};
use farm_model::{Timestamp, Token};
use sqlx::Row as _;
use std::collections::HashMap;

impl Store {
    pub async fn tokens(&self) -> Result<HashMap<String, Token>> {
        let read = |row: &Row| {
            let (name, role) = (row.try_get("name")?, word(row, "role")?);
            let created_at = Timestamp(row.try_get("created_at")?);
            Ok((row.try_get("hash")?, Token { name, role, created_at }))
        };
        self.read_all(sqlx::query("SELECT * FROM tokens"), read).await
    }

    /// Returns false if the name is taken.
    pub async fn add_token(&self, token: &Token, hash: &str) -> Result<bool> {
        let query =
            sqlx::query("INSERT INTO tokens VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING");
        let query = query.bind(&token.name).bind(token.role.as_str()).bind(hash);
        self.change(query.bind(token.created_at.0)).await
    }

    /// Returns false if there is no such token.
    pub async fn remove_token(&self, name: &str) -> Result<bool> {
        let query = sqlx::query("DELETE FROM tokens WHERE name = $1");
        self.change(query.bind(farm_model::text::without_nul(name.into()))).await
    }
}
