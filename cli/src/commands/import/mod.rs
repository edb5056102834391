//! `farm import`: other runners' results, as finished runs.

mod deqp;
mod runner_log;
mod suites;

use crate::args::{ImportOptions, Place};
use crate::exit::{Exit, Failure, Result};
use crate::terminal::{show, tell};
use farm_model::{ImportedFile, Run, text};
use farm_proto::{MAX_MESSAGE_BYTES, Wire, v1};
use farm_report::wording;
use farm_suites::RunnerLog;
use prost::Message;
use std::path::Path;
use suites::Suites;

/// Of a file's text. A log of the whole CTS is far larger than any list of results.
const MOST_BYTES: u64 = 256 << 20;
const LONGEST_NAME: usize = 200;

/// Every file is read before any is stored.
pub async fn run(place: &Place, options: ImportOptions) -> Result {
    let suites = Suites::new(&options)?;
    let files = options.files.iter().map(|path| read(path, &suites)).collect::<Result<Vec<_>>>()?;
    let request = v1::ImportRequest { target: options.target, files: files.to_wire() };
    if request.encoded_len() > MAX_MESSAGE_BYTES {
        let limit = MAX_MESSAGE_BYTES >> 20;
        let cause = format!("these results come to more than {limit} MiB; import fewer at a time");
        return Err(Failure::usage(cause));
    }
    place
        .changing(async |client| {
            let answer = client.answer(client.connection.runs().import(request).await)?;
            for (path, entry) in options.files.iter().zip(answer.runs) {
                report(path, &Wire::from_wire(entry.run), entry.is_new)?;
            }
            Ok(Exit::Success)
        })
        .await
}

fn read(path: &Path, suites: &Suites) -> Result<ImportedFile> {
    let bytes = farm_expectations::read_up_to(path, MOST_BYTES).map_err(Failure::usage)?;
    let (shown, content) = (path.display().to_string(), text::decode(&bytes));
    let name = text::shorten(&text::printable(&shown), LONGEST_NAME).into();
    if RunnerLog::is_one(&content) {
        let content = text::without_nul(content.into());
        let RunnerLog { device_name, rows } =
            RunnerLog::read(&shown, &content).map_err(Failure::usage)?;
        let tests =
            rows.into_iter().map(|row| runner_log::test(row, suites)).collect::<Result<_>>()?;
        return Ok(ImportedFile { name, device_name, tests });
    }
    let lines = farm_expectations::read_results(path, &bytes).map_err(Failure::usage)?;
    Ok(ImportedFile { name, tests: deqp::tests(lines, suites), ..ImportedFile::default() })
}

fn report(path: &Path, run: &Run, is_new: bool) -> Result<()> {
    let (path, id) = (path.display(), run.id);
    let line = if is_new {
        run.notes.iter().for_each(|note| tell(&format!("warning: {note}")));
        format!("{path}: run {id}, of {}: {}", run.suites.join(", "), wording::tally(&run.tally()))
    } else {
        format!("{path}: already imported as run {id}")
    };
    Ok(show(&text::printable(&line))?)
}
