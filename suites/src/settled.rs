//! The launch of a test whose listing has already shown that it skips.

use crate::program::SHELL;
use crate::{Event, Exit, Launch, Reader};
use farm_model::{CommandLine, Outcome, Reading};

struct Skip(String);

/// The agent starts a process for every test, so this one gets a process that does nothing.
pub fn skip(reason: &str) -> Launch {
    let arguments = vec!["-c".into(), ":".into()];
    let command = CommandLine { program: SHELL.into(), arguments, ..CommandLine::default() };
    Launch { command, reader: Box::new(Skip(reason.into())) }
}

impl Reader for Skip {
    fn line(&mut self, _: &str) -> Vec<Event> {
        Vec::new()
    }

    fn finish(&mut self, _: Exit) -> Vec<Event> {
        vec![Event::Ended(0, Reading::new(Outcome::Skip, &self.0))]
    }
}
