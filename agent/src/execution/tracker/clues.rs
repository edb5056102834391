//! Keeps the lines in which a driver, not the test, says what went wrong.

use farm_model::{Outcome, Reading, text};
use regex::Regex;
use std::sync::LazyLock;

const CHARACTERS: usize = 600;

#[derive(Default)]
pub struct Clues {
    /// The last, since the process ends at it.
    fatal: Option<String>,
    /// The first, since the others follow from it.
    compiler: Option<String>,
}

impl Clues {
    pub fn note(&mut self, line: &str) {
        static CLUE: LazyLock<Regex> = LazyLock::new(|| {
            let fatal = r"Assertion .* failed|panicked at |LLVM ERROR: |UNREACHABLE executed|SUMMARY: \w+Sanitizer| what\(\): ";
            Regex::new(&format!(r"(?-u:\b)error: |({fatal})")).expect("the pattern is constant")
        });
        let Some(found) = CLUE.is_match(line).then(|| CLUE.captures(line)).flatten() else {
            return;
        };
        let line = text::shorten(line.trim(), CHARACTERS).into();
        match found.get(1) {
            // Rust panics once more if the first cannot leave a function that C has called.
            Some(_) if self.fatal.as_ref().is_some_and(|last| last.contains("panicked at ")) => {}
            Some(_) => self.fatal = Some(line),
            None => drop(self.compiler.get_or_insert(line)),
        }
    }

    pub fn add_to(&self, reading: &mut Reading) {
        reading.clue = match reading.outcome {
            Outcome::Crash => self.fatal.clone(),
            Outcome::Fail => self.compiler.clone(),
            _ => None,
        };
    }
}
