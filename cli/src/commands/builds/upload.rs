//! Sends the coordinator what it lacks of a folder, across broken links and restarts.

use super::meter::Meter;
use crate::client::{Client, is_transient};
use crate::exit::{Failure, Result};
use crate::terminal::{end_with, tell};
use farm_builds::{Digest, PIECE_BYTES, Piece, Scan, pieces_of};
use farm_model::{Build, ByteSize};
use farm_proto::{Wire, describe, v1};
use std::collections::{HashMap, HashSet};
use std::error::Error;
use std::path::PathBuf;
use std::time::{Duration, Instant};
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;
use tonic::{Code, Status};

/// How long a push goes on trying without getting further.
const PATIENCE: Duration = Duration::from_secs(60);
const PAUSE: Duration = Duration::from_millis(500);
/// How often all that is missing is sent, to a coordinator that then still lacks some of it.
const MOST_WHOLE_UPLOADS: u32 = 5;

/// A file from some point to its end.
struct Part {
    path: PathBuf,
    digest: Digest,
    size: u64,
    offset: u64,
}

struct Upload<'a> {
    client: &'a Client,
    scan: &'a Scan,
    request: v1::PushRequest,
    /// The contents that the coordinator has asked for.
    asked: HashSet<Digest>,
    /// Compressed.
    sent: u64,
    /// The fewest bytes that were ever left to send.
    least_left: Option<u64>,
    /// When the first round ended that has not brought that down.
    stalled_since: Option<Instant>,
    has_answered: bool,
}

enum Setback {
    Call(Status),
    Reading(farm_builds::Error),
}

impl From<Status> for Setback {
    fn from(status: Status) -> Self {
        Self::Call(status)
    }
}

pub async fn push(client: &Client, request: v1::PushRequest, scan: &Scan) -> Result {
    let mut upload = Upload {
        client,
        scan,
        request,
        asked: HashSet::new(),
        sent: 0,
        least_left: None,
        stalled_since: None,
        has_answered: false,
    };
    let Build { id, role, files, bytes, .. } = tokio::select! {
        build = upload.persist() => build?,
        never = client.connection.learn_addresses(|_| ()) => match never {},
    };
    let new = scan.manifest.files().filter(|(.., digest)| upload.asked.contains(digest)).count();
    let (bytes, sent) = (ByteSize(bytes), ByteSize(upload.sent));
    let files = farm_report::wording::count(files, "file");
    tell(&format!(
        "{id} is a {role} for {}, of {bytes}; sent {new} of its {files}, in {sent}",
        id.arch
    ));
    end_with(&farm_model::text::printable(&id.digest))
}

impl Upload<'_> {
    async fn persist(&mut self) -> Result<Build> {
        let (mut last_cause, mut whole_uploads) = (String::new(), 0);
        loop {
            let status = match self.round().await {
                Ok(Some(build)) => return Ok(build),
                Ok(None) if whole_uploads == MOST_WHOLE_UPLOADS => {
                    return Err(Failure::incomplete("the coordinator does not keep what is sent"));
                }
                Ok(None) => {
                    (whole_uploads, self.stalled_since) = (whole_uploads + 1, None);
                    continue;
                }
                Err(Setback::Call(status)) => status,
                Err(Setback::Reading(error)) => return Err(changed(error)),
            };
            if status.code() == Code::DataLoss {
                self.check_unchanged(&status)?;
            }
            let may_pass =
                is_transient(&status) || matches!(status.code(), Code::Aborted | Code::DataLoss);
            if !may_pass || self.is_stuck(&status) {
                return Err(self.client.failure(status));
            }
            let cause = describe(&status);
            if cause != last_cause {
                tell(&format!("the upload broke off ({cause}); going on"));
            }
            last_cause = cause;
            tokio::time::sleep(PAUSE).await;
        }
    }

    /// A coordinator that has never answered is not waited for. One that stands by has answered.
    fn is_stuck(&mut self, status: &Status) -> bool {
        let is_refusal = status.code() == Code::Unavailable && status.source().is_none();
        self.has_answered |= self.least_left.is_some() || is_refusal;
        !self.has_answered
            || self.stalled_since.get_or_insert_with(Instant::now).elapsed() > PATIENCE
    }

    /// Tells a file that a build is still writing from one that was damaged on its way.
    fn check_unchanged(&self, status: &Status) -> Result<()> {
        let scan = self.scan;
        let named = scan
            .manifest
            .files()
            .find(|(.., digest)| status.message().contains(&digest.to_string()));
        let Some((path, size, digest)) = named else { return Ok(()) };
        match Digest::of_file(&scan.root.join(path)) {
            Ok(now) if now == (digest, size) => Ok(()),
            _ => Err(changed(scan.root.join(path).display())),
        }
    }

    /// Asks what is missing, and sends that.
    async fn round(&mut self) -> Result<Option<Build>, Setback> {
        let mut builds = self.client.connection.builds();
        let v1::PushResponse { build, missing } =
            builds.push(self.request.clone()).await?.into_inner();
        if build.is_some() {
            return Ok(Wire::from_wire(build));
        }
        let parts = self.parts(missing);
        self.asked.extend(parts.iter().map(|part| part.digest));
        let left = parts.iter().map(|part| part.size.saturating_sub(part.offset)).sum();
        if self.least_left.is_none_or(|least| left < least) {
            (self.least_left, self.stalled_since) = (Some(left), None);
        }
        let (sender, receiver) = mpsc::channel(4);
        let mut sent = 0;
        let reader = tokio::task::spawn_blocking(move || {
            let end = send(&parts, &sender, &Meter::new("sending", Some(left)), &mut sent);
            (sent, end)
        });
        let stored = builds.upload_files(ReceiverStream::new(receiver)).await;
        let (sent, end) = reader.await.map_err(|error| Status::internal(error.to_string()))?;
        self.sent += sent;
        end.map_err(Setback::Reading)?;
        Ok(stored.map(|_| None)?)
    }

    fn parts(&self, missing: Vec<v1::FilePart>) -> Vec<Part> {
        let mut offsets: HashMap<Digest, _> = missing
            .into_iter()
            .filter_map(|part| Some((part.digest.parse().ok()?, part.offset)))
            .collect();
        let part = |(path, size, digest): (&str, u64, Digest)| {
            let offset = offsets.remove(&digest)?;
            Some(Part {
                path: self.scan.root.join(path),
                digest,
                size,
                offset: if offset < size { offset } else { 0 },
            })
        };
        self.scan.manifest.files().filter_map(part).collect()
    }
}

/// Ends early, and without an error, if the call does.
fn send(
    parts: &[Part],
    call: &mpsc::Sender<v1::Piece>,
    meter: &Meter,
    sent: &mut u64,
) -> farm_builds::Result<()> {
    for part in parts {
        for piece in pieces_of(&part.path, part.digest, part.size, part.offset)? {
            let Piece { digest, offset, data, last } = piece?;
            let length = data.len() as u64;
            if call.blocking_send(v1::Piece { digest: digest.into(), offset, data, last }).is_err()
            {
                return Ok(());
            }
            *sent += length;
            meter.add((part.size - offset).min(PIECE_BYTES));
        }
    }
    Ok(())
}

fn changed(file: impl std::fmt::Display) -> Failure {
    Failure::incomplete(format!(
        "a file changed during the push ({file}); push again once its build has ended"
    ))
}
