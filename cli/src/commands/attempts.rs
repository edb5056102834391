//! `farm log` and `farm repro`: one test's attempts.

use super::results::columns_named;
use crate::args::AttemptOptions;
use crate::client::{Client, Wanted};
use crate::exit::{Exit, Failure, Result};
use crate::terminal::{end_with, show, tell, unless_closed};
use farm_model::{Attempt, text};
use farm_results::{Matrix, TestResult};
use std::io::{self, Write};

/// The test's results on the targets asked for.
async fn find(client: &Client, options: &AttemptOptions, references: bool) -> Result<Matrix> {
    let run = client.run(options.run).await?;
    let columns = options.target.as_ref().map(|name| columns_named(&run, name)).transpose()?;
    let wanted = Wanted { named: Some(&options.test), references, ..Wanted::default() };
    let mut matrix = client.results(run, wanted).await?;
    matrix.results.retain(|result| columns.as_ref().is_none_or(|c| c.contains(&result.column)));
    if matrix.results.is_empty() {
        let (id, test) = (matrix.run.id, &options.test);
        return Err(Failure::usage(format!(
            "run {id} has no result named {test:?}; see farm matrix {id} --all"
        )));
    }
    Ok(matrix)
}

/// One attempt of each result that has any.
fn attempts<'a>(
    matrix: &'a Matrix,
    options: &AttemptOptions,
) -> Result<Vec<(&'a TestResult, &'a Attempt)>> {
    let pick = |result: &'a TestResult| match &options.attempt {
        Some(id) => result.attempts.iter().find(|attempt| attempt.id.to_string() == *id),
        None => result.telling_attempt(),
    };
    let picked: Vec<_> =
        matrix.results.iter().filter_map(|result| Some((result, pick(result)?))).collect();
    if !picked.is_empty() {
        return Ok(picked);
    }
    let ids: Vec<_> =
        matrix.results.iter().flat_map(|r| &r.attempts).map(|a| a.id.to_string()).collect();
    if ids.is_empty() {
        let reason =
            matrix.results.iter().find_map(|result| result.reason.as_deref()).unwrap_or_default();
        return Err(Failure::incomplete(format!("{} was never started: {reason}", options.test)));
    }
    Err(Failure::usage(format!("{} has no such attempt; it has {}", options.test, ids.join(", "))))
}

pub async fn log(client: &Client, options: &AttemptOptions, raw: bool) -> Result {
    let matrix = find(client, options, false).await?;
    let attempts = attempts(&matrix, options)?;
    let mut missing = None;
    for (result, attempt) in &attempts {
        let heading = heading(&matrix, result, attempt);
        // One log alone stays as it was written, for whatever reads it next.
        if attempts.len() > 1 {
            show(&text::printable(&heading))?
        } else {
            tell(&heading)
        }
        let mut out = log_output(raw);
        let copied = client.copy_log(matrix.run.id, attempt.id, &mut out).await;
        match unless_closed(copied.and_then(|()| out.flush())) {
            // The expired log of a pass must not hide that of a failure on the next target.
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                missing = missing.or(Some(error))
            }
            end => end?,
        }
    }
    missing.map_or(Ok(Exit::Success), |error| Err(error.into()))
}

pub fn log_output(raw: bool) -> Box<dyn Write> {
    match raw {
        true => Box::new(io::stdout()),
        false => Box::new(Escaped { out: io::stdout(), pending: Vec::new() }),
    }
}

fn heading(matrix: &Matrix, result: &TestResult, attempt: &Attempt) -> String {
    let (column, outcome) = (&matrix.run.columns[result.column].name, attempt.reading.outcome);
    let usage = attempt.usage.map(|usage| {
        let (cpu, memory) = (text::duration(usage.cpu_time), usage.peak_memory_bytes >> 20);
        format!("; its process used {cpu} of CPU and {memory} MiB")
    });
    let doubt = if result.unconfirmed { ", not yet confirmed" } else { "" };
    format!(
        "==> {column} ({}), attempt {}: {outcome} in {}{doubt}{} <==",
        attempt.device,
        attempt.id,
        text::duration(attempt.duration),
        usage.unwrap_or_default()
    )
}

pub async fn repro(client: &Client, options: &AttemptOptions) -> Result {
    let matrix = find(client, options, true).await?;
    let mut attempts = attempts(&matrix, options)?;
    if attempts.iter().any(|(_, attempt)| attempt.reading.outcome.is_failure()) {
        attempts.retain(|(_, attempt)| attempt.reading.outcome.is_failure());
    }
    let (mut recipes, agents) = (Vec::new(), client.agents().await?);
    for (result, attempt) in attempts {
        let process = client.process(matrix.run.id, attempt).await?;
        let column = &matrix.run.columns[result.column];
        recipes
            .extend(process.map(|process| farm_report::repro(column, result, attempt, &process)));
        let mut devices = agents.iter().flat_map(|agent| &agent.inventory.devices);
        let today = devices.find(|device| device.id == attempt.device);
        if today.is_some_and(|device| device.driver_fingerprint != column.driver_fingerprint) {
            tell(&format!(
                "warning: {} has another driver build by now. The command names run {}'s own \
                 library, which is the same build only if its files have not been replaced",
                attempt.device, matrix.run.id
            ));
        }
    }
    if recipes.is_empty() {
        return Err(Failure::incomplete(format!(
            "no command is known: no process of {} was seen to end",
            options.test
        )));
    }
    end_with(&recipes.join("\n"))
}

/// Spells out whatever a terminal would obey.
struct Escaped<W> {
    out: W,
    /// The start of a character that the next write may complete.
    pending: Vec<u8>,
}

impl<W: Write> Escaped<W> {
    fn emit(&mut self, length: usize) -> io::Result<()> {
        let text = String::from_utf8_lossy(&self.pending[..length]);
        self.out.write_all(text::printable_lines(&text).as_bytes())?;
        self.pending.drain(..length);
        Ok(())
    }
}

impl<W: Write> Write for Escaped<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.pending.extend(bytes);
        let unfinished = self.pending.utf8_chunks().last().map_or(0, |chunk| chunk.invalid().len());
        self.emit(self.pending.len() - unfinished)?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.emit(self.pending.len())?;
        self.out.flush()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_character_that_is_split_between_writes_stays_whole() {
        let mut escaped = Escaped { out: Vec::new(), pending: Vec::new() };
        for part in [&b"\x1b[2J\xc3"[..], b"\xa9\xc2", b"\x9b\n\xff"] {
            escaped.write_all(part).unwrap();
        }
        escaped.flush().unwrap();
        assert_eq!(String::from_utf8(escaped.out).unwrap(), "\\u{1b}[2Jé\\u{9b}\n\u{fffd}");
    }
}
