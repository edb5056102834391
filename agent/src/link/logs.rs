//! Uploads the logs that are too large for their records.

use super::LONGEST_PAUSE;
use crate::machine::Machine;
use backon::{ConstantBuilder, Retryable};
use farm_model::AttemptId;
use farm_proto::{CHUNK_BYTES, Connection, Wire, describe, v1};
use std::io::Read;
use tonic::{Code, Status};

/// Only a broken link holds a result back for its log; a coordinator without room does so briefly.
pub async fn deliver(
    machine: &Machine,
    connection: &Connection,
    attempt: AttemptId,
) -> Result<(), Status> {
    let refusals = [Code::NotFound, Code::InvalidArgument, Code::ResourceExhausted];
    (|| upload(machine, connection, attempt))
        .retry(ConstantBuilder::new().with_delay(LONGEST_PAUSE).with_max_times(15))
        .when(|status| status.code() == Code::ResourceExhausted)
        .notify(|status, _| tracing::warn!("{}", describe(status)))
        .await
        .or_else(|status| if refusals.contains(&status.code()) { Ok(()) } else { Err(status) })
}

async fn upload(
    machine: &Machine,
    connection: &Connection,
    attempt: AttemptId,
) -> Result<(), Status> {
    let Ok(mut file) = std::fs::File::open(machine.spool.log_path(attempt)) else { return Ok(()) };
    let size = file.metadata().ok().map(|file| file.len());
    let (agent, spool_id, attempt) =
        (machine.name.clone(), machine.spool.ids().0, attempt.to_wire());
    let mut head = v1::LogChunk { agent, spool_id, attempt, data: Vec::new(), size };
    let chunks = std::iter::from_fn(move || {
        let mut chunk = std::mem::take(&mut head);
        let read = (&mut file).take(CHUNK_BYTES as u64).read_to_end(&mut chunk.data);
        read.is_ok_and(|length| length > 0).then_some(chunk)
    });
    connection.agents().upload_log(tokio_stream::iter(chunks)).await.map(drop)
}
