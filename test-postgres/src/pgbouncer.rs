//! A real PgBouncer in front of the server, with its default settings but for the pool's mode.

use crate::{PASSWORD, Postgres, comes_up, free_port, url};
use std::fs::{self, File};
use std::process::Child;

pub struct PgBouncer {
    port: u16,
    process: Child,
}

impl PgBouncer {
    /// Fails if PgBouncer is not installed.
    pub fn start(postgres: &Postgres, pool_mode: &str) -> Self {
        let folder = postgres.folder.path();
        fs::write(folder.join("users"), format!("\"farm\" \"{PASSWORD}\"\n")).unwrap();
        let log = folder.join(format!("{pool_mode}.log"));
        let read_log = || fs::read_to_string(&log).unwrap_or_default();
        let launch = |_| {
            let (port, server) = (free_port(), postgres.port);
            let settings = format!(
                "[databases]\n* = host=127.0.0.1 port={server}\n[pgbouncer]\n\
                 listen_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n\
                 auth_type = scram-sha-256\nauth_file = users\npool_mode = {pool_mode}\n"
            );
            fs::write(folder.join("pgbouncer.ini"), settings).unwrap();
            let mut command = postgres.command("/usr/sbin/pgbouncer");
            let process = command.arg("pgbouncer.ini").stderr(File::create(&log).unwrap()).spawn();
            let mut pool = Self { port, process: process.expect("install PgBouncer") };
            comes_up(&mut pool.process, "process up", read_log).then_some(pool)
        };
        // Another process can take the port between its being found and being used.
        (0..5).find_map(launch).unwrap_or_else(|| panic!("{}", read_log()))
    }

    pub fn url(&self) -> String {
        url(self.port)
    }
}

impl Drop for PgBouncer {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
