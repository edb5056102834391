//! The service for pushing, fetching, listing and removing builds.

use super::{Answer, Services, Sink, Stream};
use crate::lab::{Lab, builds::Pushed};
use farm_builds::{Error, Piece};
use farm_model::Role;
use farm_proto::Wire;
use farm_proto::v1::{self, builds_server::Builds};
use tokio::task::block_in_place;
use tonic::{Request, Response, Status, Streaming};

#[tonic::async_trait]
impl Builds for Services {
    type FetchFilesStream = Stream<v1::Piece>;

    async fn push(&self, request: Request<v1::PushRequest>) -> Answer<v1::PushResponse> {
        let v1::PushRequest { name, arch, manifest, commit } = self.admit(request, Role::Pusher)?;
        let mut response = v1::PushResponse::default();
        match self.lab.push_build(name, &arch, commit, &manifest).await? {
            Pushed::Whole(build) => response.build = build.to_wire(),
            Pushed::Lacking(files) => {
                let parts = files.into_iter();
                response.missing = parts
                    .map(|(digest, offset)| v1::FilePart { digest: digest.into(), offset })
                    .collect();
            }
        }
        Ok(Response::new(response))
    }

    async fn upload_files(
        &self,
        request: Request<Streaming<v1::Piece>>,
    ) -> Answer<v1::UploadFilesResponse> {
        let caller = self.check(&request, Role::Pusher)?;
        tokio::select! {
            status = self.cut_off(caller) => Err(status),
            stored = receive_files(&self.lab, request.into_inner()) => {
                stored.map(|()| Response::new(v1::UploadFilesResponse {}))
            }
        }
    }

    async fn fetch_files(
        &self,
        request: Request<v1::FetchFilesRequest>,
    ) -> Answer<Self::FetchFilesStream> {
        let caller = self.check(&request, Role::Agent)?;
        self.stream(caller, |lab, sink| send_files(lab, request.into_inner(), sink))
    }

    async fn list_builds(
        &self,
        request: Request<v1::ListBuildsRequest>,
    ) -> Answer<v1::ListBuildsResponse> {
        self.check(&request, Role::Viewer)?;
        Ok(Response::new(v1::ListBuildsResponse {
            builds: self.lab.build_statuses().await?.to_wire(),
        }))
    }

    async fn remove_builds(
        &self,
        request: Request<v1::RemoveBuildsRequest>,
    ) -> Answer<v1::RemoveBuildsResponse> {
        let v1::RemoveBuildsRequest { name, arch } = self.admit(request, Role::Pusher)?;
        let removed = self.lab.remove_named_builds(&name, arch.as_deref()).await?;
        Ok(Response::new(v1::RemoveBuildsResponse { removed: removed.to_wire() }))
    }
}

fn status(error: Error) -> Status {
    crate::error::Error::from(error).into()
}

async fn receive_files(lab: &Lab, mut pieces: Streaming<v1::Piece>) -> Result<(), Status> {
    let mut receiver = lab.vault().receiver(lab.settings.builds.most_bytes.0);
    while let Some(v1::Piece { digest, offset, data, last }) = pieces.message().await? {
        let piece = Piece { digest: digest.parse().map_err(status)?, offset, data, last };
        block_in_place(|| receiver.take(&piece)).map_err(status)?;
    }
    Ok(())
}

async fn send_files(
    lab: Lab,
    request: v1::FetchFilesRequest,
    sink: Sink<v1::Piece>,
) -> Result<(), Status> {
    let vault = lab.vault();
    let lost = |error| match error {
        Error::Missing(digest) | Error::Damaged(digest) => {
            // Drops a damaged copy, so that the next push sends the file again.
            let _ = block_in_place(|| vault.verify(digest));
            Status::not_found("the coordinator's copy is damaged or gone; push the build again")
        }
        error => status(error),
    };
    let parts = request.files.into_iter().map(|part| Ok((part.digest.parse()?, part.offset)));
    let parts: Vec<_> = parts.collect::<Result<_, _>>().map_err(status)?;
    if request.verify {
        // All of them, so that one push mends all.
        block_in_place(|| parts.iter().for_each(|(digest, _)| drop(vault.verify(*digest))));
    }
    for (digest, offset) in parts {
        let mut pieces = block_in_place(|| vault.pieces(digest, offset)).map_err(lost)?;
        while let Some(piece) = block_in_place(|| pieces.next()) {
            let Piece { digest, offset, data, last } = piece.map_err(lost)?;
            sink.send(v1::Piece { digest: digest.into(), offset, data, last }).await?;
        }
    }
    Ok(())
}
