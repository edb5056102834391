//! sqlx's PostgreSQL driver for `Any`, less the start-up parameter `extra_float_digits`.
//!
//! PgBouncer refuses a connection that names it, and `farm` stores no floating-point number. `Any`
//! takes its options only from a URL, which cannot turn the parameter off, and it takes a driver
//! only as a whole `Database`. So this is one that connects with other options and leaves all else
//! to the real one. `Any` uses none of its rows, values or statements.

use futures_util::future::BoxFuture;
use futures_util::stream::BoxStream;
use log::LevelFilter;
use sqlx::any::{
    AnyArguments, AnyConnectOptions, AnyQueryResult, AnyRow, AnyStatement, AnyTypeInfo,
};
use sqlx::error::BoxDynError;
use sqlx::postgres::{PgConnectOptions, PgConnection, PgTypeInfo};
use sqlx::{ColumnIndex, ConnectOptions, Either, Encode, Error, Result};
use sqlx::{SqlStr, Transaction, Type, migrate::Migrate};
use sqlx_core::any::{AnyConnectionBackend as Backend, driver::AnyDriver};
use sqlx_core::{Url, impl_statement_query, transaction::TransactionManager};
use std::borrow::Cow;
use std::time::Duration;

pub const DRIVER: AnyDriver = AnyDriver::without_migrate::<Driver>();

#[derive(Debug)]
struct Driver;

#[derive(Debug, Clone)]
struct Options(PgConnectOptions);

#[derive(Debug)]
struct Connection(PgConnection);

/// Stands for each type of which there is never a value.
#[derive(Debug, Clone)]
enum Never {}

impl TryFrom<&AnyConnectOptions> for Options {
    type Error = Error;

    fn try_from(options: &AnyConnectOptions) -> Result<Self> {
        PgConnectOptions::try_from(options).map(Self)
    }
}

impl std::str::FromStr for Options {
    type Err = Error;

    fn from_str(url: &str) -> Result<Self> {
        url.parse().map(Self)
    }
}

/// Writes methods from their signatures and one expression each.
macro_rules! methods {
    ($($name:ident($($argument:tt)*) $(-> $output:ty)? { $body:expr })*) => {
        $(fn $name($($argument)*) $(-> $output)? { $body })*
    };
}

impl ConnectOptions for Options {
    type Connection = Connection;

    async fn connect(&self) -> Result<Connection> {
        self.0.clone().extra_float_digits(None).connect().await.map(Connection)
    }

    methods! {
        from_url(url: &Url) -> Result<Self> { PgConnectOptions::from_url(url).map(Self) }
        log_statements(self, level: LevelFilter) -> Self { Self(self.0.log_statements(level)) }
        log_slow_statements(self, level: LevelFilter, time: Duration) -> Self {
            Self(self.0.log_slow_statements(level, time))
        }
    }
}

type Done<'a, T = ()> = BoxFuture<'a, Result<T>>;

impl Backend for Connection {
    methods! {
        name(&self) -> &str { self.0.name() }
        close(self: Box<Self>) -> Done<'static> { Box::new(self.0).close() }
        close_hard(self: Box<Self>) -> Done<'static> { Box::new(self.0).close_hard() }
        ping(&mut self) -> Done<'_> { self.0.ping() }
        begin(&mut self, sql: Option<SqlStr>) -> Done<'_> { self.0.begin(sql) }
        commit(&mut self) -> Done<'_> { self.0.commit() }
        rollback(&mut self) -> Done<'_> { self.0.rollback() }
        start_rollback(&mut self) { self.0.start_rollback() }
        get_transaction_depth(&self) -> usize { self.0.get_transaction_depth() }
        shrink_buffers(&mut self) { self.0.shrink_buffers() }
        flush(&mut self) -> Done<'_> { self.0.flush() }
        should_flush(&self) -> bool { self.0.should_flush() }
        as_migrate(&mut self) -> Result<&mut (dyn Migrate + Send + 'static)> { self.0.as_migrate() }
        fetch_many(&mut self, sql: SqlStr, keep: bool, arguments: Option<AnyArguments>)
            -> BoxStream<'_, Result<Either<AnyQueryResult, AnyRow>>>
            { self.0.fetch_many(sql, keep, arguments) }
        fetch_optional(&mut self, sql: SqlStr, keep: bool, arguments: Option<AnyArguments>)
            -> Done<'_, Option<AnyRow>> { self.0.fetch_optional(sql, keep, arguments) }
    }

    fn prepare_with<'c, 'q: 'c>(
        &'c mut self,
        sql: SqlStr,
        types: &[AnyTypeInfo],
    ) -> Done<'c, AnyStatement> {
        self.0.prepare_with(sql, types)
    }
}

