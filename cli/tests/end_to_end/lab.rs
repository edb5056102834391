//! A lab in a temporary folder: its processes, its stand-in suite, and what they answer.

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};
use tempfile::TempDir;
use test_postgres::Postgres;

pub const FARM: &str = env!("CARGO_BIN_EXE_farm");
pub const POCL: &str = "--driver pocl=libpocl.so.2";
pub const RUSTICL: &str = "--driver rusticl=libRusticlOpenCL.so.1 --env RUSTICL_ENABLE=llvmpipe";
pub const OCLGRIND: &str = "--driver oclgrind=/usr/lib/oclgrind/liboclgrind-rt-icd.so";
/// Only a broken test waits this long.
pub const PATIENCE: Duration = Duration::from_secs(240);

pub fn wait_for<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(start.elapsed() < PATIENCE, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    wait_for(what, || holds().then_some(()));
}

pub fn is_alive(pid: i32) -> bool {
    fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| !stat.contains(") Z "))
}

pub struct Lab {
    folder: Arc<TempDir>,
    next: AtomicU32,
    /// With `FARM_TEST_POSTGRES` set, what every `farm coordinator` of the lab stores in.
    postgres: OnceLock<Postgres>,
}

/// A `farm` process. Dropping it kills it.
pub struct Farm {
    child: Child,
    /// Gets the endings `stdout`, `stderr` and `out`.
    files: PathBuf,
    folder: Arc<TempDir>,
}

pub struct Done {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
    pub out: PathBuf,
    /// Keeps `out` in being.
    _folder: Arc<TempDir>,
}

impl Lab {
    pub fn new() -> Self {
        Self {
            folder: Arc::new(TempDir::new().unwrap()),
            next: AtomicU32::new(0),
            postgres: OnceLock::new(),
        }
    }

    /// With `test_api` playing this script.
    pub fn with(script: &str) -> Self {
        let lab = Self::new();
        lab.binary("api", script);
        lab
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    /// Writes an executable shell script.
    pub fn program(&self, name: &str, script: &str) {
        self.write(name, format!("#!/bin/sh\n{script}\n"));
        fs::set_permissions(self.path(name), fs::Permissions::from_mode(0o755)).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    /// Adds `cts/NAME/test_NAME`. In the script, `~/` is the lab's folder.
    pub fn binary(&self, name: &str, script: &str) {
        let stand_in = Path::new(FARM).with_file_name("examples/cts-stand-in");
        assert!(stand_in.exists(), "run cargo build --workspace --examples first");
        let script = script.replace("~/", self.path("").to_str().unwrap());
        self.write(&format!("cts/{name}/test_{name}.script"), script);
        let _ = std::os::unix::fs::symlink(stand_in, self.path(&format!("cts/{name}/test_{name}")));
    }

    /// The process id that a test of the script has written to this file.
    pub fn pid(&self, name: &str) -> i32 {
        wait_for(name, || self.read(name).trim().parse().ok())
    }

    /// Words are split at spaces, and `·` stands for a space within one.
    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new(FARM);
        command.args(line.split_whitespace().map(|word| word.replace('·', " ")));
        command
            .current_dir(self.path(""))
            .env("XDG_STATE_HOME", self.path(""))
            .env_remove("FARM_URL")
            .env("NO_PROXY", "127.0.0.1")
            // Cargo's, which attempts would record.
            .env_remove("LD_LIBRARY_PATH")
            .env_remove("FARM_DATABASE")
            .env_remove("FARM_LOG_FORMAT");
        if line.starts_with("coordinator") && std::env::var_os("FARM_TEST_POSTGRES").is_some() {
            command.env("FARM_DATABASE", self.postgres.get_or_init(Postgres::start).url());
        }
        command
    }

    /// `run` and `submit` also get an `--out` of their own.
    pub fn spawn(&self, mut command: Command) -> Farm {
        let files = self.path(&format!("process{}", self.next.fetch_add(1, Ordering::Relaxed)));
        let has =
            |words: &[&str]| command.get_args().any(|arg| words.iter().any(|word| arg == *word));
        if has(&["run", "submit", "watch"]) && !has(&["--detach", "--dry-run", "--out"]) {
            command.arg("--out").arg(files.with_extension("out"));
        }
        let file = |ending| File::create(files.with_extension(ending)).unwrap();
        let child =
            command.stdin(Stdio::null()).stdout(file("stdout")).stderr(file("stderr")).spawn();
        Farm { child: child.unwrap(), files, folder: self.folder.clone() }
    }

    pub fn start(&self, line: &str) -> Farm {
        self.spawn(self.command(line))
    }

    pub fn farm(&self, line: &str) -> Done {
        self.start(line).end()
    }

    /// `farm run` of the stand-in suite on PoCL.
    pub fn run(&self, options: &str) -> Done {
        self.farm(&format!("run {POCL} --suite cts=cts {options}"))
    }

    /// Listens where the last coordinator of this lab did.
    pub fn coordinator_command(&self, options: &str) -> Command {
        let address =
            Some(self.address()).filter(|a| !a.is_empty()).unwrap_or("127.0.0.1:0".into());
        self.command(&format!("coordinator --listen {address} --lease-time 1s {options}"))
    }

    pub fn coordinator(&self) -> Farm {
        self.listening(self.spawn(self.coordinator_command("")))
    }

    pub fn listening(&self, coordinator: Farm) -> Farm {
        coordinator.says("listening at");
        coordinator
    }

    pub fn address(&self) -> String {
        let url = self.read("farm/agent.url").parse::<farm_proto::FarmUrl>();
        url.map(|url| url.address).unwrap_or_default()
    }

    /// Offers the stand-in suite, if the lab has one.
    pub fn agent_command(&self, name: &str, options: &str) -> Command {
        let suite = if self.path("cts").exists() { "--suite cts=cts" } else { "" };
        let url = if options.contains("--url") { "" } else { "--url farm/agent.url" };
        self.command(&format!("agent --name {name} {url} {suite} {options}"))
    }

    pub fn agent(&self, name: &str, options: &str) -> Farm {
        let agent = self.spawn(self.agent_command(name, options));
        agent.says("has joined");
        agent
    }
}

impl Farm {
    pub fn pid(&self) -> Pid {
        Pid::from_child(&self.child)
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(self.pid(), signal).unwrap();
    }

