//! What is left of an error message without what changes from test to test.

use regex::{Regex, regex};
use std::collections::BTreeSet;
use std::sync::LazyLock;

/// Any failure could say these.
const EMPTY_WORDS: &str = "a an and are at be but by did does error errors expected fail failed \
    failing failure for from got has in is it log no not of on result results see status subtest \
    subtests test testing tests the to was were with exited after last";
/// A message needs this many other words to tell of a cause.
const LEAST_WORDS: usize = 2;

/// Without places in files, paths and numbers. A digit within a name stays.
pub fn without_values(message: &str) -> String {
    static VALUE: LazyLock<Regex> = LazyLock::new(|| {
        let number =
            r"-?\b(0x[0-9a-fA-F.]+(p[-+]?[0-9]+)?|[0-9][0-9.]*(e[-+]?[0-9]+)?[a-z0-9]*|nan|inf)\b";
        Regex::new(&format!(r"\B/[^\s'\x22]+|{number}([,x ]+{number})*")).expect("it is constant")
    });
    let place = regex!(r"( from | at )?[^\s(]+\.[a-z]+:[0-9]+(:[0-9]+)?:?");
    let message = place.replace_all(message, "");
    Vec::from_iter(VALUE.replace_all(&message, "#").split_whitespace()).join(" ")
}

/// A C assertion or a Rust panic. Each names its place, and so needs no frame beside it.
pub fn assertion(clue: &str) -> Option<String> {
    let in_c = regex!(r"([^\s/:]+):[0-9]+: (?:(.*): )?Assertion (`.*') failed");
    if let Some(found) = in_c.captures(clue) {
        let name = regex!(r"([\w:~]+)(\(|$)");
        let function = found.get(2).and_then(|whole| name.captures(whole.as_str()));
        let function = function.map(|name| format!(" in {}", &name[1])).unwrap_or_default();
        return Some(format!("assertion {} failed{function} ({})", &found[3], &found[1]));
    }
    let found = regex!(r"panicked at (?:'(.*)', )?\S*?([^\s/]+\.rs:[0-9]+)").captures(clue)?;
    let message = found.get(1).map(|text| format!(": {}", without_values(text.as_str())));
    Some(format!("panic at {}{}", &found[2], message.unwrap_or_default()))
}

/// For a test that has said itself that it failed.
pub fn of_failure(reason: &str, clue: Option<&str>, test: &str, group: &str) -> Option<String> {
    let build = regex!(r"(?i)build|compil|link|[0-9]: (fatal )?error: |error: \S+:[0-9]");
    let compiler =
        clue.filter(|_| build.is_match(reason)).and_then(|clue| clue.split_once("error: "));
    if let Some((_, message)) = compiler {
        return Some(format!("compiler error: {}", without_values(message)));
    }
    let message = without_values(&without_name(reason.trim_start_matches("ERROR:"), test));
    let message = message.trim_start_matches([':', ' ']).to_owned();
    let code = regex!(
        r"\bCL_(INVALID_\w+|OUT_OF_\w+|\w+_(FAILURE|NOT_AVAILABLE|NOT_FOUND|NOT_SUPPORTED))\b"
    );
    let codes: Vec<_> = code.find_iter(&message).map(|code| code.as_str()).collect();
    let demand = regex!(r"(?i)expect|should|supposed|must|not return|failed to return");
    let says_expected = demand.is_match(&message);
    match (regex!(r"\bcl[A-Z]\w+").find(&message), &codes[..]) {
        // Without its compiler's message, one failed build looks like any other.
        (_, [code]) if code.ends_with("PROGRAM_FAILURE") && !says_expected => None,
        (Some(call), [code]) if !says_expected => Some(format!("{} returns {code}", call.as_str())),
        (Some(_), _) | (_, [_, ..]) => Some(message),
        // What went wrong is in the lines that it introduces.
        _ if message.ends_with(':') => None,
        // The same words about wrong values mean other things in another part of a suite.
        _ => says_something(&message).then(|| format!("{group}: {message}")),
    }
}

fn without_name(message: &str, test: &str) -> String {
    let name = test.rsplit('@').next().unwrap_or(test);
    let is_part = |c: char| c.is_alphanumeric() || c == '_';
    let words = message.split_inclusive(|c| !is_part(c)).map(|piece| {
        let word = piece.trim_end_matches(|c| !is_part(c));
        let is_own = word.strip_prefix("test_").unwrap_or(word).eq_ignore_ascii_case(name);
        if is_own { &piece[word.len()..] } else { piece }
    });
    words.collect()
}

fn says_something(message: &str) -> bool {
    let message = message.to_lowercase();
    let words = message.split(|c: char| !c.is_alphanumeric()).filter(|word| word.len() > 1);
    let words = words.filter(|word| EMPTY_WORDS.split(' ').all(|empty| empty != *word));
    BTreeSet::from_iter(words).len() >= LEAST_WORDS
}
