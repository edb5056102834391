//! Each test's last known result, gathered from earlier runs, and the references that it gives.

use crate::matrix::ColumnCells;
use crate::{Cell, Matrix, Reference, Status};
use farm_model::{Outcome, RunId, Verdict};
use std::collections::{BTreeMap, BTreeSet, HashMap};

/// For some columns, which are numbered as their owner likes.
pub struct LastKnown {
    /// A number for each test, by its suite and name.
    ids: HashMap<String, usize>,
    claims: BTreeMap<usize, Vec<String>>,
    columns: Vec<KnownResults>,
}

#[derive(Clone, Default)]
struct KnownResults {
    distinct: Vec<Reference>,
    /// By test: its last result, and its last that was not weakened. Each is 1 + an index into
    /// `distinct`, or 0 for none.
    places: Vec<[u16; 2]>,
    /// The first column that was looked in.
    newest: Option<(RunId, String)>,
}

impl KnownResults {
    fn get(&self, place: u16) -> Option<&Reference> {
        self.distinct.get(usize::from(place).checked_sub(1)?)
    }

    /// A weakened result is no reference for a full one.
    fn place_for(&self, id: usize, status: Status) -> u16 {
        self.places.get(id).map_or(0, |places| places[usize::from(!status.weakened)])
    }
}

impl LastKnown {
    pub fn new(columns: usize) -> Self {
        let (ids, claims) = Default::default();
        Self { ids, claims, columns: vec![KnownResults::default(); columns] }
    }

    /// The number of each row's test.
    pub fn ids_of(&mut self, matrix: &Matrix) -> Vec<usize> {
        let mut key = String::new();
        self.ids.reserve(matrix.rows().len().saturating_sub(self.ids.len()));
        let id = |row| {
            key.clear();
            key.extend([matrix.suite(row), "\0", matrix.name(row)]);
            self.ids.get(&key).copied().unwrap_or_else(|| {
                let (id, claims) = (self.ids.len(), matrix.claims(row));
                if !claims.is_empty() && matrix.tests.rows[row].parent.is_none() {
                    self.claims.insert(id, claims.into());
                }
                self.ids.insert(key.clone(), id);
                id
            })
        };
        matrix.rows().map(id).collect()
    }

    /// Takes from a run what the newer ones, which were added before it, left open. `sources` has,
    /// for each column, those of that run that it looks in. Returns the ones that had anything that
    /// the newer runs lack.
    pub fn add_older(&mut self, earlier: &Matrix, sources: &[Vec<usize>]) -> BTreeSet<usize> {
        self.add(earlier, sources, |status| [status.ran, status.ran && !status.weakened])
    }

    /// `fills` says which of a test's two places a result can take.
    fn add(
        &mut self,
        earlier: &Matrix,
        sources: &[Vec<usize>],
        fills: impl Fn(Status) -> [bool; 2],
    ) -> BTreeSet<usize> {
        let (ids, mut useful) = (self.ids_of(earlier), BTreeSet::new());
        for (known, sources) in self.columns.iter_mut().zip(sources).filter(|(_, s)| !s.is_empty())
        {
            known.places.resize(self.ids.len(), [0; 2]);
            let from_newer = 1..=known.distinct.len() as u16;
            for &source in sources {
                let (cells, target) = (&earlier.columns[source], &earlier.run.columns[source].name);
                known.newest.get_or_insert((earlier.run.id, target.clone()));
                let (fills, mut taken) = (cells.judged(|c| fills(c.status)), cells.judged(|_| 0));
                let (mut is_useful, is_imported) = (false, earlier.run.is_imported());
                for (&id, &place) in ids.iter().zip(&cells.places) {
                    let place = usize::from(place);
                    for (slot, fills) in known.places[id].iter_mut().zip(fills[place]) {
                        is_useful |= fills && !from_newer.contains(slot);
                        if fills && *slot == 0 {
                            if taken[place] == 0 && known.distinct.len() < usize::from(u16::MAX) {
                                let (run, status) =
                                    (earlier.run.id, cells.distinct[place - 1].status);
                                let any_failure =
                                    is_imported && status.verdict == Verdict::ExpectedFail;
                                known.distinct.push(Reference {
                                    run,
                                    target: target.clone(),
                                    status: Status { any_failure, ..status },
                                });
                                taken[place] = known.distinct.len() as u16;
                            }
                            *slot = taken[place];
                        }
                    }
                }
                useful.extend(is_useful.then_some(source));
            }
        }
        useful
    }

    /// Whether an older run could give a column of the matrix another reference. `ids` are its.
    pub fn lacks(&self, matrix: &Matrix, ids: &[usize], column: usize) -> bool {
        let (cells, known) = (&matrix.columns[column], &self.columns[column]);
        let is_open =
            |status: Status, id| status.ran && !status.at_exit && known.place_for(id, status) == 0;
        known.newest.is_none()
            || matrix
                .rows()
                .any(|row| cells.get(row).is_some_and(|cell| is_open(cell.status, ids[row])))
    }

