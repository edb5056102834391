//! Shares the board between threads, and spools what becomes of each lease.

use crate::board::{Board, Directive, Job};
use crate::machine::Machine;
use crate::{host, lock};
use farm_model::{Lease, LeaseId, Record, Release};
use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Instant;

/// Is given each job as it gets its slot, and must not block.
type Start = Box<dyn Fn(Arc<Job>, u32) + Send + Sync>;

/// A lease leaves the board under the same lock as its last record enters the spool, so it is at
/// all times in one of the two.
pub struct Leases {
    board: Mutex<Board>,
    machine: Arc<Machine>,
    start: Start,
}

impl Leases {
    pub fn new(machine: Arc<Machine>, start: Start) -> Self {
        Self { board: Mutex::new(Board::new(host::core_numbers())), machine, start }
    }

    pub fn board(&self) -> MutexGuard<'_, Board> {
        lock(&self.board)
    }

    pub fn add(&self, job: Job) {
        self.board().add(job);
        self.start_ready();
    }

    /// Frees a lease's slot. Returns the next job, for the thread that is now free.
    pub fn finish(&self, id: LeaseId, last_records: Vec<Record>) -> Option<(Arc<Job>, u32)> {
        let mut board = self.board();
        board.finish(id);
        self.machine.spool.append(last_records);
        drop(board);
        self.next_job().inspect(|_| self.start_ready())
    }

    /// Gives back the waiting leases that `picks`, and tells the running ones what to do.
    pub fn withdraw(&self, directive: Directive, picks: impl Fn(&Lease) -> bool) {
        let mut board = self.board();
        let waiting = board.withdraw(directive, picks).into_iter();
        self.machine.spool.append(waiting.map(|lease| Record::Released(lease, Release::Returned)));
        drop(board);
        self.start_ready();
    }

    /// Withdraws every lease, and waits for the running ones to end.
    pub async fn withdraw_all(&self, directive: Directive) {
        let mut changes = self.machine.spool.changes.subscribe();
        self.withdraw(directive, |_| true);
        while self.board().has_running(|_| true) {
            let _ = changes.changed().await;
        }
    }

    /// Those that wait, run, or have records that are not acknowledged.
    pub fn held(&self) -> BTreeSet<LeaseId> {
        self.board().leases().chain(self.machine.spool.leases()).collect()
    }

    fn next_job(&self) -> Option<(Arc<Job>, u32)> {
        self.board().start_next(Instant::now(), host::available_memory)
    }

    fn start_ready(&self) {
        while let Some((job, slot)) = self.next_job() {
            (self.start)(job, slot);
        }
    }
}