    pub fn stderr(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.files.with_extension("stderr")).unwrap()).into()
    }

    /// Waits for this text on standard error.
    pub fn says(&self, text: &str) {
        wait_until(text, || {
            let (alive, stderr) = (is_alive(self.pid().as_raw_pid()), self.stderr());
            assert!(alive || stderr.contains(text), "farm ended without {text:?}:\n{stderr}");
            stderr.contains(text)
        });
    }

    pub fn end(mut self) -> Done {
        let status = wait_for("farm to end", || self.child.try_wait().unwrap()).code();
        let stdout = fs::read(self.files.with_extension("stdout")).unwrap();
        let (stdout, out) =
            (String::from_utf8_lossy(&stdout).into(), self.files.with_extension("out"));
        Done { status, stdout, stderr: self.stderr(), out, _folder: self.folder.clone() }
    }
}

impl Drop for Farm {
    fn drop(&mut self) {
        let running = self.child.try_wait().is_ok_and(|status| status.is_none());
        if running && std::thread::panicking() {
            eprintln!("{}:\n{}", self.files.display(), self.stderr());
        }
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

impl Done {
    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        assert_eq!(self.status, Some(status), "{}{}", self.stderr, self.stdout);
        self
    }

    /// Standard output or error holds this text, however its lines were wrapped.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        let all = format!("{}{}", self.stdout, self.stderr);
        assert!(
            all.split_whitespace().collect::<Vec<_>>().join(" ").contains(text),
            "no {text:?} in:\n{all}"
        );
        self
    }

    pub fn exported(&self) -> Value {
        serde_json::from_slice(&fs::read(self.out.join("results.json")).unwrap()).unwrap()
    }

    pub fn results(&self) -> Vec<Value> {
        self.exported()["results"].as_array().unwrap().clone()
    }

    #[track_caller]
    pub fn result(&self, test: &str) -> Value {
        self.results().into_iter().find(|result| result["test"] == test).expect(test)
    }

    /// `expected` is `name=verdict`, in the order of names, without `api@`.
    #[track_caller]
    pub fn verdicts(self, expected: &str) -> Self {
        let pair = |r: &Value| {
            format!("{}={}", text(&r["test"]).trim_start_matches("api@"), text(&r["verdict"]))
        };
        let found: Vec<_> = self.results().iter().map(pair).collect();
        assert_eq!(found.join(" "), expected, "{}{}", self.stderr, self.stdout);
        self
    }
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// One field of each of a result's attempts.
pub fn attempts<'a>(result: &'a Value, field: &str) -> Vec<&'a str> {
    result["attempts"].as_array().unwrap().iter().map(|attempt| text(&attempt[field])).collect()
}

/// A script of `count` tests, `t0000` and on, that all do the same.
pub fn many(count: usize, actions: &str) -> String {
    (0..count).map(|number| format!("t{number:04}: {actions}\n")).collect()
}

/// An action that prints a log too large for the database, however it is compressed.
pub fn noise() -> String {
    format!(
        "say {}",
        std::iter::repeat_with(fastrand::alphanumeric).take(200_000).collect::<String>()
    )
}
