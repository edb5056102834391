//! Takes leases in, runs each on a thread once it has a slot, and gives them back.

use crate::board::{Job, Wish};
use crate::shared::Core;
use crate::{execution, host, lock};
use farm_model::{Lease, Record, Release};
use std::sync::Arc;

/// With less free memory than this, a lease starts only on idle hardware.
const LEAST_FREE_MEMORY: u64 = 256 << 20;

impl Core {
    /// Queues a lease, or returns it if it is not for what this agent has now.
    pub fn accept(self: &Arc<Self>, lease: Lease) {
        let local = self.device(&lease.device).filter(|local| {
            local.device.driver_fingerprint == lease.driver_fingerprint
                && !lock(&self.quarantined).contains_key(&lease.device)
                && !self.is_stopping()
        });
        let Some((local, suite)) = local.zip(self.suite(&lease.suite, &lease.suite_build)) else {
            self.spool.append([Record::Released(lease.id, Release::Returned)]);
            return;
        };
        let mut board = lock(&self.board);
        if board.leases().all(|held| held != lease.id) {
            board.add(Job { lease, local, suite });
        }
        drop(board);
        self.start_ready();
    }

    fn start_ready(self: &Arc<Self>) {
        while let Some((job, slot)) = self.next_job() {
            let core = self.clone();
            std::thread::spawn(move || core.work(job, slot));
        }
    }

    fn next_job(&self) -> Option<(Arc<Job>, u32)> {
        lock(&self.board).start_next(|| host::available_memory() < LEAST_FREE_MEMORY)
    }

    fn work(self: Arc<Self>, job: Arc<Job>, slot: u32) {
        let mut next = Some((job, slot));
        while let Some((job, slot)) = next {
            // A bug here must cost one lease, not leave its run open for ever.
            let execution = std::panic::AssertUnwindSafe(|| execution::run(&self, &job, slot));
            let last_records = std::panic::catch_unwind(execution)
                .unwrap_or_else(|_| vec![Record::Released(job.lease.id, Release::AgentDied)]);
            // Under one lock, so that the lease is at all times on the board or in the spool.
            let mut board = lock(&self.board);
            board.running.remove(&job.lease.id);
            self.spool.append(last_records);
            drop(board);
            next = self.next_job();
            self.start_ready();
        }
    }

    /// Gives back the waiting leases that `picks`, and tells the running ones what to do.
    pub fn withdraw(self: &Arc<Self>, wish: Wish, picks: impl Fn(&Lease) -> bool) {
        let mut board = lock(&self.board);
        let waiting = board.withdraw(wish, picks).into_iter();
        self.spool.append(waiting.map(|lease| Record::Released(lease, Release::Returned)));
        drop(board);
        self.start_ready();
    }

    pub async fn until_idle(&self) {
        let mut changes = self.spool.changes.subscribe();
        while !lock(&self.board).running.is_empty() {
            let _ = changes.changed().await;
        }
    }
}
