//! What `{test}` and the like stand for in a command.

use farm_model::BUILD_FOLDER;
use regex::{Captures, Regex};
use std::sync::LazyLock;

pub const TEST: &str = "{test}";
pub const DEVICE_INDEX: &str = "{device_index}";
const DEVICE_NAME: &str = "{device_name}";

/// A shell's `${test}` is matched too, so that it can be left alone.
static WORD: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\$?\{[a-z_]+\}").expect("valid"));

pub struct Placeholders<'a> {
    pub test: &'a str,
    pub folder: &'a str,
    pub device_name: &'a str,
    pub platform_index: u32,
    pub device_index: u32,
    pub seed: u32,
}

impl Placeholders<'_> {
    /// In one pass, so that a value is never searched again. Other braces stay as they are.
    pub fn fill(&self, text: &str) -> String {
        let value = |found: &Captures| match &found[0] {
            TEST => self.test.to_owned(),
            BUILD_FOLDER => self.folder.into(),
            DEVICE_NAME => self.device_name.into(),
            DEVICE_INDEX => self.device_index.to_string(),
            "{platform_index}" => self.platform_index.to_string(),
            "{seed}" => self.seed.to_string(),
            other => other.into(),
        };
        WORD.replace_all(text, value).into_owned()
    }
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
