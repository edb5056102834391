//! Reads the text files that options name.

use crate::exit::{Failure, Result};
use farm_model::text;
use std::path::Path;

pub fn read_text(path: &Path) -> Result<String> {
    match std::fs::read(path) {
        Ok(bytes) => Ok(text::decode(&bytes).into()),
        Err(error) => Err(Failure::usage(format!("cannot read {}: {error}", path.display()))),
    }
}
