//! Attempts' logs: whole as plain text, or in part for a page.

use super::Site;
use super::problem::{Problem, Result};
use super::visitor::Visitor;
use axum::body::Body;
use axum::extract::{Path, State};
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use farm_model::{Attempt, AttemptId, LeaseId, RunId};
use farm_proto::CHUNK_BYTES;
use farm_report::html::Lines;
use std::io::{self, BufRead, BufReader, Read};
use std::sync::Arc;
use tokio::task::block_in_place;

const EXCERPT_BYTES: usize = 128 << 10;

pub async fn open(site: &Site, run: RunId, id: AttemptId) -> Result<impl Read + Send + use<>> {
    let failed = |error| Problem::internal(format!("cannot read the log of attempt {id}: {error}"));
    let mut packed = BufReader::new(site.lab.open_log(run, id).await?);
    if packed.fill_buf().map_err(failed)?.is_empty() {
        return Err(Problem::not_found(format!("no log of attempt {id} is stored")));
    }
    zstd::Decoder::with_buffer(packed).map_err(failed)
}

/// None if the log is not kept.
pub async fn excerpt(site: &Site, run: RunId, attempt: &Attempt) -> Result<Option<Lines>> {
    let log = match open(site, run, attempt.id).await {
        Err(problem) if problem.status == StatusCode::NOT_FOUND => return Ok(None),
        log => log?,
    };
    let reason = attempt.reading.reason.as_deref();
    Ok(Some(block_in_place(|| Lines::excerpt(log, EXCERPT_BYTES, reason))))
}

pub async fn whole(
    State(site): State<Arc<Site>>,
    Path((run, attempt)): Path<(String, String)>,
    _: Visitor,
) -> Result<impl IntoResponse> {
    let run = site.run(&run).await?.id;
    let id = attempt.split_once('.').and_then(|(lease, position)| {
        Some(AttemptId { lease: LeaseId(lease.parse().ok()?), position: position.parse().ok()? })
    });
    let bad = || Problem::bad_request(format!("{attempt:?} is no attempt's id, such as 12.0"));
    let log = open(&site, run, id.ok_or_else(bad)?).await?;
    Ok(([(header::CONTENT_TYPE, "text/plain; charset=utf-8")], stream(log)))
}

pub fn stream(log: impl Read + Send + 'static) -> Body {
    Body::from_stream(futures_util::stream::try_unfold(log, |mut log| async move {
        let mut chunk = Vec::new();
        block_in_place(|| log.by_ref().take(CHUNK_BYTES as u64).read_to_end(&mut chunk))?;
        io::Result::Ok((!chunk.is_empty()).then_some((chunk, log)))
    }))
}
