//! Which tests share a process.

use crate::scheduler::cell::CellState;
use crate::scheduler::column::OpenColumn;
use crate::scheduler::lease::LeasedCell;
use crate::scheduler::queue::{Rank, Subqueue};
use crate::scheduler::workload::Demand;
use farm_model::Purpose;
use std::time::Duration;

/// Long enough that starting a process costs little on a GPU, where drivers start one at a time.
const BATCH_TIME: Duration = Duration::from_secs(12);
/// Below this, splitting costs more in processes than it gains in balance.
const LEAST_BATCH_TIME: Duration = Duration::from_millis(50);
const BATCH_TESTS: usize = 32;
/// Batches shrink so that each slot gets at least this many more.
const BATCHES_LEFT: u32 = 2;
/// They shrink no further than to this part of the run, or to this time. Only the last are shorter,
/// being cut to end together.
const SHRUNK_PART: u32 = 5;
const SHRUNK_TIME: Duration = Duration::from_secs(1);

impl OpenColumn {
    /// The test, and as many others as should share its process for at most this long. `room`
    /// gives the time from their
    /// start to the column's end, which is costly to find.
    pub(super) fn take_batch(
        &self,
        Rank { cell, demand, .. }: Rank,
        purpose: Purpose,
        most: Duration,
        room: impl FnOnce() -> Duration,
    ) -> Vec<LeasedCell> {
        let mut tests = vec![LeasedCell::new(cell, purpose)];
        let CellState::Queued(_, subqueue @ Subqueue::Batch(_), _) =
            &self.cells[cell as usize].state
        else {
            return tests;
        };
        let costs = &self.costs;
        // Each failure in a shared process is run again, which must not happen to most tests.
        if costs.is_broken() && costs.unexpected_turns * 4 > costs.turns {
            return tests;
        }
        let wanted = self.batch_time(demand, room).clamp(LEAST_BATCH_TIME, BATCH_TIME);
        let mut time = costs.calibrate(self.test(cell).estimate);
        for rank in
            self.queue.subqueue(subqueue).filter(|rank| rank.cell != cell).take(BATCH_TESTS - 1)
        {
            let more = costs.calibrate(self.test(rank.cell).estimate);
            if time + more / 2 > wanted || time + more >= most {
                break;
            }
            time += more;
            tests.push(LeasedCell::new(rank.cell, purpose));
        }
        tests
    }

    fn batch_time(&self, demand: Demand, room: impl FnOnce() -> Duration) -> Duration {
        let share = self.costs.calibrate(self.width.busy(self.queue.work(), demand)) / BATCHES_LEFT;
        let least = (self.length() / SHRUNK_PART).clamp(SHRUNK_TIME, BATCH_TIME);
        if share >= least {
            return share;
        }
        // A rest of under half a batch is not worth a process of its own.
        Some(room()).filter(|room| *room < least * 3 / 2).unwrap_or(least)
    }

    /// How long the column's tests take from first to last.
    pub(super) fn length(&self) -> Duration {
        self.width.time(self.costs.turn_work + self.work_left())
    }
}
