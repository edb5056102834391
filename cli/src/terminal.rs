//! Standard output and error. Results go to the first, and everything about them to the second.

use crate::args::LogFormat;
use crate::exit::{Exit, Result};
use farm_model::text::{printable, printable_lines};
use farm_report::Style;
use serde_json::Value;
use std::io::{self, IsTerminal, Write};
use std::sync::OnceLock;
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::{layer::SubscriberExt, util::SubscriberInitExt};

pub fn style() -> Style {
    let size = rustix::termios::tcgetwinsize(io::stdout()).ok();
    let columns = size.map(|size| usize::from(size.ws_col)).filter(|columns| *columns > 0);
    let unwanted = std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
    Style {
        // Without a terminal nothing is wrapped, so that names stay whole for `grep`.
        width: columns.unwrap_or(usize::MAX),
        color: io::stdout().is_terminal() && !unwanted,
    }
}

/// A reader that has seen enough, such as `head`, is no error.
pub fn unless_closed(written: io::Result<()>) -> io::Result<()> {
    written.or_else(
        |error| if error.kind() == io::ErrorKind::BrokenPipe { Ok(()) } else { Err(error) },
    )
}

/// Prints text that is already safe for a terminal, and ends its last line.
pub fn show(text: &str) -> io::Result<()> {
    unless_closed(writeln!(io::stdout(), "{}", text.trim_end_matches('\n')))
}

pub fn show_json(value: &Value) -> io::Result<()> {
    show(&printable_json(&format!("{value:#}")))
}

/// Ends a command by printing its result.
pub fn end_with(text: &str) -> Result {
    show(text)?;
    Ok(Exit::Success)
}

/// Ends a command that has `--json` by printing its result in one form or the other.
pub fn present<T: ?Sized>(
    result: &T,
    json: bool,
    as_json: impl FnOnce(&T) -> Value,
    as_text: impl FnOnce(&T, Style) -> String,
) -> Result {
    if json { show_json(&as_json(result)) } else { show(&as_text(result, style())) }?;
    Ok(Exit::Success)
}

/// JSON leaves some characters as they are that drive a terminal or reorder a line.
fn printable_json(json: &str) -> String {
    let mut escaped = String::with_capacity(json.len());
    for c in json.chars() {
        let mut bytes = [0; 4];
        let text = &*c.encode_utf8(&mut bytes);
        if printable_lines(text) == text {
            escaped.push(c);
        } else {
            escaped += &format!("\\u{:04x}", c as u32);
        }
    }
    escaped
}

/// Prints one line of any text to standard error.
pub fn tell(line: &str) {
    let _ = writeln!(io::stderr(), "{}", printable(line));
}

/// The error that ends the command; in the log, where a program reads that.
pub fn tell_last_error(message: &str) {
    if logs_json() && tracing::enabled!(Level::ERROR) {
        tracing::error!("{message}");
    } else {
        tell(&format!("error: {message}"));
    }
}

static LOG_FORMAT: OnceLock<LogFormat> = OnceLock::new();

pub fn set_log_format(format: LogFormat) {
    let _ = LOG_FORMAT.set(format);
}

fn logs_json() -> bool {
    LOG_FORMAT.get() == Some(&LogFormat::Json)
}

/// Each write is one event of the log.
struct PrintableLog;

impl Write for PrintableLog {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let event = String::from_utf8_lossy(bytes);
        if logs_json() {
            let _ = io::stderr().write_all(printable_json(&event).as_bytes());
        } else {
            tell(event.trim());
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Shows what the coordinator and the agent have to say, from this level up.
pub fn start_log(level: Level) {
    let ours = Targets::new().with_target("farm", level);
    let format = tracing_subscriber::fmt::layer().with_target(false).with_writer(|| PrintableLog);
    let registry = tracing_subscriber::registry().with(ours);
    if logs_json() {
        registry.with(format.json().flatten_event(true)).init();
    } else {
        registry.with(format).init();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn json_is_harmless_to_a_terminal_and_keeps_its_value() {
        let value = serde_json::json!(["é\u{1b}\u{9b}\u{202e}"]);
        let printed = printable_json(&format!("{value:#}"));
        assert_eq!(printed, "[\n  \"é\\u001b\\u009b\\u202e\"\n]");
        assert_eq!(printed.parse::<serde_json::Value>().unwrap(), value);
    }
}
