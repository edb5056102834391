//! Starts and stops a coordinator on a state folder.

mod daemon;
mod failover;
mod local;
mod lost_database;
mod port;
mod storage;
mod term;
mod urls;

pub use daemon::{Daemon, DaemonConfig};
pub use local::LocalCoordinator;
pub use lost_database::{has_content, holds_logs_or_uploads};
pub use storage::{FILES_ID, Storage, files_id};
pub use urls::running_coordinator;

use crate::store::StoreError;
use farm_state::FolderError;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// Outlasts a restart of either side and a short cut of the link.
pub const DEFAULT_LEASE_TIME: Duration = Duration::from_secs(15);
pub const FOLDER: &str = "coordinator";
pub const DATABASE: &str = "farm.db";
/// Written when the database or the files are not in the state folder, and says where they are.
pub const ELSEWHERE: &str = "elsewhere";
/// How long open streams get to end by themselves.
const STOP_PATIENCE: Duration = Duration::from_secs(1);

#[derive(Debug, thiserror::Error)]
pub enum ServerError {
    #[error(transparent)]
    Folder(#[from] FolderError),
    #[error("cannot use the database: {0}")]
    Store(#[from] StoreError),
    #[error("cannot listen on {0}: {1}; choose another address with --listen")]
    Listen(String, std::io::Error),
    #[error("cannot set up TLS: {0}")]
    Tls(String),
    #[error("{0} holds no runs yet; start with farm run, or name a coordinator with --url")]
    Empty(PathBuf),
    #[error(
        "{folder} is not the folder that holds this database's logs and uploads; name that one \
         with --files. If it is lost, write {id} into {folder}/id to go on without it"
    )]
    OtherFiles { folder: String, id: String },
    #[error(
        "{fault}, but {files} holds a lab's logs or uploads; bring the database back, with \
         farm restore or --database, or move the folders logs and uploads away to start a new lab"
    )]
    LostDatabase { fault: String, files: PathBuf },
    #[error(
        "the coordinator's {0} has panicked, which is a bug in farm ({1}); results are safe, and \
         open runs go on at the next start"
    )]
    Panic(&'static str, tokio::task::JoinError),
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

pub fn has_database(state: &Path) -> bool {
    lost_database::has_content(&state.join(FOLDER).join(DATABASE))
}
