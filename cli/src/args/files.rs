//! Reads the text files that options name.

use crate::exit::{Failure, Result};
use farm_model::{MOST_LIST_BYTES, text};
use std::fs::File;
use std::io::Read;
use std::ops::Range;
use std::path::Path;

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
    let line = text.bytes().take(span.start).filter(|byte| *byte == b'\n').count() + 1;
    Failure::usage(format!("{}:{line}: {cause}", path.display()))
}
