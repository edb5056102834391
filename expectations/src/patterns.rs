//! Skips, flakes and single-thread files: one regular expression a line, and includes.

use crate::error::shown;
use crate::text_file::TextFile;
use crate::{Error, baseline, field, file};
use farm_model::pattern_set;
use regex::Regex;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

/// With none of these in a line, its dots are literal.
const SPECIAL: &str = r"\^$|?*+()[]{}";

/// The patterns of some files and of all that they include.
#[derive(Default)]
pub struct Patterns {
    pub patterns: Vec<String>,
    /// The `file:line` of each.
    pub lines: Vec<String>,
    /// The comment above each that has one.
    pub notes: BTreeMap<String, String>,
    /// The identity of each file that was read.
    pub files: BTreeSet<PathBuf>,
    /// The files that are being read, outermost first.
    open: Vec<PathBuf>,
}

impl Patterns {
    pub fn read(&mut self, path: &Path) -> Result<(), Error> {
        self.add(&TextFile::read(path)?)
    }

    fn add(&mut self, document: &TextFile) -> Result<(), Error> {
        let identity = file::identity(&document.path);
        if !self.files.insert(identity.clone()) {
            return Ok(());
        }
        self.open.push(identity);
        let padding = padding(document);
        let mut own = Vec::new();
        for (index, line) in document.lines() {
            let Some(text) = content(line, padding) else { continue };
            if text.ends_with(".txt") || text.ends_with(".txt.zst") {
                self.include(document, index, &text)?;
            } else {
                let error = |cause| Error::line(&document.path, index, cause);
                own.push((index, pattern(&text).map_err(error)?));
            }
        }
        check(&document.path, &own)?;
        let path = shown(&document.path);
        self.lines.extend(own.iter().map(|(index, _)| format!("{path}:{}", index + 1)));
        let mut notes = document.notes();
        let noted = own.iter().filter_map(|(index, own)| Some((own.clone(), notes.remove(index)?)));
        self.notes.extend(noted);
        self.patterns.extend(own.into_iter().map(|(_, pattern)| pattern));
        self.open.pop();
        Ok(())
    }

    fn include(&mut self, from: &TextFile, index: usize, name: &str) -> Result<(), Error> {
        let error = |cause| Error::line(&from.path, index, cause);
        let included = TextFile::read(&from.path.with_file_name(name)).map_err(|cause| {
            error(format!("a line that ends in .txt includes that file, but: {cause}"))
        })?;
        if self.open.contains(&file::identity(&included.path)) {
            return Err(error(format!("including {name} leads back here; remove this line")));
        }
        self.add(&included)
    }
}

/// A line that matches this name and no other.
pub fn exact(name: &str) -> String {
    let escape = |c: char| match c.is_control() {
        true => c.escape_unicode().to_string(),
        false => c.to_string(),
    };
    format!("^{}$", regex::escape(name).chars().map(escape).collect::<String>())
}

/// The delimiter with which a spreadsheet has filled every row to the same length, if it has.
fn padding(document: &TextFile) -> Option<char> {
    // Anchored lines are left out, since `update` appends them to padded files too.
    let rows = document.lines().map(|(_, line)| line.trim());
    let rows: Vec<_> = rows.filter(|row| !row.is_empty() && !row.ends_with('$')).collect();
    let fills =
        |delimiter: &char| rows.len() > 1 && rows.iter().all(|row| row.contains(*delimiter));
    [';', ','].into_iter().find(fills)
}

fn content(line: &str, padding: Option<char>) -> Option<String> {
    let text = match field::unquote(line) {
        Some((text, rest)) if field::is_padding(rest) || field::says_nothing(&text) => text,
        _ => line.trim_end_matches(|c: char| c.is_whitespace() || Some(c) == padding).into(),
    };
    (!field::says_nothing(&text)).then(|| text.trim().into())
}

fn pattern(text: &str) -> Result<String, String> {
    if let Some((_, last)) = text.rsplit_once([',', ';'])
        && baseline::is_status(last.trim_matches([' ', '"']))
    {
        return Err(format!(
            "{text:?} ends in a status; remove that, or move the line to a baseline"
        ));
    }
    Ok(expression(text))
}

/// A pattern as deqp-runner means it.
pub fn expression(text: &str) -> String {
    if text.contains(|c| SPECIAL.contains(c)) { text.into() } else { text.replace('.', r"\.") }
}

/// Compiles the patterns together, which is quick, and one by one only to find the culprit.
fn check(path: &Path, patterns: &[(usize, String)]) -> Result<(), Error> {
    let Err(together) = pattern_set(patterns.iter().map(|(_, pattern)| pattern)) else {
        return Ok(());
    };
    for (index, pattern) in patterns {
        if let Err(error) = Regex::new(pattern) {
            let error = error.to_string();
            let why = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
            let cause = format!(
                "`{pattern}` is not a regular expression: {why}; put \\ before a character that \
                 is meant literally"
            );
            return Err(Error::line(path, *index, cause));
        }
    }
    Err(Error::file(path, format!("{together} Use fewer or simpler patterns")))
}
