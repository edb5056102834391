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
            let heap = r"^corrupted [sd]|^double free|^(?:free|malloc|realloc)\(\): ";
            Regex::new(&format!(r"(?-u:\b)error: |({fatal}|{heap})"))
                .expect("the pattern is constant")
        });
        let Some(found) = CLUE.is_match(line).then(|| CLUE.captures(line)).flatten() else {
            return;
        };
        let line: String = text::shorten(line.trim(), CHARACTERS).into();
        match found.get(1) {
            // Rust panics once more if the first cannot leave a function that C has called.
            Some(_) if self.fatal.as_ref().is_some_and(|last| last.contains("panicked at ")) => {}
            Some(_) => self.fatal = Some(line),
            // A test names an OpenCL error code so.
            None if line.contains("error: CL_") => {}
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

#[cfg(test)]
mod tests {
    use super::*;

    fn clue(outcome: Outcome, output: &str) -> Option<String> {
        let (mut clues, mut reading) = (Clues::default(), Reading::new(outcome, ""));
        output.lines().for_each(|line| clues.note(line));
        clues.add_to(&mut reading);
        reading.clue
    }

    #[test]
    fn an_error_code_is_no_compiler_message() {
        let code = "Unexpected CL error: CL_BUILD_PROGRAM_FAILURE -11";
        assert_eq!(clue(Outcome::Fail, code), None);
        let output = format!("{code}\na.cl:1: error: no such type");
        assert_eq!(clue(Outcome::Fail, &output).unwrap(), "a.cl:1: error: no such type");
    }

    #[test]
    fn a_crash_keeps_what_the_allocator_said() {
        let said = "corrupted size vs. prev_size";
        assert_eq!(clue(Outcome::Crash, &format!("running\n{said}")).unwrap(), said);
    }
}
