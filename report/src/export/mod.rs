//! `--out DIR`: a run as files for other tools.

mod conformance;
mod cts_json;
mod deqp;
mod folder;
mod json;
pub(crate) mod junit;
mod logs;
pub(crate) mod markdown;
mod names;
mod spreadsheet;
mod submission;
mod trace;

pub use folder::clear_export;
pub use json::{reference_json, result_json, target_json};
pub use submission::Submission;

use crate::html::write_index;
use farm_model::{Attempt, AttemptId, CtsRow, Process};
use farm_results::{Matrix, TestResult};
use folder::ExportFolder;
use logs::SavedLogs;
use std::io::{self, Write};
use std::path::Path;

/// Where an export gets what a matrix does not hold.
pub trait Logs {
    /// Fails with [`io::ErrorKind::NotFound`] if the log is not kept.
    fn copy_log(&mut self, attempt: AttemptId, out: &mut dyn Write) -> io::Result<()>;

    /// The process that the attempt ran in, if its end was reported.
    fn process(&mut self, attempt: &Attempt) -> io::Result<Option<Process>>;
}

/// Writes every report into `dir`, in place of an earlier export.
///
/// If logs cannot be fetched, all that does not need them is still written before this fails.
/// `rows` are those of the run's lists.
pub fn write_all(
    matrix: &Matrix,
    rows: &[CtsRow],
    logs: &mut dyn Logs,
    dir: &Path,
) -> io::Result<()> {
    let mut folder = ExportFolder::open(dir)?;
    let folders = names::column_folders(&matrix.run.columns);
    let columns = matrix.results_by_column();

    let mut saved = SavedLogs::default();
    let fetched = saved.fetch(matrix, &folders, logs, &mut folder);
    folder.write("results.json", |out| json::write(matrix, &folders, &saved, out))?;
    folder.write("junit.xml", |out| junit::write(&matrix.run, &columns, &saved, dir, out))?;
    let log_of = |result: &TestResult| saved.of(result.telling_attempt()?);
    folder.write("index.html", |out| write_index(matrix, log_of, dir, out))?;
    folder.write("matrix.csv", |out| spreadsheet::write(matrix, out))?;
    folder.write("summary.md", |out| markdown::write(matrix, out))?;
    folder.write("trace.json", |out| trace::write(matrix, out))?;
    for (place, results) in folders.iter().zip(&columns) {
        let lines = deqp::lines(results);
        folder.write(&format!("{place}/results.csv"), |out| deqp::results(&lines, out))?;
        folder.write(&format!("{place}/failures.csv"), |out| deqp::failures(&lines, out))?;
    }
    fetched?;

    for (place, results) in folders.iter().zip(&columns) {
        for (name, file) in cts_json::files(results, rows, logs)? {
            folder.write(&format!("{place}/cts/{name}.json"), |out| file.write(out))?;
        }
    }
    if matrix.run.conformance {
        let submission = Submission::new(matrix, rows);
        for ((place, results), column) in folders.iter().zip(&columns).zip(&matrix.run.columns) {
            let details = format!("{place}/submission_details.txt");
            folder.write(&details, |out| conformance::details(column, &submission, out))?;
            let log = format!("{place}/conformance.log");
            folder.write(&log, |out| conformance::log(&matrix.run, column, results, logs, out))?;
        }
    }
    Ok(())
}
