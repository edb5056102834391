//! Runs a test under a wrapper, and keeps the files that it writes.

use super::log::{LogWriter, store_whole};
use super::tracker::Finished;
use crate::config::Wrapper;
use farm_model::{ByteSize, CommandLine, FILES_VARIABLE, KeptFile, MOST_FILE_BYTES, Outcome};
use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;
use walkdir::WalkDir;

/// In a wrapper's arguments, this stands for the folder of its files.
const PLACEHOLDER: &str = "{files}";
const MOST_FILES: usize = 100;

pub fn wrap(wrapper: &Wrapper, command: CommandLine, files: &Path) -> CommandLine {
    let CommandLine { program, arguments, directory, mut environment } = command;
    let files = files.to_string_lossy();
    let mut words = wrapper.command.iter().map(|word| word.replace(PLACEHOLDER, &files));
    let wrapping = words.next().unwrap_or_default();
    let arguments = words.chain([program]).chain(arguments).collect();
    environment.insert(FILES_VARIABLE.into(), files.into());
    CommandLine { program: wrapping, arguments, directory, environment }
}

/// A checker reports by its exit status, and the process had no other test that it could mean.
pub fn take_status(test: &mut Finished) {
    if let Some(status) = test.late_fault.take().filter(|_| !test.reading.outcome.is_failure()) {
        (test.reading.outcome, test.reading.reason) = (Outcome::Fail, status.reason);
    }
}

/// Stores the folder's files at `path`, one after another, and says in the log what it has kept.
pub fn keep_files(folder: &Path, path: &Path, log: &mut LogWriter) -> Vec<KeptFile> {
    // A link could lead to any of the agent's files.
    let entries = WalkDir::new(folder).sort_by_file_name().into_iter().flatten();
    let files = entries.filter(|entry| entry.file_type().is_file());
    let mut files: Vec<_> =
        files.filter_map(|file| Some((file.metadata().ok()?.len(), file))).collect();
    files.retain(|(size, _)| *size > 0);
    if files.is_empty() {
        return Vec::new();
    }
    // One large file must not crowd out the others.
    files.sort_by_key(|(size, _)| *size);
    let (mut kept, mut room) = (Vec::new(), MOST_FILE_BYTES);
    let mut copy = |out: &mut dyn Write| {
        for (whole, file) in files.iter().take(MOST_FILES) {
            let size = io::copy(&mut File::open(file.path())?.take(room), out)?;
            let name = file.path().strip_prefix(folder).unwrap_or(folder).to_string_lossy();
            room -= size;
            log.note(&match size < *whole {
                false => format!("the wrapper has written {name}; farm export saves it"),
                true => format!(
                    "only the start of {name} is kept: a test's files may take {}",
                    ByteSize(MOST_FILE_BYTES)
                ),
            });
            kept.push(KeptFile { name: name.into(), size });
        }
        Ok(())
    };
    if let Err(error) = store_whole(path, &mut copy) {
        log.note(&format!("the agent could not keep the wrapper's files: {error}"));
        return Vec::new();
    }
    if files.len() > MOST_FILES {
        log.note(&format!("only {MOST_FILES} of the wrapper's {} files are kept", files.len()));
    }
    kept
}
