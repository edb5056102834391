//! Lets a run take over the results of one that was cut short.

use crate::error::Error;
use crate::scheduler::{Carried, ColumnId, Part, Plan};
use crate::store::Store;
use farm_model::{Column, Verdict};
use std::collections::{BTreeSet, HashSet};

/// Narrows the plan to the resumed run's columns, and notes which tests have a result there.
pub async fn carry_over(store: &Store, plan: &mut Plan) -> Result<(), Error> {
    let Some(id) = plan.spec.resumes else { return Ok(()) };
    let old = store.run(id).await?.filter(|run| !run.is_open());
    let old = old.ok_or(Error::not_found(format!("there is no ended run {id} to resume")))?;
    let mut planned = std::mem::take(&mut plan.columns);
    for (number, before) in (0..).zip(old.columns) {
        let same = |column: &Column| {
            (column.target == before.target
                || column.former_target.as_ref() == Some(&before.target))
                && column.has_driver_of(&before)
                && column.info.is_like(&before.info)
                && column.builds == before.builds
                && (!plan.spec.each_device || column.devices == before.devices)
        };
        let Some(index) = planned.iter().position(|(column, _)| same(column)) else {
            return Err(Error::failed_precondition(format!(
                "run {id} cannot be resumed: {} is not there with the same driver and suite build; \
                 --failed-in {id} runs what is left on what is there",
                before.name
            )));
        };
        let (mut column, mut tests) = planned.remove(index);
        let from = ColumnId { run: id, number };
        let mut verdicts = store.verdicts(from).await?;
        if plan.spec.budget.is_some() {
            // It goes on with the tests that its budget picked.
            let picked: HashSet<_> = verdicts.iter().map(|(test, ..)| *test).collect();
            tests.tests.retain(|test| picked.contains(&test.id));
            (column.tests, column.left_out) = (tests.tests.len() as u64, before.left_out);
        }
        let wanted: HashSet<_> = tests.tests.iter().map(|test| test.id).collect();
        if verdicts.iter().any(|(test, ..)| !wanted.contains(test)) {
            return Err(Error::invalid_argument(format!("run {id} had other tests than this one")));
        }
        // Retries come last in a run, so an unexpected result may well have missed its own.
        let unfinished = |verdict: Verdict| {
            verdict == Verdict::NotRun || (verdict.is_unexpected() && plan.spec.retries > 0)
        };
        let of_tests = verdicts.iter().filter(|(.., verdict)| unfinished(*verdict));
        let mut again: BTreeSet<_> = of_tests.map(|(test, ..)| *test).collect();
        // A fault at exit can be any test's of its group.
        let exits = verdicts
            .iter()
            .filter(|(test, part, _)| *part == Part::LateFault && again.contains(test));
        let exits: HashSet<_> = exits.map(|(test, ..)| *test).collect();
        let groups = tests.tests.iter().filter(|test| exits.contains(&test.id));
        let groups: HashSet<_> = groups.map(|test| (&test.suite, &test.spec.group)).collect();
        let mates =
            tests.tests.iter().filter(|test| groups.contains(&(&test.suite, &test.spec.group)));
        again.extend(mates.map(|test| test.id));
        verdicts.retain(|(test, ..)| !again.contains(test));
        column.name = before.name;
        column.devices.extend(before.devices);
        plan.carried.push(Carried { from, verdicts, again: again.into_iter().collect() });
        plan.columns.push((column, tests));
    }
    Ok(())
}
