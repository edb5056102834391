//! Writes a run's reports, and its package for Khronos.

use super::submit::spec_of;
use crate::args::{RunName, rows_of_run};
use crate::client::{Client, Wanted};
use crate::exit::{Exit, Failure, Result};
use crate::terminal::{show, tell};
use farm_model::{Attempt, AttemptId, CtsRow, Process, RunId, RunSpec, text};
use farm_report::Submission;
use farm_results::Matrix;
use std::io::{self, Write};
use std::path::Path;
use tokio::runtime::Handle;
use tokio::task::block_in_place;

pub async fn run(
    client: &Client,
    name: RunName,
    out: Option<&Path>,
    package: Option<&Path>,
) -> Result {
    let matrix = client.matrix(name, Wanted { references: true, ..Wanted::default() }).await?;
    let spec = spec_of(client, matrix.run.id).await?;
    let exit = package.map_or(Ok(Exit::Success), |path| submission(client, &matrix, &spec, path));
    if let Some(out) = out {
        write_reports(client, &matrix, &spec, out, package.is_none())?;
    }
    exit
}

pub async fn reports(client: &Client, matrix: &Matrix, out: &Path) -> Result<()> {
    write_reports(client, matrix, &spec_of(client, matrix.run.id).await?, out, true)
}

fn rows(spec: &RunSpec) -> Result<Vec<CtsRow>> {
    rows_of_run(spec.listing.list.as_ref(), &spec.entries)
}

fn write_reports(
    client: &Client,
    matrix: &Matrix,
    spec: &RunSpec,
    out: &Path,
    tells_verdict: bool,
) -> Result<()> {
    let (rows, id) = (rows(spec)?, matrix.run.id);
    if matrix.run.conformance && tells_verdict {
        Submission::new(matrix, &rows).verdict().lines().for_each(tell);
    }
    let mut logs = RemoteLogs { client, run: id };
    block_in_place(|| farm_report::write_all(matrix, &rows, &mut logs, out)).map_err(|error| {
        let out = out.display();
        Failure::incomplete(format!(
            "cannot export to {out}: {error}; farm export {id} tries again"
        ))
    })
}

/// An unfit run still gets its package, since Khronos may waive a failure.
fn submission(client: &Client, matrix: &Matrix, spec: &RunSpec, path: &Path) -> Result {
    let submission = Submission::new(matrix, &rows(spec)?);
    show(&submission.verdict())?;
    if submission.has_package() {
        let list = spec.listing.list.as_ref().map_or("", |list| &list.text);
        let (mut logs, shown) = (RemoteLogs { client, run: matrix.run.id }, path.display());
        block_in_place(|| submission.write(list, &mut logs, path))
            .map_err(|error| Failure::incomplete(format!("cannot write {shown}: {error}")))?;
        let line = match submission.is_fit() {
            true => {
                format!("Wrote {shown}. Fill in the empty fields of its submission_details.txt.")
            }
            false => format!("Wrote {shown} all the same. Its form begins with these reasons."),
        };
        show(&text::printable(&line))?;
    }
    Ok(if submission.is_fit() { Exit::Success } else { Exit::Failures })
}

struct RemoteLogs<'a> {
    client: &'a Client,
    run: RunId,
}

impl farm_report::Logs for RemoteLogs<'_> {
    fn copy_log(&mut self, attempt: AttemptId, out: &mut dyn Write) -> io::Result<()> {
        Handle::current().block_on(self.client.copy_log(self.run, attempt, out))
    }

    fn process(&mut self, attempt: &Attempt) -> io::Result<Option<Process>> {
        let process = Handle::current().block_on(self.client.process(self.run, attempt));
        process.map_err(|failure| io::Error::other(failure.message))
    }
}
