//! Cuts a plan down to the tests that are likeliest to find a regression within its time budget.

use super::{expectations_of, off_thread};
use crate::error::{Error, Result};
use crate::scheduler::{Plan, PlannedColumn, PlannedTest, Scheduler};
use crate::store::Store;
use farm_model::{AgentStatus, Column, RunId, RunSpec, TestId, text};
use farm_results::{Candidate, ChangedTests, Priorities, prioritise};
use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

/// The rest of the budget is for starting processes, and for what estimates miss.
const PLANNED_PART: f64 = 0.9;

/// A column's tests, as indices, in the order in which they are picked.
struct Ranking {
    order: Vec<usize>,
    /// So many run in any case.
    least: usize,
}

/// `changes` are those of the latest runs.
pub async fn fit_budget(
    store: &Store,
    agents: Vec<AgentStatus>,
    changes: Vec<ChangedTests>,
    mut plan: Plan,
    budget: Duration,
) -> Result<Plan> {
    let mut last_runs = Vec::new();
    for (column, _) in &plan.columns {
        let mut runs: HashMap<TestId, RunId> = HashMap::new();
        for name in column.target_names() {
            for (test, timing) in store.timings(name).await? {
                let last = runs.entry(test).or_default();
                *last = timing.last_run.max(*last);
            }
        }
        last_runs.push(runs);
    }
    off_thread(move || {
        let time = budget.mul_f64(PLANNED_PART);
        let rank = |((column, planned), last_runs): (&(Column, PlannedColumn), _)| {
            let agent = agents
                .iter()
                .find(|a| column.devices.iter().any(|d| d.agent() == a.inventory.agent));
            let cores = agent.map_or(1, |agent| agent.inventory.capacity.cores.max(1));
            let fits =
                |test: &PlannedTest| test.estimate / test.spec.most_cores().min(cores) <= time;
            rank(&plan.spec, column, &planned.tests, last_runs, &changes, fits)
        };
        let rankings: Vec<_> = plan.columns.iter().zip(&last_runs).map(rank).collect();
        let estimate =
            |counts: &[usize]| Scheduler::estimate(agents.clone(), cut(&plan, &rankings, counts));
        let least: Vec<_> = rankings.iter().map(|ranking| ranking.least).collect();
        let needed = estimate(&least).into_iter().zip(&plan.columns).max_by_key(|(time, _)| *time);
        if let Some((needed, (column, _))) = needed.filter(|(needed, _)| *needed > budget) {
            return Err(Error::invalid_argument(format!(
                "--budget {} is too small: one test of each group takes about {} on {}; \
                 raise it, or pick fewer groups with --test",
                text::duration(budget),
                text::duration(needed),
                column.name
            )));
        }
        let counts = most_that_fit(&rankings, |counts| {
            estimate(counts).iter().map(|t| *t <= time).collect()
        });
        plan.columns = cut(&plan, &rankings, &counts).columns;
        Ok(plan)
    })
    .await
}

fn rank(
    spec: &RunSpec,
    column: &Column,
    tests: &[PlannedTest],
    last_runs: &HashMap<TestId, RunId>,
    changes: &[ChangedTests],
    fits: impl Fn(&PlannedTest) -> bool,
) -> Ranking {
    let expectations = expectations_of(spec, column);
    // These take no time, and one that cannot run must not be hidden.
    let (mut order, runnable): (Vec<_>, Vec<_>) = (0..tests.len()).partition(|index| {
        let test = &tests[*index].spec;
        test.obstacle.is_some() || expectations.skips(&test.name, &test.group)
    });
    let candidates = runnable.iter().map(|index| &tests[*index]).map(|test| Candidate {
        suite: &test.suite,
        group: &test.spec.group,
        name: &test.spec.name,
        time: test.estimate,
        last_run: last_runs.get(&test.execution).copied(),
    });
    let Priorities { essential, others } = prioritise(&candidates.collect::<Vec<_>>(), changes);
    order.extend(essential.into_iter().map(|place| runnable[place]));
    let least = order.len();
    order.extend(others.into_iter().map(|place| runnable[place]).filter(|i| fits(&tests[*i])));
    Ranking { order, least }
}

/// Searches for all columns at once, since they may share hardware. `fit` says which end in time.
fn most_that_fit(rankings: &[Ranking], fit: impl Fn(&[usize]) -> Vec<bool>) -> Vec<usize> {
    let mut ranges: Vec<_> = rankings.iter().map(|r| (r.least, r.order.len())).collect();
    while ranges.iter().any(|(low, high)| low < high) {
        let middles: Vec<_> = ranges.iter().map(|(low, high)| (low + high).div_ceil(2)).collect();
        for ((range, fits), middle) in ranges.iter_mut().zip(fit(&middles)).zip(&middles) {
            *range = if fits {
                (*middle, range.1)
            } else {
                (range.0, range.0.max(middle.saturating_sub(1)))
            };
        }
    }
    let mut counts: Vec<_> = ranges.into_iter().map(|(low, _)| low).collect();
    // One column's count may have been found while another's was still lower.
    loop {
        let columns = counts.clone().into_iter().zip(fit(&counts)).zip(rankings);
        let fewer = columns.map(|((n, fits), r)| if fits { n } else { (n * 9 / 10).max(r.least) });
        let fewer: Vec<_> = fewer.collect();
        if std::mem::replace(&mut counts, fewer) == counts {
            return counts;
        }
    }
}

/// The plan with the first so many of each column's ranking, in their own order.
fn cut(plan: &Plan, rankings: &[Ranking], counts: &[usize]) -> Plan {
    let columns = plan.columns.iter().zip(rankings).zip(counts);
    let columns = columns.map(|(((column, planned), Ranking { order, least }), count)| {
        let (all, picked) = (&planned.tests, BTreeSet::from_iter(&order[..*count]));
        let tests: Vec<_> = picked.into_iter().map(|index| all[*index].clone()).collect();
        let planned = PlannedColumn {
            learned: planned.learned.min(tests.iter().map(|test| test.estimate).sum()),
            only_device: planned.only_device.clone(),
            tests,
            base: planned.base.clone(),
            essential: order[..*least].iter().map(|index| all[*index].id).collect(),
        };
        let (tests, left_out) = (*count as u64, (all.len() - count) as u64);
        (Column { tests, left_out, ..column.clone() }, planned)
    });
    Plan { spec: plan.spec.clone(), columns: columns.collect(), ..Plan::default() }
}
