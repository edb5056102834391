//! The files that a wrapper wrote during an attempt, as downloads.

use super::page::read_fields;
use super::pages::ResultQuery;
use super::problem::{Problem, Result};
use super::visitor::Visitor;
use super::{Site, logs};
use axum::extract::{Path, State};
use axum::http::{StatusCode, Uri, header};
use axum::response::IntoResponse;
use serde::Deserialize;
use std::io::{self, Read};
use std::sync::Arc;
use tokio::task::block_in_place;

#[derive(Deserialize)]
struct FileName {
    name: String,
}

pub async fn download(
    State(site): State<Arc<Site>>,
    Path(run): Path<String>,
    uri: Uri,
    _: Visitor,
) -> Result<impl IntoResponse> {
    let query = uri.query().unwrap_or_default();
    let (run, FileName { name }) = (site.run(&run).await?, read_fields(query)?);
    let (result, attempt) = read_fields::<ResultQuery>(query)?.find(&site, &run).await?;
    let missing = || Problem::not_found(format!("{} has no file {name:?}", result.name));
    let attempt = attempt.ok_or_else(missing)?;
    let files = &attempt.reading.files;
    let place = files.iter().position(|file| file.name == name).ok_or_else(missing)?;
    let start = files[..place].iter().map(|file| file.size).fold(0, u64::saturating_add);
    let mut all = logs::open(&site, run.id, attempt.id.of_files()).await.map_err(|problem| {
        let gone = format!("the file {name:?} has expired, or its agent never sent it");
        if problem.status == StatusCode::NOT_FOUND { Problem::not_found(gone) } else { problem }
    })?;
    block_in_place(|| io::copy(&mut all.by_ref().take(start), &mut io::sink()))
        .map_err(|error| Problem::internal(format!("cannot read the file {name:?}: {error}")))?;
    // A test can write a page there, and no browser may show that as this site's.
    let inert = [
        (header::CONTENT_TYPE, "application/octet-stream"),
        (header::CONTENT_DISPOSITION, "attachment"),
    ];
    Ok((inert, logs::stream(all.take(files[place].size))))
}