impl sqlx::Connection for Connection {
    type Database = Driver;
    type Options = Options;

    methods! {
        close(self) -> impl Future<Output = Result<()>> + 'static { Box::new(self.0).close() }
        close_hard(self) -> impl Future<Output = Result<()>> + 'static {
            Box::new(self.0).close_hard()
        }
        ping(&mut self) -> impl Future<Output = Result<()>> { Backend::ping(self) }
        begin(&mut self) -> impl Future<Output = Result<Transaction<'_, Driver>>> {
            Transaction::begin(self, None)
        }
        shrink_buffers(&mut self) { Backend::shrink_buffers(self) }
        flush(&mut self) -> impl Future<Output = Result<()>> { Backend::flush(self) }
        should_flush(&self) -> bool { Backend::should_flush(self) }
    }
}

impl TransactionManager for Driver {
    type Database = Self;

    methods! {
        begin(c: &mut Connection, sql: Option<SqlStr>) -> impl Future<Output = Result<()>> {
            c.0.begin(sql)
        }
        commit(c: &mut Connection) -> impl Future<Output = Result<()>> { c.0.commit() }
        rollback(c: &mut Connection) -> impl Future<Output = Result<()>> { c.0.rollback() }
        start_rollback(c: &mut Connection) { c.0.start_rollback() }
        get_transaction_depth(c: &Connection) -> usize { c.0.get_transaction_depth() }
    }
}

impl sqlx::Database for Driver {
    type Connection = Connection;
    type TransactionManager = Self;
    type QueryResult = AnyQueryResult;
    type TypeInfo = PgTypeInfo;
    type Arguments = NoArguments;
    type ArgumentBuffer = Never;
    type Row = Never;
    type Column = Never;
    type Value = Never;
    type ValueRef<'r> = Never;
    type Statement = Never;
    const NAME: &str = sqlx::Postgres::NAME;
    const URL_SCHEMES: &[&str] = sqlx::Postgres::URL_SCHEMES;
}

#[derive(Default)]
struct NoArguments;

impl sqlx::Arguments for NoArguments {
    type Database = Driver;

    fn add<'t, T: Encode<'t, Driver> + Type<Driver>>(
        &mut self,
        _: T,
    ) -> std::result::Result<(), BoxDynError> {
        Err("arguments go through Any".into())
    }

    methods! {
        reserve(&mut self, _: usize, _: usize) { () }
        len(&self) -> usize { 0 }
    }
}

sqlx_core::impl_into_arguments_for_arguments!(NoArguments);

impl sqlx::Row for Never {
    type Database = Driver;

    fn try_get_raw<I: ColumnIndex<Self>>(&self, _: I) -> Result<Never> {
        match *self {}
    }

    methods! { columns(&self) -> &[Never] { match *self {} } }
}

impl sqlx::Column for Never {
    type Database = Driver;

    methods! {
        ordinal(&self) -> usize { match *self {} }
        name(&self) -> &str { match *self {} }
        type_info(&self) -> &PgTypeInfo { match *self {} }
    }
}

impl sqlx::Value for Never {
    type Database = Driver;

    methods! {
        as_ref(&self) -> Never { match *self {} }
        type_info(&self) -> Cow<'_, PgTypeInfo> { match *self {} }
        is_null(&self) -> bool { match *self {} }
    }
}

impl sqlx::ValueRef<'_> for Never {
    type Database = Driver;

    methods! {
        to_owned(&self) -> Never { match *self {} }
        type_info(&self) -> Cow<'_, PgTypeInfo> { match *self {} }
        is_null(&self) -> bool { match *self {} }
    }
}

impl sqlx::Statement for Never {
    type Database = Driver;

    methods! {
        into_sql(self) -> SqlStr { match self {} }
        sql(&self) -> &SqlStr { match *self {} }
        parameters(&self) -> Option<Either<&[PgTypeInfo], usize>> { match *self {} }
        columns(&self) -> &[Never] { match *self {} }
    }

    impl_statement_query!(NoArguments);
}
