//! The agent's end of a warden. Nothing here waits long for one, since it may be stopped or stuck.

use super::{OWN_PROGRAM, Request};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process, waitid};
use std::io::{self, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{ChildStdout, Command, Stdio};
use std::time::Duration;

/// For a warden to take a request, or to be gone once it is killed.
const PATIENCE: Duration = Duration::from_secs(5);

pub struct WardenHandle {
    pid: Pid,
    /// A socket, since a write to a pipe cannot time out.
    requests: UnixStream,
    frames: ChildStdout,
    /// The start of a frame that has not come whole.
    received: Vec<u8>,
    /// It has a process, which must not outlive it.
    pub is_busy: bool,
}

impl WardenHandle {
    pub fn start() -> io::Result<Self> {
        let (requests, input) = UnixStream::pair()?;
        requests.set_write_timeout(Some(PATIENCE))?;
        let mut command = Command::new(OWN_PROGRAM);
        command.arg0("farm").args(["internal", "warden"]).env_clear();
        // Its own group keeps the terminal's Ctrl-C from it and from the tests.
        let mut child =
            command.process_group(0).stdin(OwnedFd::from(input)).stdout(Stdio::piped()).spawn()?;
        let (pid, frames) =
            (Pid::from_child(&child), child.stdout.take().ok_or(io::ErrorKind::BrokenPipe)?);
        rustix::fs::fcntl_setfl(&frames, rustix::fs::OFlags::NONBLOCK)?;
        Ok(Self { pid, requests, frames, received: Vec::new(), is_busy: false })
    }

    fn is(&self, state: WaitIdOptions) -> bool {
        let look = state | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        waitid(WaitId::Pid(self.pid), look).is_ok_and(|status| status.is_some())
    }

    pub fn is_ready(&self) -> bool {
        !self.is(WaitIdOptions::EXITED | WaitIdOptions::STOPPED)
    }

    pub fn send(&mut self, request: &Request) -> io::Result<()> {
        let mut line = serde_json::to_vec(request)?;
        line.push(b'\n');
        self.requests.write_all(&line)
    }

    /// The kind and content of the next frame. None if it does not come in time.
    pub fn receive(&mut self, patience: Duration) -> io::Result<Option<(u8, Vec<u8>)>> {
        loop {
            let length = self.received.get(1..).and_then(|rest| rest.first_chunk());
            let size = 5 + length.map_or(0, |length| u32::from_le_bytes(*length) as usize);
            let lacking = size - self.received.len();
            if lacking == 0 {
                let frame = (self.received[0], self.received.split_off(5));
                self.received.clear();
                return Ok(Some(frame));
            }
            match (&mut self.frames).take(lacking as u64).read_to_end(&mut self.received) {
                Ok(0) => return Err(io::ErrorKind::UnexpectedEof.into()),
                Ok(_) => continue,
                Err(error) if error.kind() != io::ErrorKind::WouldBlock => return Err(error),
                Err(_) => {}
            }
            let mut readable = [PollFd::new(&self.frames, PollFlags::IN)];
            if !matches!(poll(&mut readable, Timespec::try_from(patience).ok().as_ref()), Ok(1)) {
                // Its process's output and end would wait for it, and seem to be a hang.
                if self.is(WaitIdOptions::STOPPED) {
                    kill_process(self.pid, Signal::CONT)?;
                }
                return Ok(None);
            }
        }
    }
}

impl Drop for WardenHandle {
    fn drop(&mut self) {
        let pid = self.pid;
        // While the warden lives, it adopts what one round orphans, and the next finds that.
        for _ in 0..10 {
            if !self.is_busy || !super::kill_descendants(pid) {
                break;
            }
        }
        let _ = kill_process(pid, Signal::KILL);
        let (sender, gone) = std::sync::mpsc::channel();
        std::thread::spawn(move || {
            sender.send(waitid(WaitId::Pid(pid), WaitIdOptions::EXITED).is_ok())
        });
        let _ = gone.recv_timeout(PATIENCE);
    }
}
