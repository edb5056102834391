//! Pushed builds: which there are, and when each was last used.

use super::forms::{json, to_json};
use super::{Query, Result, Row, Store};
use farm_model::{Build, BuildId, Timestamp, from_micros};
use sqlx::Row as _;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::time::Duration;

impl Store {
    /// By name and architecture, newest first.
    pub async fn builds(&self) -> Result<Vec<Build>> {
        let mut builds: Vec<_> = self.read_all(sqlx::query("SELECT * FROM builds"), read).await?;
        builds.sort_by_cached_key(|b| {
            (b.id.name.clone(), b.id.arch.clone(), Reverse((b.current, b.pushed_at)))
        });
        Ok(builds)
    }

    /// The lab's uptime when each build was last used.
    pub async fn build_uses(&self) -> Result<BTreeMap<BuildId, Duration>> {
        let query = sqlx::query_as("SELECT name, arch, digest, used_uptime FROM builds");
        let rows: Vec<(_, _, _, i64)> = query.fetch_all(&self.readers).await?;
        let entry =
            |(name, arch, digest, used)| (BuildId { name, arch, digest }, from_micros(used));
        Ok(rows.into_iter().map(entry).collect())
    }

    /// Makes it the current one of its name and architecture.
    pub async fn add_build(&self, build: &Build) -> Result<()> {
        let BuildId { name, arch, digest } = &build.id;
        let replace = sqlx::query("UPDATE builds SET is_current = 0 WHERE name = $1 AND arch = $2");
        let add = sqlx::query(
            "INSERT INTO builds VALUES ($1, $2, $3, 1, $4, $5, $6, $7, $7, (SELECT uptime FROM lab), $8) \
             ON CONFLICT (name, arch, digest) DO UPDATE SET is_current = 1, pushed_at = $7, used_at = $7, \
             used_uptime = excluded.used_uptime, pushes = $8",
        );
        let add = add.bind(name).bind(arch).bind(digest).bind(to_json(&build.role));
        let add = add.bind(build.files as i64).bind(build.bytes as i64).bind(build.pushed_at.0);
        self.change_all(vec![replace.bind(name).bind(arch), add.bind(to_json(&build.pushes))]).await
    }

    pub async fn mark_builds_used(&self, builds: &[BuildId], now: Timestamp) -> Result<()> {
        let mark = "UPDATE builds SET used_at = $4, used_uptime = (SELECT uptime FROM lab) \
                    WHERE name = $1 AND arch = $2 AND digest = $3";
        self.change_all(builds.iter().map(|id| of_build(mark, id).bind(now.0)).collect()).await
    }

    pub async fn remove_builds(&self, builds: &[BuildId]) -> Result<()> {
        let remove = "DELETE FROM builds WHERE name = $1 AND arch = $2 AND digest = $3";
        self.change_all(builds.iter().map(|id| of_build(remove, id)).collect()).await
    }
}

fn of_build(statement: &'static str, id: &BuildId) -> Query<'static> {
    sqlx::query(statement).bind(&id.name).bind(&id.arch).bind(&id.digest)
}

fn read(row: &Row) -> Result<Build> {
    let number = |column| row.try_get::<i64, _>(column);
    Ok(Build {
        id: BuildId {
            name: row.try_get("name")?,
            arch: row.try_get("arch")?,
            digest: row.try_get("digest")?,
        },
        role: json(row, "role")?,
        files: number("files")? as u64,
        bytes: number("bytes")? as u64,
        current: number("is_current")? != 0,
        pushed_at: Timestamp(number("pushed_at")?),
        used_at: Timestamp(number("used_at")?),
        pushes: json(row, "pushes")?,
    })
}
