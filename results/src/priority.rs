//! Puts tests in the order in which a run with little time should take them.
//!
//! One test of each group comes first. After that, three queues share the time: tests that have
//! never run, tests that have shown changes before, and all the rest, those that have waited longest
//! first. So however short the run, each kind gets its part.

use crate::{Change, Matrix};
use farm_model::RunId;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, BinaryHeap, HashMap};
use std::time::Duration;

/// The suites and names of the tests that one column of one run has broken or fixed.
pub type ChangedTests = BTreeSet<(String, String)>;

/// A change that touches more tests is caught by nearly any, and says little of each.
const MOST_CHANGED: usize = 2000;
/// What even the quickest test costs, with its share of a process.
const LEAST_COST: Duration = Duration::from_millis(20);
/// A change that one picked test has shown is worth this much to the next. Tests that fail together
/// thus make way for those that fail apart.
const REPEAT_WORTH: f64 = 0.125;
/// The parts of the time for new tests, for those that have changed and for the rest.
const SHARES: [f64; 3] = [4.0, 3.0, 2.0];

impl Matrix {
    /// For the columns that have any.
    pub fn changed_tests(&self) -> Vec<ChangedTests> {
        let of_column = |column| {
            let has_changed = |row: &usize| {
                let change = self.cell(*row, column).map(crate::Cell::change);
                matches!(change, Some(Change::Regression | Change::Fix))
            };
            let name = |row| (self.suite(row).into(), self.test_name(row).into());
            self.rows().filter(has_changed).map(name).collect::<ChangedTests>()
        };
        let all = (0..self.run.columns.len()).map(of_column);
        // The same change on a second target is no more evidence.
        let telling = all.filter(|tests| (1..=MOST_CHANGED).contains(&tests.len()));
        BTreeSet::from_iter(telling).into_iter().collect()
    }
}

pub struct Candidate<'a> {
    pub suite: &'a str,
    pub group: &'a str,
    pub name: &'a str,
    pub time: Duration,
    /// On this target.
    pub last_run: Option<RunId>,
}

impl Candidate<'_> {
    fn cost(&self) -> f64 {
        self.time.max(LEAST_COST).as_secs_f64()
    }
}

/// Indices into the candidates.
pub struct Priorities {
    /// The quickest test of each group.
    pub essential: Vec<usize>,
    pub others: Vec<usize>,
}

pub fn prioritise(tests: &[Candidate], changes: &[ChangedTests]) -> Priorities {
    let mut quickest = BTreeMap::new();
    for (index, test) in tests.iter().enumerate() {
        let known = quickest.entry((test.suite, test.group)).or_insert(index);
        *known = if test.time < tests[*known].time { index } else { *known };
    }
    let essential: Vec<_> = quickest.into_values().collect();
    let in_turn = by_turn(tests);
    let new = in_turn.iter().copied().filter(|index| tests[*index].last_run.is_none()).collect();
    let queues: [Vec<usize>; 3] = [new, by_changes(tests, changes, &essential), in_turn];

    let mut taken = vec![false; tests.len()];
    essential.iter().for_each(|index| taken[*index] = true);
    let (mut queues, mut spent) = (queues.map(|queue| queue.into_iter().peekable()), [0.0; 3]);
    let mut others = Vec::new();
    loop {
        let heads = queues.iter_mut().enumerate().filter_map(|(number, queue)| {
            while queue.next_if(|index| taken[*index]).is_some() {}
            let index = *queue.peek()?;
            Some((spent[number] + tests[index].cost() / SHARES[number], number, index))
        });
        let Some((total, number, index)) = heads.min_by(|a, b| a.0.total_cmp(&b.0)) else {
            return Priorities { essential, others };
        };
        (spent[number], taken[index]) = (total, true);
        others.push(index);
    }
}

