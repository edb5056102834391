//! Attempts' logs, on their way in from agents and out to readers. Both ways they are compressed.

use super::Lab;
use crate::error::{Error, Result};
use crate::limits;
use crate::log_files::LogFiles;
use farm_model::{AttemptId, RunId};
use std::io::{self, Cursor, Read, Write};
use tempfile::NamedTempFile;

/// A log that is arriving. It vanishes unless it is kept.
pub struct LogUpload {
    logs: LogFiles,
    run: RunId,
    attempt: AttemptId,
    file: NamedTempFile,
    size: u64,
}

fn cannot_store(error: io::Error) -> Error {
    Error::resource_exhausted(format!("the coordinator cannot store a log: {error}"))
}

impl Lab {
    pub async fn begin_log_upload(
        &self,
        agent: String,
        spool_id: String,
        attempt: AttemptId,
    ) -> Result<LogUpload> {
        let run =
            self.engine.call(move |state| state.run_of_upload(&agent, &spool_id, attempt.lease));
        let run =
            run.await?.ok_or(Error::not_found("this agent has no such lease in an open run"))?;
        let file = self.logs.begin(run).map_err(cannot_store)?;
        Ok(LogUpload { logs: self.logs.clone(), run, attempt, file, size: 0 })
    }

    pub async fn open_log(&self, run: RunId, attempt: AttemptId) -> Result<Box<dyn Read + Send>> {
        if let Some(bytes) = self.store.log(run, attempt).await? {
            return Ok(Box::new(Cursor::new(bytes)));
        }
        match tokio::fs::File::open(self.logs.path(run, attempt)).await {
            Ok(file) => Ok(Box::new(file.into_std().await)),
            Err(error) if error.kind() != io::ErrorKind::NotFound => {
                Err(Error::internal(format!("cannot read the log of attempt {attempt}: {error}")))
            }
            Err(_) if self.store.is_thinned(run).await? => Err(Error::not_found(format!(
                "no log of attempt {attempt}: the logs of run {run}'s passing tests have expired; \
                 see farm coordinator --keep-passing-logs, and farm pin"
            ))),
            Err(_) => Err(Error::not_found(format!("no log of attempt {attempt} is stored"))),
        }
    }
}

impl LogUpload {
    pub fn add(&mut self, data: &[u8]) -> Result<()> {
        self.size += data.len() as u64;
        if self.size > limits::LOG_BYTES {
            let message = format!("a log may be up to {} bytes, compressed", limits::LOG_BYTES);
            return Err(Error::invalid_argument(message));
        }
        self.file.write_all(data).map_err(cannot_store)
    }

    /// `size` is what the sender has announced. A part must not take the place of the whole log.
    pub fn keep(self, size: Option<u64>) -> Result<()> {
        if size.is_some_and(|size| size != self.size) {
            return Err(Error::unavailable("only a part of the log has arrived"));
        }
        let keep = || self.logs.keep(self.file, self.run, self.attempt);
        tokio::task::block_in_place(keep).map_err(cannot_store)
    }
}
