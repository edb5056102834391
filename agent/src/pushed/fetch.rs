//! Downloads the builds that are wanted, one at a time, and verifies them.

use super::cache::BuildCache;
use super::{BuildFault, PushedBuilds, WorkingCopy, load};
use crate::machine::Machine;
use crate::offer::Offer;
use backon::{BackoffBuilder, ExponentialBuilder};
use farm_builds::{Digest, Error, Piece, Vault};
use farm_model::BuildId;
use farm_proto::{Connection, FarmUrl, describe, v1};
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::watch;
use tokio::task::block_in_place;
use tonic::{Code, Status};

/// For tries in a row that bring no whole file, before that is reported as a fault.
const RETRIES: ExponentialBuilder =
    ExponentialBuilder::new().with_min_delay(Duration::from_millis(500)).with_max_times(4);

enum FetchError {
    /// Damage, or a broken link: worth another try at once.
    Transient(String),
    /// Someone must first make room, or push the build again.
    Persistent(String),
}

impl From<Error> for FetchError {
    fn from(error: Error) -> Self {
        match error {
            Error::Refused(_) | Error::Io(..) => Self::Persistent(error.to_string()),
            _ => Self::Transient(error.to_string()),
        }
    }
}

impl From<Status> for FetchError {
    fn from(status: Status) -> Self {
        match status.code() {
            Code::NotFound => Self::Persistent(describe(&status)),
            _ => Self::Transient(format!("the download broke off: {}", describe(&status))),
        }
    }
}

/// Runs beside the link, on connections of its own, so that no result waits behind a download.
pub async fn fetch_wanted(
    machine: Arc<Machine>,
    offer: Arc<Offer>,
    coordinator: watch::Receiver<FarmUrl>,
) {
    let mut cache =
        BuildCache::new(machine.folder.path().join("builds"), machine.config.build_cache());
    let (builds, coordinator) = (&offer.pushed, &coordinator);
    loop {
        let (id, _busy) = (&builds.next_pending().await, offer.keep_busy());
        let mut fetch = Fetch { builds, id, coordinator, in_doubt: false, files: 0 };
        let Some(copy) = fetch.persist(&mut cache).await.transpose() else { continue };
        block_in_place(|| {
            builds.settle(id, copy.and_then(|copy| load::load(&machine, &offer, id, copy)));
            offer.refresh_variants();
        });
    }
}

struct Fetch<'a> {
    builds: &'a PushedBuilds,
    id: &'a BuildId,
    coordinator: &'a watch::Receiver<FarmUrl>,
    /// Something was damaged, so both ends are to check what they hold.
    in_doubt: bool,
    /// How many have arrived whole.
    files: u64,
}

impl Fetch<'_> {
    /// None if the build is no longer wanted.
    async fn persist(
        &mut self,
        cache: &mut BuildCache,
    ) -> Result<Option<Arc<WorkingCopy>>, BuildFault> {
        let mut pauses = RETRIES.build();
        loop {
            let before = self.files;
            let cause = match self.obtain(cache).await {
                Ok(copy) => return Ok(Some(copy)),
                Err(_) if !self.builds.is_pending(self.id) => return Ok(None),
                Err(FetchError::Persistent(cause)) => return Err(BuildFault::passing(cause)),
                Err(FetchError::Transient(cause)) => cause,
            };
            if self.files > before {
                pauses = RETRIES.build();
            }
            let Some(pause) = pauses.next() else {
                return Err(BuildFault::passing(format!("it cannot be fetched: {cause}")));
            };
            tracing::warn!("fetching {} again: {cause}", self.id);
            tokio::time::sleep(pause).await;
        }
    }

    async fn obtain(&mut self, cache: &mut BuildCache) -> Result<Arc<WorkingCopy>, FetchError> {
        let (build, vault) = (self.id.digest.parse()?, cache.vault.clone());
        if let Some(copy) = cache.in_use(build) {
            return Ok(copy);
        }
        self.download(&vault, vec![build], farm_proto::MAX_MESSAGE_BYTES as u64).await?;
        let manifest = self.checking(|| vault.manifest(build))?;
        let files: Vec<_> = manifest.contents().into_keys().collect();
        if self.in_doubt {
            // Each that fails is dropped, and so fetched again.
            block_in_place(|| files.iter().for_each(|file| drop(vault.verify(*file))));
        }
        let wanted = self.builds.wanted();
        let wanted: Vec<_> = wanted.iter().filter_map(|id| id.digest.parse().ok()).collect();
        block_in_place(|| cache.admit(build, &manifest, &wanted))?;
        self.download(&vault, files, manifest.bytes()).await?;
        Ok(self.checking(|| cache.unpack(build, manifest))?)
    }

    /// Does blocking work that may come upon damage.
    fn checking<T>(&mut self, work: impl FnOnce() -> Result<T, Error>) -> Result<T, Error> {
        block_in_place(work)
            .inspect_err(|error| self.in_doubt |= matches!(error, Error::Damaged(_)))
    }

    /// Asks only for what the vault lacks of these files.
    async fn download(
        &mut self,
        vault: &Vault,
        files: Vec<Digest>,
        most_bytes: u64,
    ) -> Result<(), FetchError> {
        let part =
            |digest| Some(v1::FilePart { offset: vault.lacks(digest)?, digest: digest.into() });
        let files: Vec<_> = block_in_place(|| files.into_iter().filter_map(part).collect());
        if files.is_empty() {
            return Ok(());
        }
        let connection =
            Connection::new(&self.coordinator.borrow()).map_err(FetchError::Persistent)?;
        let request = v1::FetchFilesRequest { files, verify: self.in_doubt };
        let mut pieces = connection.builds().fetch_files(request).await?.into_inner();
        let mut receiver = vault.receiver(most_bytes);
        while let Some(v1::Piece { digest, offset, data, last }) = pieces.message().await? {
            let garbled = |_| FetchError::Transient("the download is garbled".into());
            let piece = Piece { digest: digest.parse().map_err(garbled)?, offset, data, last };
            self.checking(|| receiver.take(&piece))?;
            self.files += u64::from(last);
            if !self.builds.is_pending(self.id) {
                return Err(FetchError::Persistent("it is no longer wanted".into()));
            }
        }
        Ok(())
    }
}
