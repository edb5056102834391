//! Reads the text files that options name.

use crate::exit::{Failure, Result};
use farm_model::{CtsRow, MOST_LIST_BYTES, SuiteEntry, TestList, text};
use std::fs::File;
use std::io::Read;
use std::ops::Range;
use std::path::{Path, PathBuf};

/// No such file may be larger than a list, and nothing beyond that is read.
pub fn read_text(path: &Path) -> Result<String> {
    let refuse = |cause| Failure::usage(format!("cannot read {}: {cause}", path.display()));
    let mut bytes = Vec::new();
    let read = |file: File| file.take(MOST_LIST_BYTES as u64 + 1).read_to_end(&mut bytes);
    File::open(path).and_then(read).map_err(|error| refuse(error.to_string()))?;
    if bytes.len() > MOST_LIST_BYTES {
        let limit = MOST_LIST_BYTES >> 20;
        return Err(refuse(format!(
            "it is larger than the limit of {limit} MiB ({MOST_LIST_BYTES} bytes)"
        )));
    }
    Ok(text::decode(&bytes).into())
}

/// `span` is in bytes of the file's text.
pub fn error_at(path: &Path, text: &str, span: Range<usize>, cause: &str) -> Failure {
    Failure::usage(format!("{}:{}: {cause}", path.display(), text::line_at(text, span.start)))
}

pub fn read_list(path: &Path) -> Result<TestList> {
    let list = TestList { file_name: path.display().to_string(), text: read_text(path)? };
    farm_suites::cts_rows(&list).map_err(Failure::usage)?;
    Ok(list)
}

/// A shell leaves a tilde alone after `=`, and no shell has seen a path in a file.
pub fn with_home(path: &Path) -> PathBuf {
    let home = path.strip_prefix("~").ok().zip(std::env::home_dir());
    home.map_or(path.into(), |(rest, home)| home.join(rest))
}

/// The rows of a list, if there is one, each with this before its name.
pub fn rows_of(list: Option<&TestList>, prefix: &str) -> Result<Vec<CtsRow>> {
    let rows = list.map(farm_suites::cts_rows).transpose().map_err(Failure::usage)?;
    let rename = |row: CtsRow| CtsRow { name: format!("{prefix}{}", row.name), ..row };
    Ok(rows.into_iter().flatten().map(rename).collect())
}

/// The rows of a run's own list, and of its entries' lists.
pub fn rows_of_run(list: Option<&TestList>, entries: &[SuiteEntry]) -> Result<Vec<CtsRow>> {
    let mut rows = rows_of(list, "")?;
    for entry in entries {
        rows.extend(rows_of(entry.list.as_ref(), &entry.prefix)?);
    }
    Ok(rows)
}
