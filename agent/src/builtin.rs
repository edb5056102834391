//! The adapter of the built-in suite, whose tests run in a child process of this program.

use crate::internal;
use farm_kernels::{Message, catalogue};
use farm_model::{Isolation, ListRequest, Outcome, Reading, SuiteError, TestSpec};
use farm_suites::{Adapter, Batch, Context, Event, Exit, Launch, Reader};
use std::collections::BTreeSet;
use std::time::Duration;

/// Wide enough for a simulator with a cold compiler cache.
const TIME_LIMIT: Duration = Duration::from_secs(120);
const TYPICAL_DURATION: Duration = Duration::from_millis(300);

pub struct Builtin {
    program: String,
    tests: Vec<TestSpec>,
    names: BTreeSet<String>,
}

impl Builtin {
    pub fn new(program: String) -> Self {
        let spec = |test: farm_kernels::TestInfo| {
            let name = format!("{}@{}", test.group, test.name);
            TestSpec {
                case: name.clone(),
                name,
                group: test.group.into(),
                isolation: if test.exclusive { Isolation::Hardware } else { Isolation::None },
                time_limit: TIME_LIMIT,
                typical_duration: TYPICAL_DURATION,
                claims: test.claims.iter().map(ToString::to_string).collect(),
                ..TestSpec::default()
            }
        };
        let tests: Vec<_> = catalogue().into_iter().map(spec).collect();
        Self { program, names: tests.iter().map(|test| test.name.clone()).collect(), tests }
    }
}

impl Adapter for Builtin {
    fn build(&self) -> Result<String, SuiteError> {
        Ok(env!("BUILTIN_BUILD").into())
    }

    fn list(&self, _: &ListRequest, _: &Context) -> Result<Vec<TestSpec>, SuiteError> {
        Ok(self.tests.clone())
    }

    fn launch(&self, batch: &Batch, context: &Context) -> Result<Launch, SuiteError> {
        if let Some(unknown) = batch.cases.iter().find(|case| !self.names.contains(**case)) {
            return Err(SuiteError::BadInput(format!(
                "the built-in suite has no test {unknown:?}"
            )));
        }
        let cases: Vec<_> = batch.cases.iter().map(ToString::to_string).collect();
        let mut command =
            internal::device_command(&self.program, "builtin", context.device, batch.seed);
        command.arguments.extend(cases.clone());
        Ok(Launch {
            command,
            reader: Box::new(MessageReader { cases, running: None, ended: BTreeSet::new() }),
        })
    }
}

struct MessageReader {
    cases: Vec<String>,
    running: Option<usize>,
    ended: BTreeSet<usize>,
}

impl Reader for MessageReader {
    fn line(&mut self, line: &str) -> Vec<Event> {
        let position = |name: &str| {
            self.cases.iter().position(|case| case == name).filter(|at| !self.ended.contains(at))
        };
        let event = match Message::parse(line) {
            Some(Message::Started(name)) => {
                self.running = position(&name);
                self.running.map(Event::Started)
            }
            Some(Message::Ended(name, reading)) => position(&name).map(|position| {
                self.running = None;
                self.ended.insert(position);
                Event::Ended(position, reading)
            }),
            None => None,
        };
        event.into_iter().collect()
    }

    fn finish(&mut self, exit: Exit) -> Vec<Event> {
        let how = exit.describe();
        let event = match self.running {
            Some(position) => Event::Ended(position, exit.fault("", None)),
            None if self.ended.is_empty() => Event::Ended(
                0,
                Reading::new(Outcome::NotRun, format!("{how} before the test began")),
            ),
            None if exit == Exit::Code(0) => return Vec::new(),
            None => Event::LateFault(exit.fault("after its last result", None)),
        };
        vec![event]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What the runner prints for a test that it does not know, which needs no driver.
    fn marker_lines() -> Vec<String> {
        let selection = farm_kernels::Selection {
            platform_index: 99,
            index: 0,
            device_name: String::new(),
            seed: 0,
        };
        let mut output = Vec::new();
        farm_kernels::run(&selection, &["a@b".into()], &mut output).unwrap();
        String::from_utf8(output).unwrap().lines().map(Into::into).collect()
    }

    proptest::proptest! {
        #[test]
        fn a_test_ends_once_whatever_surrounds_or_repeats_its_markers(
            lines in proptest::collection::vec((".{0,20}", proptest::option::of(proptest::sample::select(marker_lines()))), 0..8),
        ) {
            let mut reader = MessageReader { cases: vec!["a@b".into()], running: None, ended: BTreeSet::new() };
            let mut events = Vec::new();
            for (noise, marker) in lines {
                let marker = marker.unwrap_or_default();
                proptest::prop_assert_eq!(Message::parse(&format!("{noise}{marker}")), Message::parse(&marker));
                events.extend(reader.line(&format!("{noise}{marker}")));
            }
            events.extend(reader.finish(Exit::Code(0)));
            proptest::prop_assert_eq!(events.iter().filter(|event| matches!(event, Event::Ended(..))).count(), 1);
        }
    }
}
