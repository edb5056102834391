//! What `{test}` and the like stand for in a command.

use farm_model::BUILD_FOLDER;
use regex::{Captures, Regex};
use std::fmt::Display;
use std::sync::LazyLock;

pub const TEST: &str = "{test}";
pub const DEVICE_INDEX: &str = "{device_index}";
pub const DEVICE_NAME: &str = "{device_name}";

/// A shell's `${test}` is matched too, so that it can be left alone.
static WORD: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\$?\{[a-z_]+\}").expect("valid"));

/// In one pass, so that a value is never searched again. Other braces stay as they are.
pub fn fill(text: &str, values: &[(&str, &dyn Display)]) -> String {
    let value = |found: &Captures| {
        let known = values.iter().find(|(placeholder, _)| *placeholder == &found[0]);
        known.map_or_else(|| found[0].to_owned(), |(_, value)| value.to_string())
    };
    WORD.replace_all(text, value).into_owned()
}

pub fn mentions(text: &str, placeholder: &str) -> bool {
    WORD.find_iter(text).any(|found| found.as_str() == placeholder)
}

/// A placeholder for free text that stands in a shell's script, where that text would be code.
pub fn in_script(words: &[String]) -> Option<&'static str> {
    let is_shell = |word: &String| {
        ["sh", "bash", "dash", "ksh", "zsh"].contains(&word.rsplit('/').next().unwrap_or(word))
    };
    let takes_script =
        |word: &String| word.starts_with('-') && !word.starts_with("--") && word.contains('c');
    let after_shell = words.iter().skip_while(|word| !is_shell(word));
    let script =
        after_shell.skip_while(|word| !takes_script(word)).find(|w| !w.starts_with('-'))?;
    [TEST, DEVICE_NAME, BUILD_FOLDER].into_iter().find(|placeholder| mentions(script, placeholder))
}
