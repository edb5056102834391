//! Standard output and error. Results go to the first, and everything about them to the second.

use farm_model::text::printable;
use farm_report::Style;
use std::io::{self, IsTerminal, Write};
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

/// JSON leaves some characters as they are that terminals obey.
pub fn show_json(value: &serde_json::Value) -> io::Result<()> {
    let escape = |c: char| match c.is_control() && c != '\n' {
        true => format!("\\u{:04x}", c as u32),
        false => c.into(),
    };
    show(&format!("{value:#}").chars().map(escape).collect::<String>())
}

/// Prints one line of any text to standard error.
pub fn tell(line: &str) {
    let _ = writeln!(io::stderr(), "{}", printable(line));
}

/// Each write is one event of the log.
struct PrintableLog;

impl Write for PrintableLog {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        tell(String::from_utf8_lossy(bytes).trim());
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
    tracing_subscriber::registry().with(ours).with(format).init();
}
