//! CMake's regular expressions. They are matched against a test's whole output, which is not kept.

use crate::reason::quote;
use regex_automata::hybrid::LazyStateID;
use regex_automata::hybrid::dfa::{Cache, DFA};
use regex_automata::util::{start, syntax};
use std::iter::Peekable;

/// A search for one expression, through the output as it comes.
pub struct Search {
    pub expression: String,
    /// The line in which the first match ended.
    found: Option<String>,
    automaton: DFA,
    cache: Cache,
    state: LazyStateID,
}

const ENDURES: &str = "the automaton is set never to give up";

impl Search {
    pub fn new(expression: &str) -> Result<Self, String> {
        let syntax = syntax::Config::new().unicode(false).utf8(false).dot_matches_new_line(true);
        let build = |pattern: String| {
            let lenient = DFA::config().skip_cache_capacity_check(true);
            DFA::builder().configure(lenient).syntax(syntax).build(&pattern).ok()
        };
        let automaton = translate(expression).and_then(build).ok_or_else(|| {
            format!("{} is no regular expression of CMake's; correct it", quote(expression))
        })?;
        let mut cache = automaton.create_cache();
        let state = automaton.start_state(&mut cache, &start::Config::new()).expect(ENDURES);
        Ok(Self { expression: quote(expression), found: None, automaton, cache, state })
    }

    pub fn line(&mut self, line: &str) {
        // For `ctest`, a NUL ends a line too.
        let mut bytes = line.bytes().map(|byte| if byte == 0 { b'\n' } else { byte }).chain(*b"\n");
        let mut ends_a_match = |byte| {
            self.state =
                self.automaton.next_state(&mut self.cache, self.state, byte).expect(ENDURES);
            self.state.is_match()
        };
        if self.found.is_none() && bytes.any(&mut ends_a_match) {
            self.found = Some(quote(line));
        }
    }

    /// The line that matched, if any did. It is empty for a match that only the output's end completes.
    pub fn finish(mut self) -> Option<String> {
        let last = self.automaton.next_eoi_state(&mut self.cache, self.state).expect(ENDURES);
        self.found.or(last.is_match().then(String::new))
    }
}

/// In CMake's dialect, braces are ordinary, and a backslash only ever quotes: `\d` is the letter.
fn translate(expression: &str) -> Option<String> {
    let (mut pattern, mut bytes) = (String::new(), expression.bytes().peekable());
    let mut may_repeat = false;
    while let Some(byte) = bytes.next() {
        match byte {
            b'*' | b'+' | b'?' if !may_repeat => return None,
            b'*' | b'+' | b'?' | b'^' | b'$' | b'.' | b'(' | b')' | b'|' => {
                pattern.push(byte.into())
            }
            b'[' => pattern += &class(&mut bytes)?,
            b'\\' => pattern += &literal(bytes.next()?),
            _ => pattern += &literal(byte),
        }
        may_repeat = !b"*+?(|".contains(&byte);
    }
    Some(pattern)
}

/// What follows `[`. There a backslash is ordinary, and so is a first `]`.
fn class(bytes: &mut Peekable<impl Iterator<Item = u8>>) -> Option<String> {
    let mut class = String::from(if bytes.next_if_eq(&b'^').is_some() { "[^" } else { "[" });
    let mut last = bytes.next()?;
    class += &literal(last);
    loop {
        let byte = bytes.next()?;
        if byte == b']' {
            return Some(class + "]");
        }
        let end = bytes.next_if(|end| byte == b'-' && *end != b']');
        if end.is_some() {
            class += &format!("{}-", literal(last));
        }
        last = end.unwrap_or(byte);
        class += &literal(last);
    }
}

fn literal(byte: u8) -> String {
    format!(r"\x{byte:02x}")
}
