//! Uploads the logs that are too large for their records.

use super::LONGEST_PAUSE;
use crate::shared::Core;
use farm_model::AttemptId;
use farm_proto::{CHUNK_BYTES, Connection, Wire, describe, v1};
use std::io::Read;
use tonic::{Code, Status};

const UPLOAD_TRIES: u32 = 15;

/// Only a broken link holds a result back for its log; a coordinator without room does so briefly.
pub async fn deliver_log(
    core: &Core,
    connection: &Connection,
    attempt: AttemptId,
) -> Result<(), Status> {
    for _ in 0..UPLOAD_TRIES {
        match upload(core, connection, attempt).await {
            Err(status) if status.code() == Code::ResourceExhausted => {
                tracing::warn!("{}", describe(&status))
            }
            Err(status) if !matches!(status.code(), Code::NotFound | Code::InvalidArgument) => {
                return Err(status);
            }
            _ => break,
        }
        tokio::time::sleep(LONGEST_PAUSE).await;
    }
    Ok(())
}

async fn upload(core: &Core, connection: &Connection, attempt: AttemptId) -> Result<(), Status> {
    let Ok(mut file) = std::fs::File::open(core.spool.log_path(attempt)) else { return Ok(()) };
    let mut head = v1::LogChunk {
        agent: core.name.clone(),
        spool_id: core.spool.ids().0,
        attempt: attempt.to_wire(),
        data: Vec::new(),
    };
    let chunks = std::iter::from_fn(move || {
        let mut chunk = std::mem::take(&mut head);
        (&mut file)
            .take(CHUNK_BYTES as u64)
            .read_to_end(&mut chunk.data)
            .ok()
            .filter(|length| *length > 0)?;
        Some(chunk)
    });
    connection.agents().upload_log(tokio_stream::iter(chunks)).await.map(drop)
}
