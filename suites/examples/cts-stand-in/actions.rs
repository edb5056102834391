//! Carries out a script's actions.

use crate::Fallible;
use crate::conditions::{POLL, holds};
use crate::script::{Script, first_word};
use std::fs::{self, File};
use std::io::{BufWriter, Stdout, Write};
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::time::Duration;

#[derive(Clone, Copy, Default, PartialEq)]
pub enum TestStatus {
    #[default]
    Pass,
    Fail,
    Skip,
}

/// What actions have left for the harness to do.
#[derive(Default)]
pub struct Effects {
    pub outcome: TestStatus,
    pub status: Option<i32>,
    pub device: Option<String>,
    pub usage: bool,
    pub old: bool,
    pub unlisted: bool,
    pub crash_on_release: bool,
    pub finish_fails: bool,
    pub at_exit: Option<fn() -> !>,
}

pub struct StandIn<'a> {
    pub script: &'a Script,
    pub out: BufWriter<Stdout>,
    pub effects: Effects,
    pub finished_tests: Vec<String>,
}

impl<'a> StandIn<'a> {
    pub fn new(script: &'a Script) -> Self {
        let out = BufWriter::with_capacity(4096, std::io::stdout());
        Self { script, out, effects: Effects::default(), finished_tests: Vec::new() }
    }

    /// Acts on every line for `@start`, `@init` or `@exit`.
    pub fn stage(&mut self, stage: &str) -> Fallible {
        let mut lines = self.script.lines().filter(|(name, _)| *name == stage);
        lines.try_for_each(|(name, actions)| self.perform(name, actions))
    }

    pub fn perform(&mut self, test: &str, actions: &str) -> Fallible {
        'actions: for text in actions.split(';').filter(|text| !text.trim().is_empty()) {
            let (action, conditions) = text.split_once(" if ").unwrap_or((text, ""));
            for condition in conditions.split(" and ").filter(|text| !text.is_empty()) {
                if !holds(condition, self.script, &self.finished_tests)? {
                    continue 'actions;
                }
            }
            self.act(test, action).map_err(|error| format!("{test}:{text}: {error}"))?;
        }
        Ok(())
    }

    fn act(&mut self, test: &str, action: &str) -> Fallible {
        let (word, rest) = first_word(action);
        let (out, effects, file) = (&mut self.out, &mut self.effects, self.script.file(rest));
        let or = |default| if rest.is_empty() { default } else { rest };
        match word {
            "pass" => effects.outcome = TestStatus::Pass,
            "fail" => {
                writeln!(out, "ERROR: {}", or("the script says so"))?;
                effects.outcome = TestStatus::Fail;
            }
            "skip" => {
                writeln!(out, "{}", or("The script skips this"))?;
                effects.outcome = TestStatus::Skip;
            }
            "crash" => crash(),
            "hang" => hang(),
            "exit" => {
                out.flush()?;
                std::process::exit(rest.parse()?)
            }
            "status" => effects.status = Some(rest.parse()?),
            "crash-on-release" => effects.crash_on_release = true,
            "finish-fails" => effects.finish_fails = true,
            "crash-at-exit" => effects.at_exit = Some(crash),
            "hang-at-exit" => effects.at_exit = Some(hang),
            "sleep" => std::thread::sleep(Duration::from_millis(rest.parse()?)),
            "await" => {
                while !file.exists() {
                    std::thread::sleep(POLL);
                }
            }
            "touch" => fs::write(file, "")?,
            "remove" => drop(fs::remove_file(file)),
            "pid" => publish_pid(&file, std::process::id())?,
            "record" => {
                let device = std::env::var("CL_DEVICE_INDEX").unwrap_or_default();
                let line = format!("{test} {} {device}\n", std::process::id());
                File::options().create(true).append(true).open(file)?.write_all(line.as_bytes())?;
            }
            "say" => writeln!(out, "{rest}")?,
            "flush" => out.flush()?,
            "print" => fill(out, rest.parse()?, b'\n')?,
            "print-line" => fill(out, rest.parse()?, b'x')?,
            "invalid-utf8" => out.write_all(b"bad \xff\xfe\xc3( bytes \0 here\n")?,
            "escapes" => out.write_all(b"\x1b[2J\x1b]0;title\x07\x1b[31mred\r\x08\n")?,
            "environment" => {
                for (name, value) in std::env::vars_os() {
                    writeln!(out, "{}={}", name.display(), value.display())?;
                }
            }
            "child" | "daemon" => {
                let pid = leave_child(word == "daemon")?;
                if !rest.is_empty() {
                    publish_pid(&file, pid)?;
                }
            }
            "scratch" => {
                if let Err(error) = File::create_new(std::env::temp_dir().join(rest)) {
                    self.act(test, &format!("fail cannot create {rest}: {error}"))?;
                }
            }
            "write" => {
                let content = vec![1; rest.parse::<usize>()? << 20];
                if fs::write(std::env::temp_dir().join("written"), content).is_err() {
                    self.act(test, "fail the file is wrong")?;
                }
            }
            "allocate" => {
                std::hint::black_box(vec![1u8; rest.parse::<usize>()? << 20].leak());
            }
            "usage" => effects.usage = true,
            "device" => effects.device = Some(rest.to_owned()),
            "old" => effects.old = true,
            "unlisted" => (effects.old, effects.unlisted) = (true, true),
            _ => return Err("no such action".into()),
        }
        Ok(())
    }
}

pub fn crash() -> ! {
    // SAFETY: plain system calls. They spare the disk a core file, and bypass Rust's handler.
    unsafe {
        libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 });
        libc::signal(libc::SIGSEGV, libc::SIG_DFL);
        libc::raise(libc::SIGSEGV);
    }
    std::process::abort()
}

fn hang() -> ! {
    loop {
        std::thread::park();
    }
}

/// Whoever waits for the file never finds it empty.
fn publish_pid(file: &std::path::Path, pid: u32) -> Fallible {
    let draft = file.with_added_extension(pid.to_string());
    fs::write(&draft, pid.to_string())?;
    Ok(fs::rename(draft, file)?)
}

/// Prints `bytes` bytes with `every_64th` among them, the last being a line ending.
fn fill(out: &mut impl Write, bytes: usize, every_64th: u8) -> Fallible {
    let block = [&[b'x'; 63][..], &[every_64th]].concat().repeat(1024);
    let mut left = bytes.saturating_sub(1);
    while left > 0 {
        let size = left.min(block.len());
        out.write_all(&block[..size])?;
        left -= size;
    }
    Ok(writeln!(out)?)
}

fn leave_child(own_session: bool) -> Fallible<u32> {
    let mut command = Command::new("/bin/sleep");
    command.arg("600");
    if own_session {
        // SAFETY: `setsid` may be called between fork and exec.
        unsafe {
            command.pre_exec(|| {
                libc::setsid();
                Ok(())
            });
        }
    }
    Ok(command.spawn()?.id())
}
