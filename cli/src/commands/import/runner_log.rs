//! Turns a row of `run_conformance.py`'s log into a test, with its output as the log.

use super::suites::Suites;
use crate::exit::Result;
use farm_model::{CtsRow, ImportedResult, ImportedTest, MOST_IMPORTED_LOG_BYTES, Subtest};
use farm_suites::LoggedRow;

pub fn test(logged: LoggedRow, suites: &Suites) -> Result<ImportedTest> {
    let LoggedRow { row, reading, duration, output } = logged;
    // The script drops the device type that a list puts before a row's name.
    let is_meant = |listed: &&CtsRow| {
        let name =
            listed.name.split_once(", ").filter(|(first, _)| first.starts_with("CL_DEVICE_TYPE_"));
        name.is_some_and(|(_, name)| name == row.name) && listed.options == row.options
    };
    let name = &suites.rows.iter().find(is_meant).unwrap_or(&row).name;
    let subtest = |Subtest { name, outcome, reason }| ImportedResult::new(name, outcome, reason);
    Ok(ImportedTest {
        suite: suites.cts().into(),
        group: name.clone(),
        weakened: row.weakened || output.contains("*** Wimpy mode enabled ***"),
        skipped_by_file: false,
        duration,
        result: ImportedResult::new(name.clone(), reading.outcome, reading.reason),
        subtests: reading.subtests.into_iter().map(subtest).collect(),
        log: if output.is_empty() {
            Vec::new()
        } else {
            zstd::encode_all(&*ends(output.as_bytes()), 0)?
        },
    })
}

fn ends(output: &[u8]) -> Vec<u8> {
    let (half, excess) =
        (MOST_IMPORTED_LOG_BYTES / 2, output.len().saturating_sub(MOST_IMPORTED_LOG_BYTES));
    if excess == 0 {
        return output.into();
    }
    let note = format!("\n[farm: {excess} bytes were not imported]\n");
    [&output[..half], note.as_bytes(), &output[half + excess..]].concat()
}
