//! The lines of a baseline: `name,Status[,ignored]`.

use crate::Error;
use crate::field::{self, DELIMITERS};
use crate::text_file::TextFile;
use farm_model::Expected;
use regex::regex;
use std::collections::BTreeMap;
use std::ops::Range;

/// deqp-runner's statuses. Those that excuse nothing there excuse nothing here.
const STATUSES: &[(&str, Expected)] = &[
    ("Fail", Expected::Fail),
    ("Crash", Expected::Crash),
    ("Timeout", Expected::Timeout),
    ("ExpectedFail", Expected::AnyFailure),
    ("Missing", Expected::Missing),
    ("Warn", Expected::Warn),
    ("Pass", Expected::Pass),
    ("Skip", Expected::Pass),
    ("Flake", Expected::Pass),
    ("KnownFlake", Expected::Pass),
    ("UnexpectedImprovement(Pass)", Expected::Pass),
    ("UnexpectedImprovement(Skip)", Expected::Pass),
    ("UnexpectedImprovement(Warn)", Expected::Pass),
    ("UnexpectedImprovement(Fail)", Expected::Pass),
    ("UnexpectedImprovement(Crash)", Expected::Pass),
    ("UnexpectedImprovement(Timeout)", Expected::Pass),
];

#[derive(Debug, Clone, PartialEq)]
pub struct Entry {
    pub name: String,
    pub expected: Expected,
    pub delimiter: char,
    /// The status as deqp-runner spells it.
    pub word: &'static str,
    /// What follows the status, from its delimiter on.
    pub remark: String,
    /// Where the status is in the line.
    status: Range<usize>,
}

impl Entry {
    /// The entry's line with another status, and all else as it was.
    pub fn with_status(&self, line: &str, expected: Expected) -> String {
        let mut edited = line.to_owned();
        edited.replace_range(self.status.clone(), expected.into());
        let reads_back =
            matches!(parse(&edited), Ok(Some(e)) if e.name == self.name && e.expected == expected);
        if reads_back { edited } else { self::line(&self.name, expected, self.delimiter) }
    }
}

/// Every entry with the index of its line, by name.
pub fn entries(document: &TextFile) -> Result<BTreeMap<String, (usize, Entry)>, Error> {
    let mut entries = BTreeMap::new();
    for (index, line) in document.lines() {
        let error = |cause| Error::line(&document.path, index, cause);
        let Some(entry) = parse(line).map_err(error)? else { continue };
        if let Some((first, Entry { name, .. })) =
            entries.insert(entry.name.clone(), (index, entry))
        {
            return Err(error(format!("{name:?} is on line {} too; keep one", first + 1)));
        }
    }
    Ok(entries)
}

/// Whether a line can hold this name.
pub fn can_hold(name: &str) -> bool {
    !name.is_empty() && !name.contains(['\r', '\n', '\0'])
}

/// The line for an entry, in quotes only if it would otherwise be read as something else.
pub fn line(name: &str, expected: Expected, delimiter: char) -> String {
    let plain = format!("{name}{delimiter}{expected}");
    match parse(&plain) {
        Ok(Some(entry)) if entry.name == name && !name.starts_with('\u{feff}') => plain,
        _ => format!("{}{delimiter}{expected}", field::quote(name)),
    }
}

/// Whether this is a status, spelled as deqp-runner spells it.
pub fn is_status(word: &str) -> bool {
    STATUSES.iter().any(|(status, _)| *status == word)
}

pub fn parse(line: &str) -> Result<Option<Entry>, String> {
    if field::says_nothing(line) {
        return Ok(None);
    }
    let entry = match field::unquote(line) {
        None => unquoted(line)?,
        Some((name, rest)) => match entry_at(line, line.len() - rest.len()) {
            Some(entry) => Entry { name, ..entry },
            None if field::says_nothing(&name)
                && (name.contains('#') || field::is_padding(rest)) =>
            {
                return Ok(None);
            }
            // A spreadsheet that expects another delimiter keeps the whole line in one cell.
            None if field::is_padding(rest) => {
                return Ok(parse(&name)?.map(|entry| Entry { status: 0..line.len(), ..entry }));
            }
            None => unquoted(line)?,
        },
    };
    if entry.name.is_empty() {
        return Err("there is no test name before the status".into());
    }
    Ok(Some(entry))
}

/// Finds the status from the right, since a name may hold delimiters.
fn unquoted(line: &str) -> Result<Entry, String> {
    let mut readings: Vec<_> =
        line.match_indices(DELIMITERS).filter_map(|(at, _)| entry_at(line, at)).collect();
    // Beside `Fail`, a `skip` or `crash` is part of the name or of a remark.
    let is_exact = |entry: &Entry| is_status(first_word(&line[entry.status.clone()]));
    if readings.iter().any(is_exact) {
        readings.retain(is_exact);
    }
    match &readings[..] {
        [] => Err(format!(
            "{:?} has no status; write NAME,STATUS with Fail, Crash, Timeout, ExpectedFail or \
             Pass, or begin a comment with #",
            farm_model::text::shorten(line.trim(), 100)
        )),
        // What follows is ignored, and here it only says the same again.
        [first, rest @ ..] if rest.iter().all(|other| other.expected == first.expected) => {
            Ok(first.clone())
        }
        // deqp-runner would take the first.
        [first, .., last] if !first.name.contains(first.delimiter) => Err(format!(
            "both {} and {} could be the status; remove one, or put the name in double quotes",
            &line[first.status.clone()],
            &line[last.status.clone()]
        )),
        [.., last] => Ok(last.clone()),
    }
}

/// The entry that the line is if a status follows the delimiter at `at`.
fn entry_at(line: &str, at: usize) -> Option<Entry> {
    let delimiter = line[at..].chars().next()?;
    let rest = line[at + 1..].trim_start_matches(|c| is_wrapping(c) && c != delimiter);
    let word = first_word(rest);
    let (spelling, expected) =
        STATUSES.iter().find(|(status, _)| status.eq_ignore_ascii_case(word))?;
    // In `name,<tab>Fail` the tab is padding.
    if delimiter == '\t' && line[..at].trim_end().ends_with([',', ';']) {
        return None;
    }
    let start = line.len() - rest.len();
    // The one remark that has a meaning. deqp-runner ignores it, and reads the line as the row's.
    let at_exit = regex!(r#"(?i)^[ "]*[,;\t][\s"]*at exit\b"#);
    let (expected, length) = match (expected, at_exit.find(&rest[word.len()..])) {
        (Expected::Crash, Some(remark)) => (Expected::CrashAtExit, word.len() + remark.len()),
        (Expected::Timeout, Some(remark)) => (Expected::TimeoutAtExit, word.len() + remark.len()),
        _ => (*expected, word.len()),
    };
    let name = line[..at].trim().into();
    let remark = rest[word.len()..].into();
    Some(Entry { name, expected, delimiter, word: spelling, remark, status: start..start + length })
}

fn first_word(text: &str) -> &str {
    text.split([',', ';', '\t', '#']).next().unwrap_or_default().trim_end_matches(is_wrapping)
}

fn is_wrapping(c: char) -> bool {
    c.is_whitespace() || c == '"'
}
