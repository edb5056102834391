//! The marker lines by which a test process reports, amid whatever the driver prints.

use farm_model::Reading;
use serde::{Deserialize, Serialize};
use std::io::{self, Write};

const MARKER: &str = "@@farm-builtin ";

/// One marker line. Names are full names: `group@name`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Message {
    Started(String),
    /// The test is over and its queue is released; so is its context, unless the next test takes it.
    Ended(String, Reading),
}

impl Message {
    /// Finds the message in a line, even after output that a driver left unterminated.
    pub fn parse(line: &str) -> Option<Self> {
        line.match_indices(MARKER)
            .find_map(|(at, _)| serde_json::from_str(&line[at + MARKER.len()..]).ok())
    }

    /// Uses one write, so that a driver's thread cannot print into the middle of the line.
    pub(crate) fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        out.write_all(format!("{MARKER}{}\n", serde_json::to_string(self)?).as_bytes())?;
        out.flush()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use farm_model::Outcome;

    #[test]
    fn a_message_is_found_after_a_drivers_output_but_not_when_cut_short() {
        let reading = Reading::new(Outcome::Fail, format!("quotes {MARKER}\"x\"\nand more"));
        let message = Message::Ended("a@b".into(), reading);
        let mut line = format!("warning: {MARKER}no newline").into_bytes();
        message.write(&mut line).unwrap();
        let line = String::from_utf8(line).unwrap();
        assert_eq!(line.lines().count(), 1);
        assert_eq!(Message::parse(&line), Some(message));
        assert_eq!(Message::parse(&line[..line.len() - 3]), None);
    }
}
