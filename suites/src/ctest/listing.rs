//! Reads what `ctest --show-only=json-v1` prints.

use crate::listings::number_repeats;
use serde::Deserialize;
use serde_json::{Map, Value};
use std::collections::{BTreeSet, HashMap};
use std::sync::OnceLock;

#[derive(Default)]
pub struct Listing {
    pub tests: Vec<Test>,
    /// A source folder that tests may name, and that this machine lacks.
    pub lost_sources: Option<String>,
    positions: HashMap<String, usize>,
    /// For each fixture, the tests that set it up or clean it up.
    keepers: HashMap<String, Vec<usize>>,
}

#[derive(Default)]
pub struct Test {
    pub name: String,
    /// Empty if `ctest` finds no such program.
    pub command: Vec<String>,
    pub properties: Properties,
    /// The tests that must end first if they run at all. `ctest` has added those of fixtures.
    pub after: BTreeSet<usize>,
    /// Those of them that no fixture accounts for.
    pub dependencies: Vec<usize>,
    /// How many tests have this one among their `dependencies`.
    pub dependents: usize,
    /// For a common dependency, its one run before the first test that needs it.
    pub preparation: OnceLock<()>,
}

impl Test {
    /// Whether so many tests depend on it that it runs once for all of them. Running it before each,
    /// under a lock, would let a suite such as PoCL's run only one test at a time.
    pub fn is_common_dependency(&self) -> bool {
        self.dependents > 8
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "SCREAMING_SNAKE_CASE")]
pub struct Properties {
    depends: Vec<String>,
    pub disabled: bool,
    pub environment: Vec<String>,
    pub environment_modification: Vec<String>,
    pub fail_regular_expression: Vec<String>,
    pub fixtures_cleanup: Vec<String>,
    pub fixtures_required: Vec<String>,
    pub fixtures_setup: Vec<String>,
    pub pass_regular_expression: Vec<String>,
    pub required_files: Vec<String>,
    pub resource_lock: Vec<String>,
    pub run_serial: bool,
    pub skip_regular_expression: Vec<String>,
    pub skip_return_code: Option<i32>,
    pub timeout: Option<f64>,
    pub will_fail: bool,
    pub working_directory: String,
}

impl Properties {
    pub fn kept_fixtures(&self) -> impl Iterator<Item = &String> {
        self.fixtures_setup.iter().chain(&self.fixtures_cleanup)
    }

    pub fn fixtures(&self) -> impl Iterator<Item = &String> {
        self.kept_fixtures().chain(&self.fixtures_required)
    }
}

#[derive(Deserialize)]
struct Document {
    tests: Vec<ListedTest>,
}

#[derive(Deserialize)]
struct ListedTest {
    name: String,
    #[serde(default)]
    command: Vec<String>,
    #[serde(default)]
    properties: Vec<Property>,
}

#[derive(Deserialize)]
struct Property {
    name: String,
    value: Value,
}

impl Listing {
    pub fn parse(output: &str) -> Result<Self, String> {
        // The project's own CMake code may print something first.
        let json = output.find("\n{\n").map_or(output, |at| &output[at..]);
        let document: Document = serde_json::from_str(json).map_err(|error| error.to_string())?;
        let mut tests: Vec<_> = document.tests.into_iter().map(read).collect::<Result<_, _>>()?;
        if tests.is_empty() {
            return Err(
                "it found none; a build of several configurations has none without -C".into()
            );
        }
        relate(&mut tests);
        // Two folders may each have a test of one name.
        number_repeats(&mut tests, |test| &mut test.name);
        let mut listing = Self::default();
        for (index, test) in tests.iter().enumerate() {
            listing.positions.insert(test.name.clone(), index);
            for fixture in test.properties.kept_fixtures() {
                listing.keepers.entry(fixture.clone()).or_default().push(index);
            }
        }
        Ok(Self { tests, ..listing })
    }

    pub fn position(&self, name: &str) -> Option<usize> {
        self.positions.get(name).copied()
    }

    pub fn keepers(&self, fixture: &str) -> impl Iterator<Item = usize> + use<'_> {
        self.keepers.get(fixture).into_iter().flatten().copied()
    }
}

fn read(ListedTest { name, command, properties }: ListedTest) -> Result<Test, String> {
    let properties: Map<_, _> = properties.into_iter().map(|p| (p.name, p.value)).collect();
    let properties =
        Properties::deserialize(properties).map_err(|error| format!("{name}: {error}"))?;
    Ok(Test { name, command, properties, ..Test::default() })
}

fn relate(tests: &mut [Test]) {
    let mut by_name = HashMap::<_, Vec<_>>::new();
    for (index, test) in tests.iter().enumerate() {
        by_name.entry(test.name.clone()).or_default().push(index);
    }
    for index in 0..tests.len() {
        let own = &tests[index].properties;
        let named = own.depends.iter().filter_map(|name| by_name.get(name)).flatten().copied();
        let after: BTreeSet<_> = named.filter(|other| *other != index).collect();
        let is_by_fixture = |other: &Properties| {
            other.fixtures_setup.iter().any(|name| own.fixtures_required.contains(name))
                || other.fixtures().any(|name| own.fixtures_cleanup.contains(name))
        };
        let dependencies: Vec<_> =
            after.iter().copied().filter(|at| !is_by_fixture(&tests[*at].properties)).collect();
        dependencies.iter().for_each(|other| tests[*other].dependents += 1);
        (tests[index].after, tests[index].dependencies) = (after, dependencies);
    }
}