/// Those that have waited longest first. Among those, tests with like names mostly find the same
/// faults, so each counts as dearer for every quicker one of its family.
fn by_turn(tests: &[Candidate]) -> Vec<usize> {
    let mut order = Vec::from_iter(0..tests.len());
    order.sort_by_key(|index| tests[*index].time);
    let (mut families, mut dearness) = (HashMap::new(), vec![0.0; tests.len()]);
    for index in &order {
        let test = &tests[*index];
        let own = test.name.strip_prefix(test.group).unwrap_or(test.name);
        let family = own.split(|c: char| !c.is_alphabetic()).find(|word| !word.is_empty());
        let place = families.entry((test.suite, test.group, family, test.last_run)).or_insert(0.0);
        *place += 1.0;
        dearness[*index] = test.cost() * *place;
    }
    order.sort_by(|a, b| {
        tests[*a].last_run.cmp(&tests[*b].last_run).then(dearness[*a].total_cmp(&dearness[*b]))
    });
    order
}

/// Each time the test that shows most of the changes that the ones before it have not, for its cost.
fn by_changes(tests: &[Candidate], changes: &[ChangedTests], taken: &[usize]) -> Vec<usize> {
    let indices: HashMap<_, _> =
        tests.iter().map(|test| (test.suite, test.name)).zip(0..).collect();
    let mut shown: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
    for (change, changed) in changes.iter().enumerate() {
        let known = changed.iter().filter_map(|(suite, name)| indices.get(&(&**suite, &**name)));
        known.for_each(|index| shown.entry(*index).or_default().push(change));
    }
    let mut worth = vec![1.0; changes.len()];
    taken
        .iter()
        .filter_map(|index| shown.get(index))
        .flatten()
        .for_each(|c| worth[*c] *= REPEAT_WORTH);
    // Positive floats are in the order of their bits.
    let value = |index: usize, worth: &[f64]| {
        let sum: f64 = shown[&index].iter().map(|change| worth[*change]).sum();
        ((sum / tests[index].cost()).to_bits(), Reverse(index))
    };
    let mut heap: BinaryHeap<_> = shown.keys().map(|index| value(*index, &worth)).collect();
    let mut order = Vec::new();
    // Values only fall, so one that is still right is the highest.
    while let Some(best @ (_, Reverse(index))) = heap.pop() {
        if value(index, &worth) != best {
            heap.push(value(index, &worth));
        } else if shown[&index].iter().any(|change| worth[*change] >= REPEAT_WORTH) {
            shown[&index].iter().for_each(|change| worth[*change] *= REPEAT_WORTH);
            order.push(index);
        }
    }
    order
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each is `name:seconds:last run`, and its name's first letter is its group.
    fn order(tests: &str, changes: &[&str]) -> String {
        let candidate = |text| {
            let [name, seconds, last] = Vec::from_iter(str::split(text, ':'))[..] else { panic!() };
            let (time, last_run) =
                (Duration::from_secs(seconds.parse().unwrap()), last.parse().ok());
            Candidate { suite: "s", group: &name[..1], name, time, last_run: last_run.map(RunId) }
        };
        let tests: Vec<_> = tests.split(' ').map(candidate).collect();
        let changed =
            |names: &&str| names.split(' ').map(|name| ("s".into(), name.into())).collect();
        let Priorities { essential, others } =
            prioritise(&tests, &changes.iter().map(changed).collect::<Vec<_>>());
        let names =
            |order: Vec<usize>| Vec::from_iter(order.iter().map(|i| tests[*i].name)).join(" ");
        format!("{} | {}", names(essential), names(others))
    }

    #[test]
    fn each_group_comes_first_then_new_tests_and_the_rest_wait_their_turn() {
        assert_eq!(order("aa:1:5 ab:2:5 ac:2:3 ad:2: ba:9:5", &[]), "aa ba | ad ac ab");
    }

    #[test]
    fn of_tests_that_fail_together_one_makes_way_for_a_test_that_fails_alone() {
        let found = order("aa:1:5 ab:2:5 ac:2:5 ad:3:5 az:9:1", &["ab ac", "ab ac", "ad"]);
        assert_eq!(found, "aa | ab ad ac az");
    }
}
