//! The manual says what the product does.

mod driver;
mod guides;
mod output;
mod reader;
mod references;

use std::path::{Path, PathBuf};

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap().into()
}

fn page(path: &Path) -> String {
    std::fs::read_to_string(path).unwrap()
}