    /// The matrix with these results as its references. `ids` are its.
    pub fn refer(&self, matrix: &Matrix, ids: &[usize]) -> Matrix {
        let columns = (0..self.columns.len()).map(|column| self.refer_column(matrix, ids, column));
        let (run, tests) = (matrix.run.clone(), matrix.tests.clone());
        Matrix { run, tests, columns: columns.collect(), ..Matrix::default() }
    }

    fn refer_column(&self, matrix: &Matrix, ids: &[usize], column: usize) -> ColumnCells {
        let (bare, known) = (&matrix.columns[column], &self.columns[column]);
        let mut cells = ColumnCells { places: vec![0; ids.len()], ..ColumnCells::default() };
        let (mut made, mut last) = (HashMap::new(), ((0, 0), 0));
        let mut uses = vec![0; known.distinct.len() + 1];
        for row in matrix.rows() {
            let Some(&Cell { status, .. }) = bare.get(row) else { continue };
            if status.at_exit {
                let earlier = reference_at_exit(matrix, ids, row, bare, known);
                cells.places[row] = cells.place(Cell { status, earlier });
                continue;
            }
            let mut found = if status.ran { known.place_for(ids[row], status) } else { 0 };
            // A test's result stood for its subtests if it had none, or was cut short.
            if found == 0
                && status.outcome.is_failure()
                && let Some(test) = matrix.tests.rows[row].parent
            {
                let place = known.place_for(ids[test], status);
                found =
                    if known.get(place).is_some_and(|was| was.status.counted) { place } else { 0 };
            }
            uses[usize::from(found)] += 1;
            let key = (bare.places[row], found);
            if last.0 != key {
                let make = || cells.place(Cell { status, earlier: known.get(found).cloned() });
                last = (key, *made.entry(key).or_insert_with(make));
            }
            cells.places[row] = last.1;
        }
        let mut sources: BTreeMap<_, u64> = BTreeMap::new();
        for (reference, uses) in known.distinct.iter().zip(&uses[1..]).filter(|(_, n)| **n > 0) {
            *sources.entry((reference.run, reference.target.clone())).or_default() += uses;
        }
        let most_used = sources.into_iter().max_by_key(|(_, uses)| *uses).map(|(source, _)| source);
        ColumnCells { previous: most_used.or(known.newest.clone()), ..cells }
    }

    /// The last results of the tests that have claims, each with those. A full test's stands beside
    /// a later weakened one's.
    pub fn evidence(&self, column: usize) -> impl Iterator<Item = (&[String], &Reference)> {
        let known = &self.columns[column];
        self.claims.iter().flat_map(move |(id, claims)| {
            let places = known.places.get(*id).into_iter().flatten();
            places.filter_map(|place| Some((&claims[..], known.get(*place)?)))
        })
    }
}

/// A group has a result of its own only when it crashes at exit, and any of its tests can be why.
/// So it crashed before if it did in any run that its tests' references are from. Else it passed.
fn reference_at_exit(
    matrix: &Matrix,
    ids: &[usize],
    row: usize,
    cells: &ColumnCells,
    known: &KnownResults,
) -> Option<Reference> {
    let reference = |row: usize| {
        let status = cells.get(row).filter(|cell| cell.status.ran)?.status;
        known.get(known.place_for(ids[row], status)).filter(|was| was.status.ran)
    };
    let of_tests = matrix.group(row).rows.clone().filter(|test| *test != row).filter_map(reference);
    let oldest = of_tests.clone().map(|was| was.run).min();
    if let Some(crash) = reference(row).filter(|crash| oldest.is_none_or(|run| crash.run >= run)) {
        return Some(crash.clone());
    }
    let was = of_tests.max_by_key(|was| was.run)?;
    let (outcome, verdict, weakened) = (Outcome::Pass, Verdict::Pass, was.status.weakened);
    let status = Status { outcome, verdict, weakened, ran: true, ..Status::default() };
    Some(Reference { status, ..was.clone() })
}

impl Matrix {
    /// With a run that was named outright as its reference, whatever that run's results are.
    /// `pairs` has the column of that run for each of this one's. Details are left behind.
    pub fn against(&self, before: &Self, pairs: &[Option<usize>]) -> Self {
        let mut known = LastKnown::new(pairs.len());
        let ids = known.ids_of(self);
        let sources: Vec<_> = pairs.iter().map(|pair| Vec::from_iter(*pair)).collect();
        known.add(before, &sources, |_| [true; 2]);
        Self { is_against_named_run: true, ..known.refer(self, &ids) }
    }

    /// The same, with its details.
    pub fn into_against(self, before: &Self, pairs: &[Option<usize>]) -> Self {
        self.against(before, pairs).with_details(self.results)
    }
}
