//! Whether a run could be submitted to Khronos, and the package that would be.

mod full_list;

use super::{Logs, conformance};
use crate::wording::{count, some_of};
use farm_model::text::printable;
use farm_model::{CtsRow, Outcome, RunState};
use farm_results::{Matrix, TestResult};
use std::fs::Permissions;
use std::io::{self, BufWriter};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use zip::ZipWriter;
use zip::write::SimpleFileOptions;

const MOST_NAMED: usize = 5;

pub struct Submission<'a> {
    matrix: &'a Matrix,
    /// Why Khronos would not take it.
    obstacles: Vec<String>,
    /// The rows of the full list that were left out, and that the device has no use for.
    needless: Vec<String>,
}

impl<'a> Submission<'a> {
    /// `rows` are those of the run's list.
    pub fn new(matrix: &'a Matrix, rows: &[CtsRow]) -> Self {
        let mut submission = Self { matrix, obstacles: Vec::new(), needless: Vec::new() };
        if submission.has_package() {
            submission.check_list(rows);
            submission.check_results();
        } else {
            let obstacle = "it was not run with --conformance, which runs each row whole and once, on one device";
            submission.obstacles.push(obstacle.into());
        }
        submission
    }

    /// Only a conformance run has the log that a package needs.
    pub fn has_package(&self) -> bool {
        self.matrix.run.conformance && self.matrix.run.columns.len() == 1
    }

    pub fn is_fit(&self) -> bool {
        self.obstacles.is_empty()
    }

    /// One sentence, and then a line for each obstacle.
    pub fn verdict(&self) -> String {
        let id = self.matrix.run.id;
        if self.is_fit() {
            return format!(
                "Run {id} could be submitted: it has the full list, and no test failed."
            );
        }
        let lines = self.obstacles.iter().map(|obstacle| format!("\n  - {}", printable(obstacle)));
        format!("Run {id} cannot be submitted:{}", String::from_iter(lines))
    }

    /// For the form's list of skipped tests.
    pub(super) fn left_out(&self) -> String {
        self.needless.join("; ")
    }

    fn check_list(&mut self, rows: &[CtsRow]) {
        let has_run = |row: &&CtsRow| self.matrix.results.iter().any(|r| r.group == row.name);
        let rows = Vec::from_iter(rows.iter().filter(has_run));
        let gaps = full_list::gaps(&rows, &self.matrix.run.columns[0].info);
        self.needless = gaps.needless;
        self.name("its list lacks", "row", "of opencl_conformance_tests_full.csv", &gaps.missing);
    }

    fn check_results(&mut self) {
        let Matrix { run, results, .. } = self.matrix;
        match run.state {
            RunState::Finished => {}
            RunState::Running => self.obstacles.push("it has not ended".into()),
            RunState::Cancelled => self.obstacles.push("it was cancelled".into()),
        }
        if run.columns[0].slowdown > 0 {
            self.obstacles.push("it ran under a wrapper".into());
        }
        let names = |wanted: fn(&TestResult) -> bool| {
            Vec::from_iter(results.iter().filter(|result| wanted(result)).map(|r| r.name.clone()))
        };
        self.name("it has", "weakened row", "", &names(|r| r.weakened && r.found_in.is_none()));
        self.name("it has", "failure", "", &names(|r| r.outcome.is_failure() && !r.sums_up));
        let unrun = names(|r| r.outcome == Outcome::NotRun && !r.sums_up);
        self.name("it has", "row", "that did not run", &unrun);
    }

    fn name(&mut self, start: &str, noun: &str, end: &str, names: &[String]) {
        if !names.is_empty() {
            let what = format!("{start} {} {end}", count(names.len(), noun));
            self.obstacles.push(format!("{}: {}", what.trim_end(), some_of(names, MOST_NAMED)));
        }
    }

    /// Writes the form, the log and the list. The file appears whole or not at all.
    pub fn write(&self, list: &str, logs: &mut dyn Logs, path: &Path) -> io::Result<()> {
        let (run, results) = (&self.matrix.run, Vec::from_iter(&self.matrix.results));
        let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty());
        let mut partial = tempfile::Builder::new();
        let partial = partial.permissions(Permissions::from_mode(0o666));
        let mut zip =
            ZipWriter::new(BufWriter::new(partial.tempfile_in(folder.unwrap_or(".".as_ref()))?));
        let ended = crate::wording::instant(run.finished_at.unwrap_or(run.submitted_at));
        let at = ended.to_zoned_datetime(jiff::tz::TimeZone::UTC);
        let [month, day, hour, minute] =
            [at.month(), at.day(), at.hour(), at.minute()].map(|n| n as u8);
        let time = zip::DateTime::from_date_and_time(at.year() as u16, month, day, hour, minute, 0);
        let options = SimpleFileOptions::default().last_modified_time(time.unwrap_or_default());

        zip.start_file("submission_details.txt", options)?;
        conformance::details(&run.columns[0], self, &mut zip)?;
        zip.start_file("conformance.log", options.large_file(true))?;
        conformance::log(run, &run.columns[0], &results, logs, &mut zip)?;
        zip.start_file("test_list.csv", options)?;
        io::copy(&mut list.as_bytes(), &mut zip)?;
        zip.finish()?.into_inner()?.persist(path)?;
        Ok(())
    }
}
