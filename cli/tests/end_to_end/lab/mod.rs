//! A lab in a temporary folder: its processes, its stand-in suite, and what they answer.

mod done;
mod process;
mod scripts;
mod waiting;

pub use done::{Done, attempts, text};
pub use process::{Farm, through};
pub use scripts::{many, noise};
pub use waiting::{PATIENCE, is_alive, wait_for, wait_until};

use farm_proto::FarmUrl;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, OnceLock};
use tempfile::TempDir;
use test_postgres::Postgres;

pub const FARM: &str = env!("CARGO_BIN_EXE_farm");
pub const POCL: &str = "--driver pocl=libpocl.so.2";
pub const RUSTICL: &str = "--driver rusticl=libRusticlOpenCL.so.1 --env RUSTICL_ENABLE=llvmpipe";
pub const OCLGRIND: &str = "--driver oclgrind=/usr/lib/oclgrind/liboclgrind-rt-icd.so";

pub const NOBODY: u32 = 65534;

pub fn is_root() -> bool {
    rustix::process::geteuid().is_root()
}

pub struct Lab {
    folder: Arc<TempDir>,
    next: AtomicU32,
    /// With `FARM_TEST_POSTGRES` set, what every `farm coordinator` of the lab stores in.
    postgres: OnceLock<Postgres>,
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

    /// Builds the GoogleTest binary `unit`.
    pub fn googletest(&self, source: &str) {
        self.write("unit.cc", source);
        self.tool("g++ unit.cc -lgtest -lgtest_main -l:libOpenCL.so.1 -pthread -o unit");
    }

    /// Runs another program in the lab's folder. Words are split at spaces.
    #[track_caller]
    pub fn tool(&self, line: &str) {
        let mut words = line.split_whitespace();
        let mut command = Command::new(words.next().unwrap());
        assert!(
            command.args(words).current_dir(self.path("")).status().unwrap().success(),
            "{line}"
        );
    }

    /// Root may do anything, so root's tests become another user, with a `farm` in that user's reach.
    pub fn as_ordinary_user(&self, usual: Command) -> Command {
        if !is_root() {
            return usual;
        }
        // By another process, or a fork of this one could hold the file open for writing.
        self.tool(&format!("cp {FARM} copy-of-farm"));
        fs::set_permissions(self.path(""), fs::Permissions::from_mode(0o755)).unwrap();
        let mut command = Command::new(self.path("copy-of-farm"));
        command.args(usual.get_args()).env_clear().env("PATH", "/usr/bin:/bin");
        command.current_dir(self.path("")).uid(NOBODY).gid(NOBODY);
        command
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
            .env_remove("GITLAB_CI")
            .env_remove("GITHUB_ACTIONS")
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
        Farm::spawn(command, files, self.folder.clone())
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
        self.coordinator_with("")
    }

    pub fn coordinator_with(&self, options: &str) -> Farm {
        self.listening(self.spawn(self.coordinator_command(options)))
    }

    pub fn listening(&self, coordinator: Farm) -> Farm {
        coordinator.says("listening at");
        coordinator
    }

    /// The URL in a file.
    pub fn url(&self, file: &str) -> FarmUrl {
        self.read(file).parse().unwrap()
    }

    /// The URL of a new token, which is named `my-ROLE`.
    pub fn create_token(&self, role: &str) -> FarmUrl {
        self.farm(&format!("token create my-{role} --role {role}")).exits(0).stdout.parse().unwrap()
    }

    pub fn address(&self) -> String {
        let url = self.read("farm/agent.url").parse::<FarmUrl>();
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
