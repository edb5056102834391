//! Background work on several subjects, where a slow one must hold up no other.

use crate::error::Error;
use std::collections::HashMap;
use std::time::Duration;
use tokio::task::JoinSet;

pub const PAUSE_AFTER_ERROR: Duration = Duration::from_secs(5);

/// At most one task for each subject, such as `sweep nightly`.
#[derive(Default)]
pub struct Tasks {
    tasks: JoinSet<()>,
    subjects: HashMap<tokio::task::Id, String>,
}

impl Tasks {
    pub fn start(
        &mut self,
        subject: String,
        task: impl Future<Output = Result<(), Error>> + Send + 'static,
    ) {
        while let Some(ended) = self.tasks.try_join_next_with_id() {
            self.subjects.remove(&ended.map_or_else(|panic| panic.id(), |(id, ())| id));
        }
        if self.subjects.values().any(|busy| *busy == subject) {
            return;
        }
        let name = subject.clone();
        let handle = self.tasks.spawn(async move {
            if let Err(error) = task.await {
                tracing::error!("{name} is held up: {}", error.message);
                tokio::time::sleep(PAUSE_AFTER_ERROR).await;
            }
        });
        self.subjects.insert(handle.id(), subject);
    }
}
