//! Issues a lease: its time limits, what may run beside it, and whether a retry can be afforded.

use super::cores::Grant;
use super::forecast::Forecast;
use crate::scheduler::cell::{CellState, Evidence};
use crate::scheduler::column::OpenColumn;
use crate::scheduler::lease::LeasedCell;
use crate::scheduler::machines::Member;
use crate::scheduler::{ColumnId, LeaseRecord, Scheduler, Write};
use farm_model::{Cut, DeviceId, Isolation, Lease, LeaseId, LeasedTest, Order, Outcome, Purpose};
use std::time::Duration;

/// What a column may always spend on retries, unless its driver is broken.
const RETRY_TIME: Duration = Duration::from_secs(20);
/// Company is no evidence, so one that hangs is not worth waiting for.
const COMPANY_LIMIT: Duration = Duration::from_secs(30);

impl OpenColumn {
    /// Retries may take half as long as the column's tests did, and be a quarter as many.
    pub(super) fn may_retry(&self, cell: u32) -> bool {
        let (evidence, costs) = (self.evidence(cell), &self.costs);
        let is_first = evidence.retries().next().is_none();
        let confirms = evidence.is_unconfirmed() || evidence.counting().next().is_none();
        // A retry has the hardware to itself, so it costs every slot.
        let width = self
            .members
            .values()
            .next()
            .map_or(1, |member| member.limits.cores().min(member.limits.device_slots));
        let allowance = costs.turn_time / (2 * width);
        match () {
            _ if is_first && confirms => true,
            _ if costs.is_broken() => {
                costs.retry_time < allowance && costs.retries < costs.turns / 4
            }
            _ if self.follows_another_exit(cell) => costs.retry_time < allowance.max(RETRY_TIME),
            _ => is_first || costs.retry_time < allowance.max(RETRY_TIME),
        }
    }

    pub(super) fn is_exclusive(&self, cell: u32, purpose: Purpose) -> bool {
        match purpose {
            Purpose::Alone | Purpose::Twin => true,
            Purpose::Beside | Purpose::Company => false,
            Purpose::Scheduled | Purpose::Confirm | Purpose::Again => {
                self.test(cell).spec.isolation == Isolation::Hardware
                    || self.cells[cell as usize].is_suspect()
            }
        }
    }

    fn has_learned_limit(&self, leased: &LeasedCell) -> bool {
        let Evidence { cell, test, is_exit, .. } = self.evidence(leased.cell);
        let is_shorter = test.learned_limit.is_some_and(|learned| learned < test.spec.time_limit);
        leased.purpose == Purpose::Scheduled && is_shorter && !is_exit && !cell.was_cut_short()
    }

    pub(in crate::scheduler) fn time_limit(
        &self,
        leased: &LeasedCell,
        is_replay: bool,
    ) -> Duration {
        let test = self.test(leased.cell);
        let limit = match (self.spec.timeout, test.learned_limit.unwrap_or_default()) {
            (Some(timeout), _) => timeout,
            (None, learned) if leased.limit_is_learned => learned,
            (None, learned) => learned.max(test.spec.time_limit),
        };
        let limit = limit.saturating_mul(self.summary.slowdown.max(1));
        if leased.purpose == Purpose::Company && !is_replay {
            limit.min(COMPANY_LIMIT)
        } else {
            limit
        }
    }
}

impl Scheduler {
    pub(super) fn issue(
        &mut self,
        id: ColumnId,
        device: &DeviceId,
        mut tests: Vec<LeasedCell>,
        fills_gap: bool,
        forecast: &mut Forecast,
    ) {
        let Some(column) = self.columns.get(&id) else { return };
        if !column.members.contains_key(device) {
            return;
        }
        let replays = tests.last().and_then(|test| column.origin(test.cell));
        if let Some(origin) = replays {
            let mates = self.leases[&origin.lease].process_mates(origin.position);
            tests.splice(
                ..tests.len() - 1,
                mates.map(|cell| LeasedCell::new(cell, Purpose::Company)),
            );
        }
        tests.iter_mut().for_each(|test| test.limit_is_learned = column.has_learned_limit(test));
        let Grant { needs, cut, twins } = self.grant(id, device, &tests, forecast);
        let record =
            LeaseRecord { column: id, needs, fills_gap, tests, replays, ..Default::default() };
        for (share, device) in (0..).zip([device].into_iter().chain(&twins)) {
            let cut = cut.map(|cut| Cut { share, ..cut });
            self.send(LeaseRecord { device: device.clone(), cut, ..record.clone() });
        }
    }

    /// Fills in the rest of the record, and orders the lease.
    fn send(&mut self, record: LeaseRecord) {
        let LeaseRecord { column: id, ref device, ref tests, needs, cut, replays, .. } = record;
        let Some(column) = self.columns.get_mut(&id) else { return };
        let Some(Member { hardware, .. }) = column.members.get(device).cloned() else { return };
        let Some(main) = tests.iter().min_by_key(|test| test.purpose) else { return };
        self.last_lease = LeaseId(self.last_lease.0 + 1);
        let evidence = column.evidence(main.cell);
        let (test, purpose) = (evidence.test, main.purpose);
        // A cold cache is slow, which must not count against a test that has timed out.
        let timed_out =
            evidence.cell.tries.iter().any(|t| t.attempt.reading.outcome == Outcome::Timeout);
        let leased_test = |leased: &LeasedCell| LeasedTest {
            case: column.test(leased.cell).spec.case.clone(),
            time_limit: column.time_limit(leased, replays.is_some()),
        };
        let Some(agent) = self.agents.get(device.agent()).map(|agent| &agent.inventory) else {
            return;
        };
        // An agent of the first release knows only its own form of the column's.
        let own =
            agent.devices.iter().find(|own| own.id == *device).map(|own| &own.driver_fingerprint);
        let lease = Lease {
            id: self.last_lease,
            device: device.clone(),
            driver_fingerprint: own.unwrap_or(&column.summary.driver_fingerprint).clone(),
            suite: test.suite.to_string(),
            suite_build: column.summary.builds.get(&*test.suite).cloned().unwrap_or_default(),
            command: test.spec.command.clone(),
            tests: tests.iter().map(leased_test).collect(),
            exclusive: column.is_exclusive(main.cell, purpose),
            needs,
            cut,
            check_first: evidence.cell.has_failed_on_sick_device(),
            fresh_cache: (purpose.is_retry() || purpose == Purpose::Again) && !timed_out,
            whole_log: column.spec.listing.conformance,
            seed: column.spec.seed,
            priority: column.spec.priority,
        };
        let record = LeaseRecord {
            id: lease.id,
            hardware: hardware.name.clone(),
            exclusive: lease.exclusive,
            estimate: tests.iter().map(|test| column.test(test.cell).estimate).sum::<Duration>()
                / cut.map_or(1, |cut| cut.shares),
            ..record
        };
        record.owed().for_each(|cell| column.set_state(cell, CellState::Leased(lease.id)));
        column.leases.insert(lease.id);
        column.summary.add_device(&record.device, &agent.host);
        if let Some(run) = self.runs.get_mut(&id.run) {
            run.served += column.costs.calibrate(record.estimate);
        }
        self.decisions.writes.push(Write::Lease(record.clone()));
        self.leases.insert(lease.id, record);
        self.hardware.entry(hardware.clone()).or_default().leases.insert(lease.id);
        self.decisions.orders.push((hardware.agent, Order::Run(lease)));
    }
}
