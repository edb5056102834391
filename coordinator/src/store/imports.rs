//! Finds imported runs again, and the times that they have brought.

use super::{Result, Store};
use crate::scheduler::PlannedTest;
use farm_model::{ImportedTest, RunId, TestSpec, from_micros};
use std::collections::HashMap;
use std::time::Duration;

/// What the catalogue has as an imported test's command, by whether the test is weakened.
const COMMANDS: [&str; 2] = ["(imported)", "(imported, weakened)"];

/// An imported test as the catalogue takes it. Its command is unknown, so it goes by its name.
pub fn imported_test(test: &ImportedTest) -> PlannedTest {
    let spec = TestSpec {
        name: test.result.name.clone(),
        group: test.group.clone(),
        command: COMMANDS[usize::from(test.weakened)].into(),
        case: test.result.name.clone(),
        weakened: test.weakened,
        ..TestSpec::default()
    };
    PlannedTest { suite: test.suite.as_str().into(), spec: spec.into(), ..PlannedTest::default() }
}

/// By suite, name and whether the test was weakened.
pub struct ImportedTimes(HashMap<(String, String, bool), Duration>);

impl ImportedTimes {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// A file may not have said that a test was weakened, so a weakened one takes either time.
    pub fn of(&self, suite: &str, name: &str, weakened: bool) -> Option<Duration> {
        let find = |weakened| self.0.get(&(suite.into(), name.into(), weakened)).copied();
        find(weakened).or_else(|| find(false))
    }
}

impl Store {
    /// The run in which the target has got the results that have this digest.
    pub async fn imported_run(&self, target: &str, digest: &str) -> Result<Option<RunId>> {
        let query = sqlx::query_scalar(
            "SELECT c.run FROM run_columns c JOIN runs ON runs.id = c.run \
             WHERE c.target = $1 AND c.detail LIKE $2 LIMIT 1",
        );
        let query = query.bind(target).bind(format!("%\"imported\":\"{digest}\"%"));
        Ok(query.fetch_optional(&self.readers).await?.map(RunId))
    }

    /// The target's latest run that was not imported.
    pub async fn last_own_run(&self, target: &str) -> Result<Option<RunId>> {
        let query = sqlx::query_scalar(
            "SELECT run FROM run_columns WHERE target = $1 AND detail NOT LIKE '%\"imported\":\"%' \
             ORDER BY run DESC LIMIT 1",
        );
        Ok(query.bind(target).fetch_optional(&self.readers).await?.map(RunId))
    }

    /// A time on one target outranks that on the next.
    pub async fn imported_times(&self, targets: Vec<&str>) -> Result<ImportedTimes> {
        let mut times = HashMap::new();
        for target in targets.into_iter().rev() {
            let query = sqlx::query_as::<_, (String, String, i64, i64)>(
                "SELECT t.suite, t.name, t.weakened, g.typical FROM timings g \
                 JOIN tests t ON t.id = g.execution WHERE g.target = $1 AND t.command IN ($2, $3)",
            );
            let query = query.bind(target).bind(COMMANDS[0]).bind(COMMANDS[1]);
            for (suite, name, weakened, time) in query.fetch_all(&self.readers).await? {
                times.insert((suite, name, weakened != 0), from_micros(time));
            }
        }
        Ok(ImportedTimes(times))
    }
}
