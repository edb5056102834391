//! Reads the log that the CTS's `run_conformance.py` writes.

use super::invocation::Invocation;
use super::list::{ListRow, plain_command};
use super::row_reader::RowReader;
use crate::listings::number_repeats;
use crate::reason::quote;
use crate::{Event, Exit, Reader};
use farm_model::{CtsRow, DeviceInfo, Outcome, Reading, SuiteError};
use regex::regex;
use std::time::Duration;

const DAY: u64 = 86400;
/// The script puts this before each line of a binary's output.
const INDENT: &str = "     ";
const OWN_ERROR: &str = "           ==> ERROR: ";

pub struct RunnerLog {
    /// As the first binary that names one has it.
    pub device_name: String,
    pub rows: Vec<LoggedRow>,
}

pub struct LoggedRow {
    /// Its name lacks the device type that its list may put in front.
    pub row: CtsRow,
    pub reading: Reading,
    pub duration: Duration,
    pub output: String,
}

#[derive(Clone, Copy)]
struct Stamp {
    day: u64,
    second: u64,
}

/// One row's part of the log.
#[derive(Default)]
struct Section<'a> {
    name: &'a str,
    command: &'a str,
    start: Option<Stamp>,
    output: Vec<&'a str>,
    /// The script's exit status for the row, and the time that it took.
    end: Option<(i64, Duration)>,
    /// The binary exited with 0, and the status is a count of its `FAILED` lines.
    status_is_count: bool,
    /// Why the script did not let the row run to its end.
    obstacle: Option<String>,
}

impl RunnerLog {
    /// Whether a text begins as such a log does.
    pub fn is_one(text: &str) -> bool {
        text.lines().take(20).any(|line| line.trim_start().starts_with("Testing on: ["))
    }

    pub fn read(file_name: &str, text: &str) -> Result<Self, SuiteError> {
        let sections = sections(text).map_err(|(line, cause)| {
            SuiteError::BadInput(format!("{file_name}:{line}: {cause}"))
        })?;
        let mut rows = Vec::from_iter(sections.iter().map(Section::row));
        number_repeats(&mut rows, |row| &mut row.name);
        let mut output = sections.iter().flat_map(|section| &section.output);
        let header = output.find_map(|line| line.split_once("Compute Device Name = "));
        let name = header.and_then(|(_, rest)| rest.split(", Compute Device Vendor = ").next());
        let device_name = name.unwrap_or_default().trim();
        let read = |(section, row): (&Section, &ListRow)| LoggedRow {
            row: row.facts(),
            reading: section.reading(&row.invocation, device_name),
            duration: section.end.map(|(_, duration)| duration).unwrap_or_default(),
            output: section.output.iter().flat_map(|line| [*line, "\n"]).collect(),
        };
        let rows = sections.iter().zip(&rows).map(read).collect();
        Ok(Self { device_name: device_name.into(), rows })
    }
}

/// The rows that began, and then those that the log only announces. An error has its line's number.
fn sections(text: &str) -> Result<Vec<Section<'_>>, (usize, String)> {
    let (mut sections, mut announced) = (Vec::<Section>::new(), Vec::new());
    let (mut command, mut is_announcing, mut has_device) = ("", false, false);
    for (number, line) in (1..).zip(text.lines().map(str::trim_end)) {
        let open = sections.last_mut().filter(|section| section.end.is_none());
        match (stamped(line), open) {
            (Some((stamp, said)), Some(section)) if said.starts_with("Test ") => {
                section.end = Some(section.ending(stamp, said).ok_or_else(|| {
                    (number, format!("{:?} is no result of the row {}", quote(said), section.name))
                })?);
            }
            (Some((_, said)), Some(section)) if said.starts_with("Running ") => {
                let cause = format!("the row {} has no result; lines are missing", section.name);
                return Err((number, cause));
            }
            (_, Some(section)) => section.take(line),
            (Some((stamp, said)), None) => {
                if let Some(next) = said.strip_prefix("Running Tests: ") {
                    command = next;
                } else if let Some(name) = said.strip_prefix("Running Sub Test: ")
                    && !command.is_empty()
                {
                    sections.push(Section {
                        name,
                        command,
                        start: Some(stamp),
                        ..Section::default()
                    });
                } else if !said.starts_with("Testing complete") {
                    return Err((
                        number,
                        format!("{:?} is out of place; {WHICH_FILE}", quote(said)),
                    ));
                }
            }
            (None, None) if line.trim_start().starts_with("Setting CL_DEVICE_TYPE to ") => {
                if std::mem::replace(&mut has_device, true) {
                    let cause = "a second device's results begin here; import a log of one device";
                    return Err((number, cause.into()));
                }
            }
            (None, None) => {
                let row = line.strip_suffix(')').and_then(|line| line.rsplit_once(" ("));
                announced.extend(row.filter(|_| is_announcing && !has_device));
                is_announcing |= line.starts_with("Loaded tests from ");
            }
        }
    }
    if sections.is_empty() {
        return Err((text.lines().count(), format!("the log ends before any row; {WHICH_FILE}")));
    }
    let unreached = announced.into_iter().skip(sections.len());
    let unreached = unreached.map(|(name, command)| (name.trim(), command));
    sections.extend(unreached.map(|(name, command)| Section {
        name,
        command,
        ..Section::default()
    }));
    Ok(sections)
}

