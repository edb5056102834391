//! Decides what runs where, and what each result means. A pure state machine: events and the time
//! go in, writes and orders come out. No I/O and no clock.

mod activity;
mod budgets;
mod cell;
mod column;
mod deadlines;
mod dispatch;
mod gates;
mod holds;
mod import;
mod lease;
mod losses;
mod machines;
mod plan;
mod pushed_builds;
mod queue;
mod reports;
mod restore;
mod retry_policy;
mod runs;
mod shares;
#[cfg(test)]
mod simulation;
mod unreported;
mod utilization;
mod workload;
mod writes;

pub use activity::{DeviceActivity, RunningTest};
pub use farm_model::ColumnId;
pub use gates::{JudgedColumn, Judgement};
pub use import::Import;
pub use lease::{LeaseRecord, LeaseState};
pub use plan::{Carried, Plan, PlannedColumn, PlannedTest, Verdicts, by_test};
pub use pushed_builds::Awaited;
pub use restore::{Saved, SavedRun};
pub use unreported::UnreportedAttempt;
pub use writes::{
    AttemptRecord, Coverage, LearnedNeeds, Part, ResultRow, SKIPPED_BY_FILE, Timing, Write,
};

use column::OpenColumn;
use farm_model::{
    Alert, DeviceHold, HoldKind, Inventory, LeaseId, Order, PowerCycle, Record, RunId, RunSpec,
    Timestamp,
};
use machines::{Hardware, HardwareId, KnownAgent};
use pushed_builds::PushedBuilds;
use runs::OpenRun;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

#[allow(clippy::large_enum_variant, reason = "an event is handled at once, and never kept")]
pub enum Event {
    /// A run with pushed builds or variants is being planned, under this key.
    DraftBegun(String, Arc<RunSpec>),
    DraftEnded(String),
    /// The agent's inventory answers the `Prepare` order of this number.
    PrepareNoted(String, u64),
    Submitted(RunId, Plan),
    Imported(RunId, Import),
    Cancelled(RunId),
    Judged(RunId, Judgement),
    Connected {
        inventory: Inventory,
        held: Vec<LeaseId>,
        /// The agent has another spool than before, so no earlier lease of this name is its own.
        new_spool: bool,
    },
    InventoryChanged(Inventory),
    Disconnected(String),
    Reported(String, Record),
    /// It takes the place of one of the same kind and name.
    Held(DeviceHold),
    HoldEnded(HoldKind, String),
    /// Of an agent that is not connected, and takes part in no open run.
    Retired(String),
    /// By agent name: a new one, or its end.
    PowerCycled(String, PowerCycle),
    /// Time has passed.
    Tick,
}

/// The writes must be committed before any order or alert leaves.
#[derive(Default)]
pub struct Decisions {
    pub writes: Vec<Write>,
    /// By agent name.
    pub orders: Vec<(String, Order)>,
    pub alerts: Vec<(RunId, Alert)>,
}

#[derive(Default)]
pub struct Scheduler {
    now: Timestamp,
    last_tick: Timestamp,
    /// How long leases outlive their agent's stream.
    lease_time: Duration,
    last_lease: LeaseId,
    agents: BTreeMap<String, KnownAgent>,
    hardware: BTreeMap<HardwareId, Hardware>,
    holds: Vec<DeviceHold>,
    /// By agent name: the latest, oldest first.
    power_cycles: BTreeMap<String, Vec<PowerCycle>>,
    runs: BTreeMap<RunId, OpenRun>,
    columns: BTreeMap<ColumnId, OpenColumn>,
    /// Every lease of every open run: results can come long after a lease has ended.
    leases: BTreeMap<LeaseId, LeaseRecord>,
    /// Hardware that may have room for work.
    to_fill: BTreeSet<HardwareId>,
    builds: PushedBuilds,
    utilization: utilization::Utilization,
    decisions: Decisions,
}

impl Scheduler {
    pub fn handle(&mut self, now: Timestamp, event: Event) {
        self.now = now;
        match event {
            Event::DraftBegun(key, spec) => self.begin_draft(key, spec),
            Event::DraftEnded(key) => self.end_draft(&key),
            Event::PrepareNoted(agent, number) => self.builds.note(&agent, number),
            Event::Submitted(id, plan) => self.open_run(id, plan),
            Event::Imported(id, import) => self.store_import(id, import),
            Event::Cancelled(id) => self.cancel(id),
            Event::Judged(id, judgement) => self.take_judgement(id, judgement),
            Event::Connected { inventory, held, new_spool } => {
                let name = inventory.agent.clone();
                self.builds.tell_again(&name);
                self.end_stalls(&name, |_, _| true);
                self.connect(inventory);
                self.reconcile(&name, &held, new_spool);
            }
            Event::InventoryChanged(inventory) => self.connect(inventory),
            Event::Disconnected(agent) => self.disconnect(&agent),
            Event::Reported(agent, record) => self.report(&agent, record),
            Event::Held(hold) => self.hold(hold),
            Event::HoldEnded(kind, name) => self.end_hold(kind, name),
            Event::Retired(agent) => self.retire(agent),
            Event::PowerCycled(agent, cycle) => {
                self.decisions.writes.push(Write::PowerCycle(agent.clone(), cycle.clone()));
                self.remember_power_cycle(agent, cycle);
            }
            Event::Tick => {
                let passed = self.take_tick();
                self.note_utilization(passed);
                self.expire_agents();
                self.end_due_reservations();
                self.end_overdue_leases(passed);
                self.forget_borrowed_agents();
                self.spend_budgets();
                self.tick_runs();
            }
        }
    }

    /// Acts on the events so far. Deciding once for many events keeps the cost of each low.
    pub fn decide(&mut self) -> Decisions {
        self.stop_runs_at_their_failure_limit();
        self.dispatch();
        self.close_settled_runs();
        self.order_builds();
        std::mem::take(&mut self.decisions)
    }

    pub fn last_lease(&self) -> LeaseId {
        self.last_lease
    }
}
