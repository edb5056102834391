//! Open runs: their start, their progress and their end.

use super::column::OpenColumn;
use super::dispatch::Forecast;
use super::machines::Presence;
use super::{ColumnId, Event, LeaseState, Plan, PlannedColumn, Scheduler, Write};
use farm_model::{
    AgentStatus, Column, Outcome, Progress, Run, RunId, RunSpec, RunState, Selector, Tally, text,
};
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

#[derive(Default)]
pub struct OpenRun {
    /// Without columns, which the scheduler keeps apart.
    pub head: Run,
    pub spec: Arc<RunSpec>,
    pub selectors: Vec<Selector>,
    /// The work leased so far. Among runs of one priority, the one with least goes next.
    pub served: Duration,
    /// Its columns' tallies when it was last stored.
    stored_tallies: Vec<Tally>,
    /// Of its time budget, up to the time beside it.
    pub spent: Duration,
    pub counted_at: farm_model::Timestamp,
    /// What is left of that budget may only just do for its retries.
    pub is_short_of_time: bool,
}

impl OpenRun {
    /// Whether it must know what its failures come to before it can tell if it should go on.
    pub fn retries_first(&self) -> bool {
        self.spec.max_fails.is_some() || self.is_short_of_time
    }
}

pub fn columns_of(run: RunId) -> RangeInclusive<ColumnId> {
    ColumnId { run, number: 0 }..=ColumnId { run, number: u32::MAX }
}

impl Scheduler {
    pub(super) fn open_run(&mut self, id: RunId, plan: Plan) {
        let spec = Arc::new(plan.spec);
        self.supersede(id, &spec);
        let (columns, plans): (Vec<_>, Vec<_>) =
            plan.columns.into_iter().map(|(column, plan)| (column, Arc::new(plan))).unzip();
        let run = Run {
            id,
            submitted_at: self.now,
            suites: spec.suites.clone(),
            conformance: spec.listing.conformance,
            columns,
            notes: plan.notes,
            labels: spec.labels.clone(),
            gate: plan.gate,
            base_for: spec.base_for,
            ..Run::default()
        };
        self.decisions.writes.push(Write::Run(run.clone()));
        self.decisions.writes.push(Write::Plan(id, spec.clone(), plans.clone()));
        let base_for = spec.base_for;
        self.admit(run, spec, plans);
        self.assign_all_devices();
        let mut carried = plan.carried.into_iter();
        for (_, column) in self.columns.range_mut(columns_of(id)) {
            if let Some(carried) = carried.next() {
                self.decisions.writes.push(Write::Carry(carried.from, column.id, carried.again));
                column.restore_verdicts(carried.verdicts);
            }
            (0..column.cells.len() as u32)
                .for_each(|cell| column.advance(cell, &mut self.decisions));
        }
        self.begin_waits(id);
        self.make_way_for(id);
        base_for.into_iter().for_each(|gated| self.link_base(id, gated));
    }

    fn supersede(&mut self, by: RunId, spec: &RunSpec) {
        let Some(key) = &spec.supersede else { return };
        let older =
            self.runs.iter_mut().filter(|(_, run)| run.spec.supersede.as_ref() == Some(key));
        let older = older.map(|(id, run)| {
            run.head.notes.push(format!("run {by} has superseded this one"));
            *id
        });
        older.collect::<Vec<_>>().into_iter().for_each(|id| self.cancel(id));
    }

    pub(super) fn admit(
        &mut self,
        mut head: Run,
        spec: Arc<RunSpec>,
        plans: Vec<Arc<PlannedColumn>>,
    ) {
        let columns = std::mem::take(&mut head.columns).into_iter().zip(plans);
        for (number, (summary, plan)) in (0..).zip(columns) {
            let id = ColumnId { run: head.id, number };
            let mut column = OpenColumn::new(id, summary, spec.clone(), plan);
            column.deserted_since = Some(self.now);
            self.columns.insert(id, column);
            self.utilization.waiting.insert(id);
        }
        // Planning has parsed the same selectors.
        let selectors = spec.devices.iter().filter_map(|text| text.parse().ok()).collect();
        let served = self.runs.values().map(|run| run.served).min().unwrap_or_default();
        let run =
            OpenRun { head, spec, selectors, served, counted_at: self.now, ..Default::default() };
        self.runs.insert(run.head.id, run);
    }

    pub(super) fn assign_all_devices(&mut self) {
        let names: Vec<_> = self.agents.keys().cloned().collect();
        names.iter().for_each(|name| self.assign_devices(name));
    }

    pub(super) fn cancel(&mut self, id: RunId) {
        if self.runs.contains_key(&id) {
            self.end_run(id, RunState::Cancelled, "the run was cancelled");
        }
    }

    pub(super) fn stop_runs_at_their_failure_limit(&mut self) {
        let reached = |(id, run): (&RunId, &OpenRun)| {
            let limit = run.spec.max_fails?;
            let columns = self.columns.range(columns_of(*id));
            let failures: u64 =
                columns.map(|(_, c)| c.summary.tally.failures() - c.unconfirmed_exits()).sum();
            (failures >= limit.into()).then_some((*id, limit))
        };
        for (id, limit) in self.runs.iter().filter_map(reached).collect::<Vec<_>>() {
            let why = format!("the run stopped at --max-fails {limit}");
            self.end_run(id, RunState::Finished, &why);
        }
    }

    pub(super) fn close_settled_runs(&mut self) {
        let settled =
            |id: &RunId| self.columns.range(columns_of(*id)).all(|(_, c)| c.unsettled == 0);
        let unjudged = self.runs.keys().copied().filter(|id| !self.needs_judgement(*id));
        for id in unjudged.filter(settled).collect::<Vec<_>>() {
            self.end_run(id, RunState::Finished, "");
        }
    }

