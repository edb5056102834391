//! Attempts' logs: whole as plain text, or in part for a page.

use super::problem::{Problem, Result};
use super::{Site, sign_in};
use axum::body::Body;
use axum::extract::{Path, State};
use axum::http::{HeaderMap, Uri, header};
use axum::response::{IntoResponse, Response};
use farm_model::{AttemptId, LeaseId, RunId};
use farm_proto::CHUNK_BYTES;
use farm_report::html::{Excerpt, Lines};
use std::io::{self, Cursor, Read, Write};
use std::sync::Arc;
use tokio::task::block_in_place;

const EXCERPT_BYTES: usize = 128 << 10;

pub fn link(run: RunId, attempt: AttemptId) -> String {
    format!("/runs/{run}/logs/{attempt}")
}

/// None if the log is not kept.
async fn open(site: &Site, run: RunId, id: AttemptId) -> Result<Option<impl Read + Send + use<>>> {
    let failed = |error| Problem::internal(format!("cannot read the log of attempt {id}: {error}"));
    let packed: Box<dyn Read + Send> = match site.services.store.log(run, id).await? {
        Some(bytes) if bytes.is_empty() => return Ok(None),
        Some(bytes) => Box::new(Cursor::new(bytes)),
        None => match tokio::fs::File::open(site.services.logs.path(run, id)).await {
            Ok(file) => Box::new(file.into_std().await),
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            Err(error) => return Err(failed(error)),
        },
    };
    zstd::Decoder::new(packed).map(Some).map_err(failed)
}

pub async fn excerpt(site: &Site, run: RunId, attempt: AttemptId) -> Result<Option<Lines>> {
    let Some(mut log) = open(site, run, attempt).await? else { return Ok(None) };
    let mut excerpt = Excerpt::new(EXCERPT_BYTES);
    if let Err(error) = block_in_place(|| io::copy(&mut log, &mut excerpt)) {
        let _ = write!(excerpt, "\n[farm: the rest cannot be read: {error}]");
    }
    Ok(Some(excerpt.lines()))
}

pub async fn whole(
    State(site): State<Arc<Site>>,
    Path((run, attempt)): Path<(String, String)>,
    uri: Uri,
    headers: HeaderMap,
) -> Response {
    if !sign_in::may_view(&site, &headers) {
        return sign_in::refusal(&uri);
    }
    match body(&site, &run, &attempt).await {
        Ok(body) => ([(header::CONTENT_TYPE, "text/plain; charset=utf-8")], body).into_response(),
        Err(problem) => problem.answer(&uri),
    }
}

async fn body(site: &Site, run: &str, attempt: &str) -> Result<Body> {
    let run = site.run(run).await?.id;
    let id = attempt.split_once('.').and_then(|(lease, position)| {
        Some(AttemptId { lease: LeaseId(lease.parse().ok()?), position: position.parse().ok()? })
    });
    let bad = || Problem::bad_request(format!("{attempt:?} is no attempt's id, such as 12.0"));
    let id = id.ok_or_else(bad)?;
    let Some(log) = open(site, run, id).await? else {
        return Err(site.services.missing_log(run, id).await.into());
    };
    Ok(Body::from_stream(futures_util::stream::try_unfold(log, |mut log| async move {
        let mut chunk = Vec::new();
        block_in_place(|| log.by_ref().take(CHUNK_BYTES as u64).read_to_end(&mut chunk))?;
        io::Result::Ok((!chunk.is_empty()).then_some((chunk, log)))
    })))
}
