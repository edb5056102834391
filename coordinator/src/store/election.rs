//! Lets PostgreSQL decide which of several coordinators schedules.
//!
//! The holder of an advisory lock does. The server drops the lock with its session, and ends a
//! session that has gone silent. One that has lost the lock without knowing meets the epoch's fence.

use super::{Connection, Database, Result, Store, StoreError};
use sqlx::{Connection as _, Executor, Row as _};
use std::time::Duration;

/// A coordinator speaks far more often than this.
const SESSION: &str = "SET idle_session_timeout = '8s'";
/// The first key spells "farm"; the second lets labs in different schemas share a database.
const TRY_LOCK: &str =
    "SELECT CAST(pg_try_advisory_lock(1717662317, hashtext(current_schema())) AS INT)";
const OLDEST_VERSION: i32 = 14;
/// A coordinator that has not been seen for this long is no longer given out.
const REMEMBERED: Duration = Duration::from_secs(7 * 24 * 3600);
/// How often a coordinator says that it is still there.
const SEEN_EVERY: Duration = Duration::from_secs(3600);
const MOST_ADDRESSES: i64 = 8;
const UNDEFINED_TABLE: &str = "42P01";

/// One coordinator's session with the database.
pub struct Candidate {
    pub(super) connection: Connection,
}

impl Candidate {
    pub async fn connect(database: &Database) -> Result<Self> {
        let mut connection = database.connect().await?;
        check_own_session(database, &mut connection).await?;
        let about = "SELECT CAST(current_setting('server_version_num') AS INT) / 10000, \
                     current_setting('server_encoding')";
        let (version, encoding): (i32, String) =
            sqlx::query_as(about).fetch_one(&mut connection).await?;
        if version < OLDEST_VERSION {
            let needed =
                format!("this is PostgreSQL {version}; farm needs {OLDEST_VERSION} or later");
            return Err(StoreError::Unsuitable(needed));
        }
        if !matches!(encoding.as_str(), "UTF8" | "SQL_ASCII") {
            return Err(StoreError::Unsuitable(format!(
                "its encoding is {encoding}, which cannot hold every test's name; \
                 make it with createdb --encoding UTF8 --template template0"
            )));
        }
        connection.execute(SESSION).await?;
        Ok(Self { connection })
    }

    /// Whether this coordinator now schedules. It does so as long as this session lasts.
    pub async fn try_to_lead(&mut self) -> Result<bool> {
        // A replica would grant the lock too.
        let replica = sqlx::query_scalar::<_, i32>("SELECT CAST(pg_is_in_recovery() AS INT)");
        if replica.fetch_one(&mut self.connection).await? == 1 {
            let cause = std::io::Error::other("the server is a read-only replica");
            return Err(sqlx::Error::Io(cause).into());
        }
        let locked = sqlx::query_scalar::<_, Option<i32>>(TRY_LOCK).fetch_one(&mut self.connection);
        let no_schema = || StoreError::Unsuitable("its user's search_path has no schema".into());
        Ok(locked.await?.ok_or_else(no_schema)? == 1)
    }

    /// Makes this coordinator's address known: the one write of a coordinator that stands by.
    pub async fn announce(&mut self, address: &str) -> Result<()> {
        let now = farm_state::now().0;
        let upsert = sqlx::query(
            "INSERT INTO coordinators SELECT $1, $2 WHERE NOT EXISTS \
             (SELECT 1 FROM coordinators WHERE address = $1 AND seen_at > $3) \
             ON CONFLICT (address) DO UPDATE SET seen_at = excluded.seen_at",
        );
        let upsert = upsert.bind(address).bind(now).bind(now - farm_model::micros(SEEN_EVERY));
        unless_new(upsert.execute(&mut self.connection).await.map(drop))
    }

    /// Of all the lab's coordinators, sorted.
    pub async fn addresses(&mut self) -> Result<Vec<String>> {
        let query = sqlx::query_scalar(
            "SELECT address FROM coordinators WHERE seen_at > $1 ORDER BY seen_at DESC LIMIT $2",
        );
        let since = farm_state::now().0 - farm_model::micros(REMEMBERED);
        let query = query.bind(since).bind(MOST_ADDRESSES);
        let mut addresses: Vec<String> = unless_new(query.fetch_all(&mut self.connection).await)?;
        addresses.sort();
        Ok(addresses)
    }

    /// The id of the lab's folder of logs and uploads, once a coordinator has led.
    pub async fn files_id(&mut self) -> Result<Option<String>> {
        let query = sqlx::query_scalar::<_, Option<String>>("SELECT files_id FROM lab");
        unless_new(query.fetch_optional(&mut self.connection).await.map(Option::flatten))
    }
}

/// A pool that lends sessions by the transaction would pass the lock among its clients.
async fn check_own_session(database: &Database, connection: &mut Connection) -> Result<()> {
    // Not prepared, since such a pool loses prepared statements too.
    async fn session_of(connection: &mut Connection) -> Result<i32> {
        Ok(connection.fetch_one("SELECT pg_backend_pid()").await?.try_get(0)?)
    }
    let mut other = database.connect().await?;
    let (first, second) = (session_of(connection).await?, session_of(connection).await?);
    let is_own = first == second && first != session_of(&mut other).await?;
    other.close().await?;
    let shared = "a pool shares its sessions between clients, and the lock that elects a coordinator \
                  needs one of its own; set pool_mode = session for this database, or connect directly";
    is_own.then_some(()).ok_or(StoreError::Unsuitable(shared.into()))
}

/// Only the leader migrates, so the others can come before the tables.
fn unless_new<T: Default>(result: sqlx::Result<T>) -> Result<T> {
    match result {
        Err(sqlx::Error::Database(error)) if error.code().as_deref() == Some(UNDEFINED_TABLE) => {
            Ok(T::default())
        }
        result => Ok(result?),
    }
}

impl Store {
    pub async fn set_files_id(&self, id: &str) -> Result<()> {
        self.change(sqlx::query("UPDATE lab SET files_id = $1").bind(id)).await.map(drop)
    }
}
