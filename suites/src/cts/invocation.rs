//! A binary with its arguments, checked to reach nothing outside the suite.

use crate::program::stays_inside;
use crate::reason::quote;
use std::fmt;
use std::str::FromStr;

pub const CACHE_PATH: &str = "--compilation-cache-path";
pub const COMPILER: &str = "--compilation-program";
pub const VALIDATOR: &str = "--spirv-validator";

/// The options whose value is a program, or a path that is written to.
const PROGRAM_OPTIONS: &[&str] = &[CACHE_PATH, COMPILER, VALIDATOR];
/// The options whose value is a folder that tests read.
const INPUT_OPTIONS: &[&str] =
    &["--spirv-binaries-path", "--include-test-directory", "--second-include-test-directory"];

pub fn takes_a_path(option: &str) -> bool {
    PROGRAM_OPTIONS.contains(&option) || INPUT_OPTIONS.contains(&option)
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Invocation {
    /// Relative to `test_conformance`.
    pub path: String,
    pub arguments: Vec<String>,
}

impl FromStr for Invocation {
    type Err = String;

    fn from_str(command: &str) -> Result<Self, String> {
        if let Some(c) = command.chars().find(|c| !c.is_whitespace() && !is_plain(*c)) {
            return Err(format!(
                "the command {:?} holds {c:?}, which a shell could act on; use plain words",
                quote(command)
            ));
        }
        let mut words = command.split_whitespace();
        let path = words.next().unwrap_or_default().trim_start_matches("./").to_owned();
        // The CTS's Python scripts run whatever their arguments name.
        if !stays_inside(&path) || path.ends_with(".py") {
            return Err(format!(
                "{:?} is no test binary inside the suite; give its path from test_conformance, \
                 such as api/test_api",
                quote(&path)
            ));
        }
        let arguments: Vec<String> = words.map(String::from).collect();
        if let Some(word) = arguments.iter().find(|word| picks_a_device(word)) {
            return Err(format!(
                "the argument {:?} picks a device; remove it, and use --device or a first column \
                 such as CL_DEVICE_TYPE_GPU",
                quote(word)
            ));
        }
        if let Some(option) = arguments.last().filter(|last| takes_a_path(last)) {
            return Err(format!("{option} has no value; add one"));
        }
        Ok(Self { path, arguments })
    }
}

impl fmt::Display for Invocation {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.path)?;
        self.arguments.iter().try_for_each(|argument| write!(f, " {argument}"))
    }
}

impl Invocation {
    pub fn file_name(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or_default()
    }

    /// The binary less its `test_`.
    pub fn binary(&self) -> &str {
        self.file_name().strip_prefix("test_").unwrap_or(self.file_name())
    }

    pub fn has(&self, argument: &str) -> bool {
        self.arguments.iter().any(|word| word == argument)
    }

    /// The value that the harness ends up with.
    pub fn value_of(&self, option: &str) -> Option<&str> {
        self.arguments.windows(2).rfind(|pair| pair[0] == option).map(|pair| pair[1].as_str())
    }

    /// The first argument that needs the agent's consent. Every word is looked at, wherever it
    /// stands, since binaries and versions disagree on which words are values.
    pub fn path_option(&self) -> Option<&str> {
        let mut words = self.arguments.iter().map(String::as_str).peekable();
        while let Some(word) = words.next() {
            let stays_here = |value: &&str| match word {
                CACHE_PATH => *value == ".",
                _ => INPUT_OPTIONS.contains(&word) && is_inside_its_folder(value),
            };
            let names_a_path = takes_a_path(word) || word.contains('/') || word.contains("..");
            if words.next_if(stays_here).is_none() && names_a_path {
                return Some(word);
            }
        }
        None
    }
}

/// Whether a path, which must not be taken for an option, stays in the binary's own folder.
fn is_inside_its_folder(path: &str) -> bool {
    let relative = path.strip_prefix("./").unwrap_or(path).trim_end_matches('/');
    path == "." || (!path.starts_with('-') && stays_inside(relative))
}

/// The harness hands some values to `system()`, unquoted.
pub fn is_plain(c: char) -> bool {
    c.is_alphanumeric() || "_-+=.,:/%@*[]".contains(c)
}

fn picks_a_device(word: &str) -> bool {
    let index = word.strip_prefix("pid").or_else(|| word.strip_prefix("id"));
    index.is_some_and(|index| index.parse::<u32>().is_ok())
        || ["cpu", "gpu", "accelerator", "custom"].contains(&word)
        || word.starts_with("CL_DEVICE_TYPE_")
}
