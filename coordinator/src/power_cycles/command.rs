//! Runs one power cycle's command.

use super::Rule;
use farm_model::text;
use rustix::process::{Pid, Signal, kill_process_group};
use std::fs::File;
use std::io::{self, Read, Seek};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use tokio::sync::oneshot;

const MOST_OUTPUT_BYTES: u64 = 4096;

/// An error completes "the command …". What the command prints goes only to the coordinator's log,
/// since it may hold a password.
pub async fn run(agent: &str, rule: &Rule) -> Result<(), String> {
    let not_started = |error: io::Error| format!("could not be started: {error}");
    let mut output = tempfile::tempfile().map_err(not_started)?;
    let mut child = Command::new(&rule.program)
        .args(&rule.arguments)
        .env("FARM_AGENT", agent)
        .env_remove("FARM_DATABASE")
        .stdin(Stdio::null())
        .stdout(output.try_clone().map_err(not_started)?)
        .stderr(output.try_clone().map_err(not_started)?)
        .process_group(0)
        .spawn()
        .map_err(not_started)?;
    let (group, (sender, ended)) = (Pid::from_child(&child), oneshot::channel());
    // If the coordinator stops, the command goes on: it may just have turned the machine off.
    std::thread::spawn(move || sender.send(child.wait()));
    let end = match tokio::time::timeout(rule.timeout, ended).await {
        Ok(Ok(Ok(status))) if status.success() => Ok(()),
        Ok(Ok(Ok(status))) => Err(format!("failed ({status})")),
        Ok(_) => Err("could not be waited for".into()),
        Err(_) => {
            let _ = kill_process_group(group, Signal::KILL);
            Err(format!("was killed after {}", text::duration(rule.timeout)))
        }
    };
    for line in text::decode(&head(&mut output).unwrap_or_default()).lines() {
        tracing::info!("the command that power-cycles {agent} says: {}", text::printable(line));
    }
    end
}

fn head(file: &mut File) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.take(MOST_OUTPUT_BYTES).read_to_end(&mut bytes)?;
    Ok(bytes)
}
