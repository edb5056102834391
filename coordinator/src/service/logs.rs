//! Attempts' logs as streams of chunks.

use super::Sink;
use crate::lab::Lab;
use farm_model::{AttemptId, RunId};
use farm_proto::{CHUNK_BYTES, Wire, v1};
use std::io::Read;
use tokio::task::block_in_place;
use tonic::{Status, Streaming};

pub async fn receive(lab: &Lab, mut chunks: Streaming<v1::LogChunk>) -> Result<(), Status> {
    let first = chunks.message().await?.ok_or(Status::invalid_argument("the upload is empty"))?;
    let v1::LogChunk { agent, spool_id, attempt, data, size } = first;
    let mut upload = lab.begin_log_upload(agent, spool_id, Wire::from_wire(attempt)).await?;
    upload.add(&data)?;
    while let Some(chunk) = chunks.message().await? {
        upload.add(&chunk.data)?;
    }
    Ok(upload.keep(size)?)
}

pub async fn send(
    lab: Lab,
    run: RunId,
    attempt: AttemptId,
    sink: Sink<v1::LogData>,
) -> Result<(), Status> {
    let mut log = lab.open_log(run, attempt).await?;
    loop {
        let mut data = Vec::new();
        if block_in_place(|| log.by_ref().take(CHUNK_BYTES as u64).read_to_end(&mut data))? == 0 {
            return Ok(());
        }
        sink.send(v1::LogData { data }).await?;
    }
}
