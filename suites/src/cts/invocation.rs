//! A binary with its arguments, checked to reach nothing outside the suite.

use crate::program::stays_inside;
use crate::reason::quote;
use std::fmt;
use std::str::FromStr;

pub const CACHE_PATH: &str = "--compilation-cache-path";
pub const COMPILER: &str = "--compilation-program";
pub const VALIDATOR: &str = "--spirv-validator";

/// The options whose value is a program or a path.
pub const PATH_OPTIONS: &[&str] = &[
    CACHE_PATH,
    COMPILER,
    VALIDATOR,
    "--spirv-binaries-path",
    "--include-test-directory",
    "--second-include-test-directory",
];

#[derive(Debug, Clone, PartialEq)]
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
        if let Some(option) = arguments.last().filter(|last| PATH_OPTIONS.contains(&last.as_str()))
        {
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
        let names_a_path = |(position, word): &(usize, &String)| {
            let next = self.arguments.get(position + 1).map(String::as_str);
            let stays_here = *word == CACHE_PATH && next == Some(".");
            (PATH_OPTIONS.contains(&word.as_str()) && !stays_here)
                || word.contains('/')
                || word.contains("..")
        };
        self.arguments.iter().enumerate().find(names_a_path).map(|(_, word)| word.as_str())
    }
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
