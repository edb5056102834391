//! Starts and times programs, none of them for ever.

use anyhow::{Context, Result, bail, ensure};
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process, waitid};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc;
use std::time::{Duration, Instant};

/// Only something broken takes this long.
pub const PATIENCE: Duration = Duration::from_secs(3600);
const START_TIME: Duration = Duration::from_secs(300);

pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// Dropping it kills it and its descendants.
pub struct Process {
    child: Child,
    name: String,
    log: PathBuf,
    started: Instant,
}

impl Process {
    /// Both of its outputs go to `log`.
    pub fn start(command: &mut Command, log: &Path) -> Result<Self> {
        let name = command.get_program().display().to_string();
        let file = File::create(log)?;
        command.stdin(Stdio::null()).stdout(file.try_clone()?).stderr(file);
        let started = Instant::now();
        let child = command.spawn().with_context(|| format!("cannot start {name}"))?;
        Ok(Self { child, name, log: log.into(), started })
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// Waits for this text in its output.
    pub fn says(&mut self, text: &str) -> Result<()> {
        while !self.output().contains(text) {
            let may_yet = self.child.try_wait()?.is_none() && self.started.elapsed() < START_TIME;
            ensure!(may_yet, "{} never said {text:?}:\n{}", self.name, self.last_words());
            std::thread::sleep(Duration::from_millis(20));
        }
        Ok(())
    }

    /// Waits for one of these exit statuses, and gives the seconds since the start.
    pub fn finish(&mut self, statuses: &[i32]) -> Result<f64> {
        let (pid, (sender, ended)) = (Pid::from_child(&self.child), mpsc::channel());
        // A thread that blocks sees the end at once, which polling would not.
        std::thread::spawn(move || {
            let _ = waitid(WaitId::Pid(pid), WaitIdOptions::EXITED | WaitIdOptions::NOWAIT);
            sender.send(Instant::now())
        });
        let Ok(end) = ended.recv_timeout(PATIENCE) else {
            bail!("{} did not end within {PATIENCE:?}:\n{}", self.name, self.last_words());
        };
        let status = self.child.wait()?;
        let is_expected = status.code().is_some_and(|code| statuses.contains(&code));
        ensure!(is_expected, "{} ended with {status}:\n{}", self.name, self.last_words());
        Ok((end - self.started).as_secs_f64())
    }

    pub fn output(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.log).unwrap_or_default()).into()
    }

    fn last_words(&self) -> String {
        let output = self.output();
        let lines: Vec<_> = output.lines().collect();
        lines[lines.len().saturating_sub(10)..].join("\n")
    }

    /// Its own id, and those of its descendants.
    pub fn family(&self) -> Vec<u32> {
        let system = crate::usage::processes(sysinfo::ProcessesToUpdate::All);
        let all = system.iter().flat_map(|system| system.processes());
        let all: Vec<_> =
            all.filter_map(|(id, p)| Some((id.as_u32(), p.parent()?.as_u32()))).collect();
        let (mut family, mut next) = (vec![self.child.id()], 0);
        while let Some(&member) = family.get(next) {
            family.extend(all.iter().filter(|(_, parent)| *parent == member).map(|(pid, _)| pid));
            next += 1;
        }
        family
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if matches!(self.child.try_wait(), Ok(None)) {
            for pid in self.family().into_iter().filter_map(|pid| Pid::from_raw(pid as i32)) {
                let _ = kill_process(pid, Signal::KILL);
            }
            let _ = self.child.wait();
        }
    }
}
