//! How many cores a lease gets, whether its test is cut into pieces, and which twins share those.

use super::forecast::Forecast;
use crate::scheduler::lease::LeasedCell;
use crate::scheduler::{ColumnId, Scheduler};
use farm_model::{CORE, Cut, DeviceId, Limits, Needs, Purpose};
use std::collections::BTreeMap;
use std::time::Duration;

/// Each piece pays for a process and a context, so a shorter test stays whole.
const SHORTEST_CUT: Duration = Duration::from_secs(4);
/// A test is cut if it would take this part of the time that its column has left.
const TAIL: f64 = 0.8;

/// Pieces are uneven, so each core that they get is busy for only this part of the test's time.
const PIECE_PERCENT: u32 = 60;

/// What a lease may hold.
pub struct Grant {
    pub needs: Needs,
    pub cut: Option<Cut>,
    /// Each gets a lease like it, with the next share of the pieces.
    pub twins: Vec<DeviceId>,
}

impl Grant {
    fn whole(needs: Needs) -> Self {
        Self { needs, cut: None, twins: Vec::new() }
    }
}

impl Scheduler {
    /// A test gets one core while enough other work is left to fill the rest, since no test runs
    /// twice as fast on two. It gets more as far as the column would otherwise wait for it.
    pub(super) fn grant(
        &self,
        id: ColumnId,
        device: &DeviceId,
        tests: &[LeasedCell],
        forecast: &mut Forecast,
    ) -> Grant {
        let column = &self.columns[&id];
        let limits = &column.members[device].limits;
        let all = || tests.iter().map(|leased| column.test(leased.cell).spec.needs);
        let most = |figure: fn(Needs) -> u32| all().map(figure).max().unwrap_or(0);
        let mut needs = Needs {
            host_bound: all().any(|needs| needs.host_bound),
            threaded: all().any(|needs| needs.threaded),
            cpu_percent: most(|needs| needs.cpu_percent),
            memory_mib: most(|needs| needs.memory_mib),
            device_memory_mib: most(|needs| needs.device_memory_mib),
        };
        let [leased] = tests else { return Grant::whole(needs) };
        let evidence = column.evidence(leased.cell);
        let spec = &evidence.test.spec;
        if spec.most_cores() == needs.cores() {
            return Grant::whole(needs);
        }
        let work = column.costs.calibrate(evidence.test.estimate);
        let too_long =
            work.div_duration_f64(self.even_time(id, forecast).max(Duration::from_millis(1)));
        // A test's random data can depend on the formats before it, so a retry is cut as it was.
        let last = evidence.cell.tries.last().filter(|_| leased.purpose != Purpose::Scheduled);
        let was_cut = last.map(|last| {
            let lease = self.leases.get(&last.attempt.id.lease);
            !evidence.is_exit && lease.is_some_and(|lease| lease.cut.is_some())
        });
        let is_tail = was_cut.is_none() && too_long > TAIL && work >= SHORTEST_CUT;
        let (wanted, at_once);
        if needs.threaded {
            let is_alone = column.is_exclusive(leased.cell, leased.purpose);
            let cores = if is_alone { u32::MAX } else { too_long.ceil() as u32 };
            let cores = cores.clamp(1, limits.host.cores.max(1));
            needs.cpu_percent = cores * CORE;
            let is_long = work / cores >= SHORTEST_CUT;
            wanted = if is_long { (too_long * TAIL / f64::from(cores)).ceil() as u32 } else { 1 };
            at_once = 1;
        } else if is_tail || was_cut == Some(true) {
            let cores = ((too_long * 2.0).ceil() as u32).clamp(1, spec.pieces);
            (at_once, needs) = side_by_side(cores, needs, limits);
            wanted = cores.div_ceil(at_once);
        } else {
            return Grant::whole(needs);
        }
        // An agent of the first release names no cores, and knows no pieces.
        let coverage = spec.coverage.filter(|_| spec.may_be_cut() && limits.host.cores > 0);
        let Some(coverage) = coverage else { return Grant::whole(needs) };
        let is_first = evidence.cell.tries.is_empty() && evidence.cell.strikes.is_empty();
        let may_share = is_tail && is_first && !column.is_exclusive(leased.cell, leased.purpose);
        let count = if may_share && column.spec.repeat == 1 { wanted.min(spec.pieces) } else { 1 };
        let twins = self.free_twins(id, device, &needs, count.saturating_sub(1));
        let cut = Cut { at_once, coverage, shares: twins.len() as u32 + 1, share: 0 };
        let is_cut = at_once > 1 || cut.is_shared() || was_cut == Some(true);
        Grant { needs, cut: is_cut.then_some(cut), twins }
    }

    /// One on each of up to `count` other hosts where such a lease would start at once, the
    /// emptiest first.
    fn free_twins(&self, id: ColumnId, own: &DeviceId, needs: &Needs, count: u32) -> Vec<DeviceId> {
        let others = self.columns[&id].members.iter().filter(|(twin, member)| {
            let (agent, limits) = (twin.agent(), &member.limits);
            count > 0 && agent != own.agent() && limits.host.cores > 0 && self.is_online(agent)
        });
        let free = others.filter_map(|(twin, member)| {
            let room = self.room(&member.hardware);
            let load = member.limits.load(needs, false);
            let fits = room.shortage(&load).is_none() && member.limits.holds(needs);
            fits.then(|| (twin.agent(), (room.host.cpu_percent, twin)))
        });
        let mut free = Vec::from_iter(BTreeMap::from_iter(free).into_values());
        free.sort();
        free.into_iter().take(count as usize).map(|(_, twin)| twin.clone()).collect()
    }
}

/// How many pieces, up to `wanted`, the hardware can run at once, and what they need together.
fn side_by_side(wanted: u32, each: Needs, limits: &Limits) -> (u32, Needs) {
    let times = |count: u32| Needs {
        cpu_percent: (count * PIECE_PERCENT).max(CORE),
        memory_mib: each.memory_mib().saturating_mul(count),
        device_memory_mib: each.device_memory_mib.saturating_mul(count),
        ..each
    };
    let most = wanted.min(limits.cores()).min(limits.host.cores);
    (2..=most).rev().map(|n| (n, times(n))).find(|(_, all)| limits.holds(all)).unwrap_or((1, each))
}