const WHICH_FILE: &str = "import the opencl_conformance_results_*.log that run_conformance.py writes, not what it prints";

/// A line of the script's own has its day, hour, minute and second, and then what it says.
fn stamped(line: &str) -> Option<(Stamp, &str)> {
    let form = regex!(r"^[ *]*\(([0-9]{2})-[^ ]+ ([0-9]{2}):([0-9]{2}):([0-9]{2})\) +(.*)$");
    // Most lines are output, and are told apart more quickly than by the expression.
    let parts =
        line.trim_start_matches([' ', '*']).starts_with('(').then(|| form.captures(line))??;
    let [day, hour, minute, second] = [1, 2, 3, 4].map(|part| parts[part].parse().unwrap_or(0));
    Some((Stamp { day, second: hour * 3600 + minute * 60 + second }, parts.get(5)?.as_str()))
}

impl Stamp {
    /// The log has no year, and months in the machine's language. A new month counts as the next day.
    fn since(self, start: Self) -> Duration {
        let days = self.day.checked_sub(start.day).unwrap_or(1);
        Duration::from_secs((days * DAY + self.second).saturating_sub(start.second))
    }
}

impl<'a> Section<'a> {
    fn take(&mut self, line: &'a str) {
        let error = line.strip_prefix(OWN_ERROR).unwrap_or_default();
        if error.starts_with("Test returned 0, but") {
            self.status_is_count = true;
        } else if line.starts_with("FAILED: Execution interrupted") {
            self.obstacle = Some("run_conformance.py was interrupted".into());
        } else if ["test file (", "could not ", "failed to execute"]
            .iter()
            .any(|s| error.starts_with(s))
        {
            self.obstacle = Some(quote(error));
        } else if let Some(output) = line.strip_prefix(INDENT)
            && !error.starts_with("test killed/crashed")
            && !(output.len() == 88 && output.bytes().all(|byte| byte == b'-'))
        {
            self.output.push(output);
        } else if line.is_empty() {
            self.output.push("");
        }
    }

    fn ending(&self, stamp: Stamp, said: &str) -> Option<(i64, Duration)> {
        let result = said.strip_prefix("Test ")?.strip_prefix(self.name)?;
        if let Some(status) = result.strip_prefix(" ==> FAILED: ") {
            return Some((status.parse().ok()?, stamp.since(self.start?)));
        }
        let seconds = result.strip_prefix(" passed in ")?.strip_suffix('s')?.parse().ok()?;
        Some((0, Duration::try_from_secs_f64(seconds).ok().filter(|d| d.as_secs() < 366 * DAY)?))
    }

    /// Nothing is started from it, so its command needs no checks.
    fn row(&self) -> ListRow {
        let command = plain_command(self.command);
        let mut words = command.split(' ').map(String::from);
        let invocation =
            Invocation { path: words.next().unwrap_or_default(), arguments: words.collect() };
        ListRow { name: self.name.into(), only_for: None, invocation }
    }

    fn reading(&self, row: &Invocation, device_name: &str) -> Reading {
        let requested = self.output.iter().find(|line| line.starts_with("Requesting any device"));
        let device = DeviceInfo {
            name: device_name.into(),
            index: requested.and_then(|line| line.rsplit(' ').next()?.parse().ok()).unwrap_or(0),
            // The log does not say what the device lacks, so the harness's word stands.
            extensions: ["cl_khr_fp64".to_owned()].into(),
            ..DeviceInfo::default()
        };
        let mut reader = RowReader::new(row, Vec::new(), &device);
        self.output.iter().for_each(|line| drop(reader.line(line)));
        let exit = match self.end.map_or(-1, |(status, _)| status as i32) {
            _ if self.status_is_count => Exit::Code(0),
            signal @ -64..0 => Exit::Signal(-signal),
            // The script starts each binary through a shell, which may report its signal so.
            status => Exit::through_shell(status),
        };
        let Some(Event::Ended(_, mut reading)) = reader.finish(exit).pop() else {
            return Reading::default();
        };
        let cut = self.end.is_none().then(|| "the log ends before this row's result".to_owned());
        let Some(obstacle) = self.obstacle.clone().or(cut) else { return reading };
        // The test that was running is not at fault.
        reading.subtests.retain(|subtest| !subtest.outcome.is_violent());
        Reading { subtests: reading.subtests, ..Reading::new(Outcome::NotRun, obstacle) }
    }
}
