//! What failures with one cause have in common, and those with different causes do not.
//!
//! A wrong merge hides a bug behind another, and a wrong split only costs a second look. So where
//! the evidence is thin, a failure stands alone.

mod frames;
mod messages;
#[cfg(test)]
mod tests;

use farm_model::{Outcome, Reading, RunId, text};
use regex::regex;

const LONGEST: usize = 300;
const NO_EVIDENCE: &str = "without saying why";

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Signature {
    pub text: String,
    /// The lab's first run with this text.
    pub first_run: RunId,
    /// That of its reference, if that failed in another way.
    pub former: Option<String>,
    /// For an unexpected failure, an expected one of the same run that has this text, and its note.
    pub known_test: Option<String>,
    pub known_note: Option<String>,
}

impl Signature {
    pub fn new(text: String) -> Box<Self> {
        Box::new(Self { text, ..Self::default() })
    }

    /// Whether another run's is of another cause. Offsets and lines move with each build, and a failure
    /// without evidence, such as an imported one, may have had any cause.
    pub fn differs_from(&self, earlier: &str) -> bool {
        let place = regex!(r"\+0x[0-9a-f]+|\.rs:[0-9]+");
        !earlier.ends_with(NO_EVIDENCE)
            && place.replace_all(&self.text, "") != place.replace_all(earlier, "")
    }
}

/// The text for a failure of a scheduled test, or of one of its subtests.
pub fn signature(reading: &Reading, test: &str, group: &str) -> String {
    let (reason, clue) = (reading.reason.as_deref().unwrap_or_default(), reading.clue.as_deref());
    let backtrace = reading.backtrace.as_deref();
    let (telling, verb) = match reading.outcome {
        Outcome::Timeout => {
            (backtrace.and_then(frames::of_hang).map(|calls| format!("hang in {calls}")), "hangs")
        }
        Outcome::Crash => (of_crash(reason, clue, backtrace.and_then(frames::of_crash)), "crashes"),
        _ => (messages::of_failure(reason, clue, test, group), "fails"),
    };
    let alone = || format!("{test} {verb} {NO_EVIDENCE}");
    // The digest keeps apart what differs only in the part that is cut.
    match telling.unwrap_or_else(alone) {
        whole if whole.chars().nth(LONGEST).is_none() => whole,
        whole => {
            let digest = blake3::hash(whole.as_bytes()).to_hex();
            format!("{} [{}]", text::shorten(&whole, LONGEST), &digest[..8])
        }
    }
}

fn of_crash(reason: &str, clue: Option<&str>, calls: Option<String>) -> Option<String> {
    if let Some(assertion) = clue.and_then(messages::assertion) {
        return Some(assertion);
    }
    let killed = regex!(r"killed by (SIG[A-Z]+)").captures(reason);
    let signal = killed.map_or("crash".into(), |found| found[1].to_owned());
    match (clue.map(messages::without_values), calls) {
        (Some(message), Some(calls)) => Some(format!("{message} in {calls}")),
        (None, Some(calls)) => Some(format!("{signal} in {calls}")),
        (message, None) => message,
    }
}
