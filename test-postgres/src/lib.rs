//! A real PostgreSQL server for one test, in a temporary folder.

mod pgbouncer;

pub use pgbouncer::PgBouncer;

use rustix::process::{Pid, Signal, getuid, kill_process};
use std::fs::{self, File};
use std::net::TcpListener;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command};
use std::time::Duration;
use tempfile::TempDir;

/// PostgreSQL refuses to run as root.
const NOBODY: u32 = 65534;
const PASSWORD: &str = "s3cret-of-the-database";

pub struct Postgres {
    folder: TempDir,
    port: u16,
    server: Option<Child>,
}

impl Postgres {
    /// Fails if PostgreSQL is not installed.
    pub fn start() -> Self {
        let mut postgres = Self { folder: TempDir::new().unwrap(), port: 0, server: None };
        if getuid().is_root() {
            std::os::unix::fs::chown(postgres.folder.path(), Some(NOBODY), Some(NOBODY)).unwrap();
        }
        fs::write(postgres.folder.path().join("password"), PASSWORD).unwrap();
        let options = "-D data -U farm --pwfile password -A scram-sha-256 -E UTF8 --no-locale -N";
        let made = postgres.command("initdb").args(options.split(' ')).output();
        let made = made.expect("install PostgreSQL's server");
        assert!(made.status.success(), "{}", String::from_utf8_lossy(&made.stderr));
        // Another process can take the port between its being found and being used.
        let started = (0..5).any(|_| {
            postgres.port = free_port();
            postgres.launch()
        });
        assert!(started, "{}", postgres.log());
        postgres
    }

    pub fn url(&self) -> String {
        url(self.port)
    }

    /// Ends the server as a crash would.
    pub fn crash(&mut self) {
        if let Some(mut server) = self.server.take() {
            let _ = kill_process(Pid::from_child(&server), Signal::QUIT);
            let _ = server.wait();
        }
    }

    /// Starts it again, on the same port.
    pub fn recover(&mut self) {
        assert!(self.launch(), "{}", self.log());
    }

    /// Runs SQL, and gives what it selects.
    pub fn sql(&self, sql: &str) -> String {
        self.client("psql", &["-XAtq", "-c", sql])
    }

    pub fn dump(&self) -> String {
        // Not every psql knows these.
        let is_guard =
            |line: &&str| line.starts_with("\\restrict") || line.starts_with("\\unrestrict");
        let dump = self.client("pg_dump", &["--no-owner"]);
        dump.lines().filter(|line| !is_guard(line)).flat_map(|line| [line, "\n"]).collect()
    }

    pub fn load(&self, dump: &str) {
        fs::write(self.folder.path().join("dump"), dump).unwrap();
        self.client("psql", &["-Xq", "--set=ON_ERROR_STOP=1", "--file=dump"]);
    }

    fn client(&self, program: &str, arguments: &[&str]) -> String {
        let done = self.command(program).args(arguments).arg(self.url()).output().unwrap();
        assert!(done.status.success(), "{}", String::from_utf8_lossy(&done.stderr));
        String::from_utf8_lossy(&done.stdout).trim().into()
    }

    fn launch(&mut self) -> bool {
        let options = format!(
            "-D data -h 127.0.0.1 -p {} -c unix_socket_directories= -c fsync=off -c lc_messages=C",
            self.port
        );
        let log = File::create(self.folder.path().join("log")).unwrap();
        let server = self.command("postgres").args(options.split(' ')).stderr(log).spawn();
        let mut server = server.unwrap();
        let is_up = comes_up(&mut server, "ready to accept connections", || self.log());
        self.server = is_up.then_some(server);
        is_up
    }

    fn log(&self) -> String {
        fs::read_to_string(self.folder.path().join("log")).unwrap_or_default()
    }

    /// `program` is one of PostgreSQL's, or a whole path.
    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(programs().unwrap_or_default().join(program));
        if getuid().is_root() {
            command.uid(NOBODY).gid(NOBODY);
        }
        command.current_dir(self.folder.path()).env("LC_ALL", "C");
        command
    }
}

fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

fn url(port: u16) -> String {
    format!("postgres://farm:{PASSWORD}@127.0.0.1:{port}/postgres")
}

/// Returns whether the server has written this to its log, or else has ended.
fn comes_up(server: &mut Child, ready: &str, log: impl Fn() -> String) -> bool {
    while !log().contains(ready) {
        if server.try_wait().unwrap().is_some() {
            return false;
        }
        std::thread::sleep(Duration::from_millis(20));
    }
    true
}

/// Debian keeps them off the PATH.
fn programs() -> Option<PathBuf> {
    let versions = fs::read_dir("/usr/lib/postgresql").ok()?.flatten();
    versions
        .map(|version| version.path().join("bin"))
        .filter(|bin| bin.join("initdb").exists())
        .max()
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.crash();
    }
}
