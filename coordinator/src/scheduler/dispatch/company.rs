//! Runs a test again among the tests that it failed among.

use super::forecast::Forecast;
use crate::scheduler::lease::LeasedCell;
use crate::scheduler::{ColumnId, Scheduler};
use farm_model::{DeviceId, Purpose};

impl Scheduler {
    /// The tests that ran at the same time start first, then the test with its old batch.
    pub(super) fn retry_beside(
        &mut self,
        id: ColumnId,
        device: &DeviceId,
        cell: u32,
        forecast: &mut Forecast,
    ) {
        let column = &self.columns[&id];
        let evidence = column.evidence(cell);
        let mut own = vec![LeasedCell::new(cell, Purpose::Beside)];
        let mut company = Vec::new();
        if let Some(tried) = evidence.counting().rfind(|tried| evidence.is_unexpected(tried)) {
            let attempt = &tried.attempt;
            let (start, end) = (attempt.started_at, attempt.started_at + attempt.duration);
            let as_company = |test: &LeasedCell| LeasedCell::new(test.cell, Purpose::Company);
            let batch = self.leases[&attempt.id.lease].tests.iter();
            let earlier =
                batch.filter(|test| test.cell != cell && test.ran.is_some_and(|r| r.0 <= start));
            own.splice(0..0, earlier.map(as_company));
            for lease in tried.beside.iter().filter_map(|lease| self.leases.get(lease)) {
                let overlaps = |t: &&LeasedCell| t.ran.is_some_and(|(s, e)| s <= end && e >= start);
                let tests: Vec<_> = lease.tests.iter().filter(overlaps).map(as_company).collect();
                if !tests.is_empty() && lease.device.agent() == device.agent() {
                    company.push((lease.column, lease.device.clone(), tests));
                }
            }
        }
        // The longest neighbours are the likeliest to have been there when it went wrong.
        company.sort_by_key(|(column, _, tests)| {
            std::cmp::Reverse(self.columns[column].test(tests[0].cell).estimate)
        });
        // All of them must be able to run at once.
        let Some(member) = column.members.get(device) else { return };
        let mut room = self.room(&member.hardware);
        let load = |id, cell| member.limits.load(&self.columns[&id].test(cell).spec.needs, false);
        room.add(load(id, cell));
        company.retain(|(column, _, tests)| {
            let more = load(*column, tests[0].cell);
            room.shortage(&more).is_none().then(|| room.add(more)).is_some()
        });
        for (column, device, tests) in company {
            self.issue(column, &device, tests, false, forecast);
        }
        self.issue(id, device, own, false, forecast);
    }
}
