//! A `farm` process while it runs.

use super::{Done, is_alive, wait_for, wait_until};
use rustix::process::{Pid, Signal, kill_process};
use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use tempfile::TempDir;

/// Dropping it kills it.
pub struct Farm {
    child: Child,
    /// Gets the endings `stdout`, `stderr` and `out`.
    files: PathBuf,
    folder: Arc<TempDir>,
}

impl Farm {
    pub(super) fn spawn(mut command: Command, files: PathBuf, folder: Arc<TempDir>) -> Self {
        let file = |ending| File::create(files.with_extension(ending)).unwrap();
        command.stdin(Stdio::null()).stdout(file("stdout")).stderr(file("stderr"));
        Self { child: command.spawn().unwrap(), files, folder }
    }

    pub fn pid(&self) -> Pid {
        Pid::from_child(&self.child)
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(self.pid(), signal).unwrap();
    }

    pub fn stdout(&self) -> String {
        self.written("stdout")
    }

    pub fn stderr(&self) -> String {
        self.written("stderr")
    }

    fn written(&self, ending: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.files.with_extension(ending)).unwrap()).into()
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
        let (stdout, stderr, out) =
            (self.stdout(), self.stderr(), self.files.with_extension("out"));
        Done { status, stdout, stderr, out, _folder: self.folder.clone() }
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

/// The same command, started by a program such as a shell. `words` are that and its first arguments.
pub fn through(words: &[&str], farm: &Command) -> Command {
    let mut command = Command::new(words[0]);
    command.args(&words[1..]).arg(farm.get_program()).args(farm.get_args());
    command.current_dir(farm.get_current_dir().unwrap());
    for (name, value) in farm.get_envs() {
        match value {
            Some(value) => command.env(name, value),
            None => command.env_remove(name),
        };
    }
    command
}
