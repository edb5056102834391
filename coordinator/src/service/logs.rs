//! Attempts' logs, on their way in from agents and out to clients.

use super::{Services, Sink};
use crate::limits;
use farm_model::{AttemptId, RunId};
use farm_proto::{CHUNK_BYTES, Wire, v1};
use std::io::Write;
use tokio::io::AsyncReadExt;
use tonic::{Status, Streaming};

impl Services {
    pub(super) async fn receive_log(
        &self,
        mut chunks: Streaming<v1::LogChunk>,
    ) -> Result<(), Status> {
        let first =
            chunks.message().await?.ok_or(Status::invalid_argument("the upload is empty"))?;
        let v1::LogChunk { agent, spool_id, attempt, mut data } = first;
        let attempt = AttemptId::from_wire(attempt);
        let run =
            self.engine.call(move |core| core.run_of_upload(&agent, &spool_id, attempt.lease));
        let run =
            run.await?.ok_or(Status::not_found("this agent has no such lease in an open run"))?;
        let cannot = |error| {
            Status::resource_exhausted(format!("the coordinator cannot store a log: {error}"))
        };
        let mut file = self.logs.begin(run).map_err(cannot)?;
        let mut size = 0;
        loop {
            size += data.len() as u64;
            if size > limits::LOG_BYTES {
                let message = format!("a log may be up to {} bytes, compressed", limits::LOG_BYTES);
                return Err(Status::invalid_argument(message));
            }
            file.write_all(&data).map_err(cannot)?;
            match chunks.message().await? {
                Some(chunk) => data = chunk.data,
                None => break,
            }
        }
        tokio::task::block_in_place(|| self.logs.keep(file, run, attempt)).map_err(cannot)
    }

    pub(super) async fn send_log(
        self,
        run: RunId,
        attempt: AttemptId,
        sink: Sink<v1::LogData>,
    ) -> Result<(), Status> {
        if let Some(data) = self.store.log(run, attempt).await? {
            return sink.send(v1::LogData { data }).await;
        }
        let mut file = match tokio::fs::File::open(self.logs.path(run, attempt)).await {
            Ok(file) => file,
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => {
                return Err(self.missing_log(run, attempt).await);
            }
            Err(error) => {
                return Err(Status::internal(format!(
                    "cannot read the log of attempt {attempt}: {error}"
                )));
            }
        };
        loop {
            let mut data = Vec::with_capacity(CHUNK_BYTES);
            if file.read_buf(&mut data).await? == 0 {
                return Ok(());
            }
            sink.send(v1::LogData { data }).await?;
        }
    }
}
