//! How many cores a lease gets, and whether its test is cut into pieces.

use super::forecast::Forecast;
use crate::scheduler::lease::LeasedCell;
use crate::scheduler::{ColumnId, Scheduler};
use farm_model::{CORE, Cut, Limits, Needs, Purpose};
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
}

impl Scheduler {
    /// A test gets one core while enough other work is left to fill the rest, since no test runs
    /// twice as fast on two. It gets more as far as the column would otherwise wait for it.
    pub(super) fn grant(
        &self,
        id: ColumnId,
        tests: &[LeasedCell],
        limits: &Limits,
        forecast: &mut Forecast,
    ) -> Grant {
        let column = &self.columns[&id];
        let all = || tests.iter().map(|leased| column.test(leased.cell).spec.needs);
        let most = |figure: fn(Needs) -> u32| all().map(figure).max().unwrap_or(0);
        let mut needs = Needs {
            host_bound: all().any(|needs| needs.host_bound),
            threaded: all().any(|needs| needs.threaded),
            cpu_percent: most(|needs| needs.cpu_percent),
            memory_mib: most(|needs| needs.memory_mib),
            device_memory_mib: most(|needs| needs.device_memory_mib),
        };
        let [leased] = tests else { return Grant { needs, cut: None } };
        let evidence = column.evidence(leased.cell);
        let spec = &evidence.test.spec;
        if spec.most_cores() == needs.cores() {
            return Grant { needs, cut: None };
        }
        let work = column.costs.calibrate(evidence.test.estimate);
        let too_long =
            work.div_duration_f64(self.even_time(id, forecast).max(Duration::from_millis(1)));
        if needs.threaded {
            let is_alone = column.is_exclusive(leased.cell, leased.purpose);
            let cores = if is_alone { u32::MAX } else { too_long.ceil() as u32 };
            needs.cpu_percent = cores.clamp(1, limits.host.cores.max(1)) * CORE;
            return Grant { needs, cut: None };
        }
        // A test's random data can depend on the formats before it, so a retry is cut as it was.
        let is_cut = match evidence.cell.tries.last() {
            Some(last) if leased.purpose != Purpose::Scheduled => {
                !evidence.is_exit
                    && self.leases.get(&last.attempt.id.lease).is_some_and(|l| l.is_cut)
            }
            _ => {
                too_long > TAIL
                    && work >= SHORTEST_CUT
                    && limits.host.cores > 1
                    && limits.cores() > 1
            }
        };
        if !is_cut {
            return Grant { needs, cut: None };
        }
        let mut cores =
            ((too_long * 2.0).ceil() as u32).min(spec.pieces).min(limits.cores()).max(1);
        let times = |cores: u32| Needs {
            cpu_percent: (cores * PIECE_PERCENT).max(CORE),
            memory_mib: needs.memory_mib().saturating_mul(cores),
            device_memory_mib: needs.device_memory_mib.saturating_mul(cores),
            ..needs
        };
        while cores > 1 && !limits.holds(&times(cores)) {
            cores -= 1;
        }
        Grant {
            needs: times(cores),
            cut: spec.coverage.map(|coverage| Cut { at_once: cores, coverage }),
        }
    }
}