    pub(super) fn end_run(&mut self, id: RunId, state: RunState, why: &str) {
        self.open_base_of(id).into_iter().for_each(|base| self.cancel(base));
        let mut leases = Vec::new();
        for (_, column) in self.columns.range_mut(columns_of(id)) {
            column.close(why, &mut self.decisions);
            leases.extend(&column.leases);
        }
        for lease in leases {
            self.revoke(lease);
            self.end_lease(lease, LeaseState::Closed);
        }
        let submitted_at = self.runs.get(&id).map_or(self.now, |run| run.head.submitted_at);
        let columns = self.columns.range_mut(columns_of(id)).map(|(_, column)| column);
        if let Some(last) = columns.filter(|_| why.is_empty()).max_by_key(|c| c.costs.last_end) {
            last.summary.bottleneck = last.bottleneck(self.now.since(submitted_at));
        }
        if let Some(run) = self.run(id) {
            let run = Run { state, finished_at: Some(self.now), ..run };
            self.decisions.writes.push(Write::Run(run));
        }
        self.close_utilization(id);
        self.runs.remove(&id);
        self.columns.retain(|column, _| column.run != id);
        self.leases.retain(|_, lease| lease.column.run != id);
        for hardware in self.hardware.values_mut() {
            hardware.serves.retain(|(column, _)| column.run != id);
        }
    }

    /// Ends what has waited long enough, and stores the tallies for those who read the database.
    pub(super) fn tick_runs(&mut self) {
        for column in self.columns.values_mut().filter(|column| column.unsettled > 0) {
            let wait = column.spec.device_wait;
            // A device that is draining still ends the test that it has begun.
            let at_work = column.leases.iter().map(|id| &self.leases[id]).any(|lease| {
                let agent = self.agents.get(lease.device.agent());
                lease.started_at.is_some() && agent.is_some_and(|a| a.presence == Presence::Online)
            });
            if !at_work && column.deserted_since.is_some_and(|since| self.now.since(since) >= wait)
            {
                let (name, wait) = (&column.summary.name, text::duration(wait));
                let why = format!("{name} had no device in service for {wait}; see farm devices");
                column.close(&why, &mut self.decisions);
            }
            let overdue = column.parked.iter().filter(|(_, since)| self.now.since(**since) >= wait);
            for cell in overdue.map(|(cell, _)| *cell).collect::<Vec<_>>() {
                let why =
                    "two machines were lost or stuck while they held this test, and one still is";
                column.settle_as(cell, Outcome::NotRun, why.into(), &mut self.decisions);
            }
            // Lets idle devices look again for overdue work to take over.
            column.has_new_work = true;
        }
        for id in self.runs.keys().copied().collect::<Vec<_>>() {
            let columns = self.columns.range(columns_of(id));
            let tallies: Vec<_> = columns.map(|(_, column)| column.tally_so_far()).collect();
            let stored = self.runs.get_mut(&id).map(|run| &mut run.stored_tallies);
            if stored.is_some_and(|stored| std::mem::replace(stored, tallies.clone()) != tallies) {
                self.decisions.writes.extend(self.run(id).map(Write::Run));
            }
        }
    }

    pub fn open_runs(&self) -> impl ExactSizeIterator<Item = RunId> {
        self.runs.keys().copied()
    }

    /// An open run as it stands.
    pub fn run(&self, id: RunId) -> Option<Run> {
        let mut run = self.runs.get(&id)?.head.clone();
        for (_, column) in self.columns.range(columns_of(id)) {
            run.columns.push(Column { tally: column.tally_so_far(), ..column.summary.clone() });
            let new = column.notes.iter().filter(|note| !run.notes.contains(note));
            run.notes.extend(new.cloned().collect::<Vec<_>>());
        }
        Some(run)
    }

    /// How long each of a plan's columns would take if these agents had nothing else to do.
    pub fn estimate(agents: Vec<AgentStatus>, plan: Plan) -> Vec<Duration> {
        let (mut scheduler, id) = (Self::default(), RunId(1));
        let online = agents.into_iter().filter(|agent| agent.online);
        online.for_each(|agent| scheduler.connect(agent.inventory));
        scheduler.handle(scheduler.now, Event::Submitted(id, plan));
        scheduler.progress(id).into_iter().map(|column| column.time_left).collect()
    }

    pub fn progress(&self, id: RunId) -> Vec<Progress> {
        let mut forecast = Forecast::default();
        let mut progress = |column: &OpenColumn| {
            let waited = column.deserted_since.filter(|_| column.unsettled > 0);
            let failing = column.failing.len() as u64;
            let too_late = column.plan.tests.len() as u64 - column.summary.tests;
            Progress {
                column: column.summary.name.clone(),
                tests: column.summary.tests,
                done: column.settled_tests() as u64 + failing - too_late,
                failed: column.tally_so_far().failures(),
                time_left: self.time_to_end(column.id, &mut forecast),
                waiting: waited.map(|since| (since + column.spec.device_wait).since(self.now)),
            }
        };
        let own = self.columns.range(columns_of(id)).map(|(_, column)| progress(column));
        let mut columns: Vec<_> = own.collect();
        let of_base = self.open_base_of(id).into_iter().flat_map(|base| self.progress(base));
        columns.extend(of_base.map(|base| Progress {
            column: format!("base: {}", base.column),
            failed: 0,
            ..base
        }));
        columns
    }
}
