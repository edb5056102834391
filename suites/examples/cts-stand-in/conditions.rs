//! The conditions that an action can depend on.

use crate::Fallible;
use crate::script::{Script, first_word};
use std::fs::File;
use std::io::Write;
use std::os::fd::AsRawFd;
use std::time::{Duration, Instant};

pub const POLL: Duration = Duration::from_millis(2);

pub fn holds(condition: &str, script: &Script, earlier: &[String]) -> Fallible<bool> {
    let (word, rest) = first_word(condition);
    let (first, second) = first_word(rest);
    Ok(match word {
        "not" => !holds(rest, script, earlier)?,
        "every" => count(script, second)?.is_multiple_of(first.parse()?),
        "first" => count(script, second)? <= first.parse()?,
        "after" => earlier.iter().any(|name| name == rest),
        "exists" => script.file(rest).exists(),
        "env" => match rest.split_once('=') {
            Some((name, value)) => std::env::var(name).is_ok_and(|found| found == value),
            None => std::env::var_os(rest).is_some(),
        },
        "driver" => std::env::var("OCL_ICD_VENDORS")?.contains(&format!("/drivers/{rest}/")),
        "beside" => {
            let patience = if second.is_empty() { 0 } else { second.parse()? };
            let deadline = Instant::now() + Duration::from_millis(patience);
            let marker = marker(script, first)?;
            loop {
                let is_running = lock(&marker, libc::F_OFD_GETLK, libc::F_WRLCK)? != libc::F_UNLCK;
                if is_running || Instant::now() >= deadline {
                    break is_running;
                }
                std::thread::sleep(POLL);
            }
        }
        _ => return Err(format!("{condition:?} is no condition").into()),
    })
}

/// Adds a byte to the file, and gives its new length.
fn count(script: &Script, name: &str) -> Fallible<u64> {
    let mut file = File::options().create(true).append(true).open(script.file(name))?;
    file.lock()?;
    file.write_all(b".")?;
    Ok(file.metadata()?.len())
}

/// Shows other processes that a test is running, until the file is closed or the process dies.
pub fn announce(script: &Script, test: &str) -> Fallible<Option<File>> {
    if !script.text.contains(&format!("beside {test}")) {
        return Ok(None);
    }
    let marker = marker(script, test)?;
    lock(&marker, libc::F_OFD_SETLK, libc::F_RDLCK)?;
    Ok(Some(marker))
}

fn marker(script: &Script, test: &str) -> Fallible<File> {
    let path = script.file(&format!(".running-{test}"));
    Ok(File::options().create(true).read(true).append(true).open(path)?)
}

/// Unlike `flock`, these locks can be asked about without being taken.
fn lock(file: &File, command: i32, kind: i32) -> Fallible<i32> {
    let mut lock = libc::flock { l_type: kind as i16, l_whence: 0, l_start: 0, l_len: 0, l_pid: 0 };
    // SAFETY: the descriptor is open, and both commands take a pointer to a `flock`.
    if unsafe { libc::fcntl(file.as_raw_fd(), command, &raw mut lock) } != 0 {
        return Err(std::io::Error::last_os_error().into());
    }
    Ok(lock.l_type.into())
}
