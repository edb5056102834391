//! Finds the script and splits it into tests.

use crate::Fallible;
use std::path::{Path, PathBuf};

pub struct Script {
    pub path: PathBuf,
    pub text: String,
}

impl Script {
    pub fn beside(program: &str) -> Fallible<Self> {
        let beside = PathBuf::from(format!("{program}.script"));
        let here = PathBuf::from(beside.file_name().unwrap_or_default());
        let path = if beside.exists() { beside } else { here };
        let text = std::fs::read_to_string(&path)
            .map_err(|error| format!("cannot read {}: {error}", path.display()))?;
        Ok(Self { path, text })
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.path.parent().unwrap_or(Path::new(".")).join(name)
    }

    /// Each line's name and actions.
    pub fn lines(&self) -> impl Iterator<Item = (&str, &str)> {
        let lines = self.text.lines().map(str::trim);
        lines.filter(|line| !line.is_empty() && !line.starts_with('#')).map(|line| {
            line.split_once(':').map_or((line, ""), |(name, actions)| (name.trim(), actions))
        })
    }

    pub fn tests(&self) -> impl Iterator<Item = (&str, &str)> {
        self.lines().filter(|(name, _)| !name.starts_with('@'))
    }
}

pub fn first_word(text: &str) -> (&str, &str) {
    let text = text.trim();
    text.split_once(' ').map_or((text, ""), |(word, rest)| (word, rest.trim()))
}
