//! Downloads the builds that are wanted, one at a time, and verifies them.

use super::cache::Cache;
use super::{Fault, WorkingCopy, load};
use crate::shared::Core;
use farm_builds::{Digest, Error, Piece, Vault};
use farm_model::BuildId;
use farm_proto::{Connection, FarmUrl, describe, v1};
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::watch;
use tokio::task::block_in_place;
use tonic::{Code, Status};

/// Tries in a row that bring no whole file, before that is reported as a fault.
const TRIES: u32 = 5;
const PAUSE: Duration = Duration::from_millis(250);

enum Setback {
    /// Damage, or a broken link: worth another try at once.
    Brief(String),
    /// Someone must first make room, or push the build again.
    Standing(String),
}

impl From<Error> for Setback {
    fn from(error: Error) -> Self {
        match error {
            Error::Refused(_) | Error::Io(..) => Self::Standing(error.to_string()),
            _ => Self::Brief(error.to_string()),
        }
    }
}

impl From<Status> for Setback {
    fn from(status: Status) -> Self {
        match status.code() {
            Code::NotFound => Self::Standing(describe(&status)),
            _ => Self::Brief(format!("the download broke off: {}", describe(&status))),
        }
    }
}

/// Runs beside the link, on connections of its own, so that no result waits behind a download.
pub async fn supply(core: Arc<Core>, coordinator: watch::Receiver<FarmUrl>) {
    let mut cache = Cache::new(core.folder.path().join("builds"), core.config.build_cache());
    loop {
        let id = core.stock.next_pending().await;
        let _errand = core.errands.begin();
        let mut fetch =
            Fetch { core: &core, id: &id, coordinator: &coordinator, in_doubt: false, files: 0 };
        let copy = fetch.persist(&mut cache).await;
        block_in_place(|| match copy {
            Ok(None) => {}
            Ok(Some(copy)) => core.settle(&id, load::load(&core, &id, copy)),
            Err(fault) => core.settle(&id, Err(fault)),
        });
    }
}

struct Fetch<'a> {
    core: &'a Core,
    id: &'a BuildId,
    coordinator: &'a watch::Receiver<FarmUrl>,
    /// Something was damaged, so both ends are to check what they hold.
    in_doubt: bool,
    /// How many have arrived whole.
    files: u64,
}

impl Fetch<'_> {
    /// None if the build is no longer wanted.
    async fn persist(&mut self, cache: &mut Cache) -> Result<Option<Arc<WorkingCopy>>, Fault> {
        let mut fruitless = 0;
        loop {
            let before = self.files;
            let cause = match self.obtain(cache).await {
                Ok(copy) => return Ok(Some(copy)),
                Err(_) if !self.core.stock.is_pending(self.id) => return Ok(None),
                Err(Setback::Standing(cause)) => return Err(Fault::passing(cause)),
                Err(Setback::Brief(cause)) => cause,
            };
            fruitless = if self.files > before { 1 } else { fruitless + 1 };
            if fruitless == TRIES {
                return Err(Fault::passing(format!("it cannot be fetched: {cause}")));
            }
            tracing::warn!("fetching {} again: {cause}", self.id);
            tokio::time::sleep(PAUSE * fruitless * fruitless).await;
        }
    }

    async fn obtain(&mut self, cache: &mut Cache) -> Result<Arc<WorkingCopy>, Setback> {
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
        let wanted = self.core.stock.wanted();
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
    ) -> Result<(), Setback> {
        let part =
            |digest| Some(v1::FilePart { offset: vault.lacks(digest)?, digest: digest.into() });
        let files: Vec<_> = block_in_place(|| files.into_iter().filter_map(part).collect());
        if files.is_empty() {
            return Ok(());
        }
        let connection = Connection::new(&self.coordinator.borrow()).map_err(Setback::Standing)?;
        let request = v1::FetchFilesRequest { files, verify: self.in_doubt };
        let mut pieces = connection.builds().fetch_files(request).await?.into_inner();
        let mut receiver = vault.receiver(most_bytes);
        while let Some(v1::Piece { digest, offset, data, last }) = pieces.message().await? {
            let garbled = |_| Setback::Brief("the download is garbled".into());
            let piece = Piece { digest: digest.parse().map_err(garbled)?, offset, data, last };
            self.checking(|| receiver.take(&piece))?;
            self.files += u64::from(last);
            if !self.core.stock.is_pending(self.id) {
                return Err(Setback::Standing("it is no longer wanted".into()));
            }
        }
        Ok(())
    }
}
