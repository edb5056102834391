//! Text for a terminal. Whatever enters a [`Printout`] is made printable on the way.

mod grid;
mod table;

pub use grid::{Grid, Mark};
pub use table::{Table, TableCell};

use farm_model::Verdict;
use farm_model::text::printable;

/// What the terminal can show.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Style {
    /// In characters. Where output is not a terminal, `usize::MAX` keeps every name on one line.
    pub width: usize,
    pub color: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Tone {
    #[default]
    Plain,
    Strong,
    Faint,
    Good,
    Notable,
    Bad,
}

impl From<Verdict> for Tone {
    fn from(verdict: Verdict) -> Self {
        use Verdict::*;
        match verdict {
            Pass => Self::Good,
            Skip | ExpectedFail | KnownFlake => Self::Faint,
            Warn | Flake | UnexpectedImprovement | NotRun => Self::Notable,
            Fail | Crash | Timeout => Self::Bad,
        }
    }
}

impl Tone {
    fn style(self) -> anstyle::Style {
        use anstyle::{AnsiColor, Style};
        match self {
            Self::Plain => Style::new(),
            Self::Strong => Style::new().bold(),
            Self::Faint => Style::new().dimmed(),
            Self::Good => AnsiColor::Green.on_default(),
            Self::Notable => AnsiColor::Yellow.on_default(),
            Self::Bad => AnsiColor::Red.on_default().bold(),
        }
    }
}

/// Below this, wrapping would leave nothing to read.
const LEAST_WIDTH: usize = 40;

pub struct Printout {
    width: usize,
    color: bool,
    text: String,
}

impl Printout {
    pub fn new(style: Style) -> Self {
        let width = style.width.clamp(LEAST_WIDTH, usize::from(u16::MAX));
        Self { width, color: style.color, text: String::new() }
    }

    /// A paragraph, whose further lines are indented a little more.
    pub fn line(&mut self, indent: usize, tone: Tone, text: &str) {
        self.wrap(&" ".repeat(indent), indent + 2, tone, text);
    }

    /// A paragraph that hangs beside its label.
    pub fn item(&mut self, label: &str, tone: Tone, text: &str) {
        let label = printable(label);
        self.wrap(&label, textwrap::core::display_width(&label), tone, text);
    }

    /// Ends a list that was cut short, if it was.
    pub fn more(&mut self, indent: usize, total: usize, shown: usize) {
        if total > shown {
            self.line(indent, Tone::Plain, &format!("and {} more", total - shown));
        }
    }

    /// Never wrapped, so that it can be pasted.
    pub fn command(&mut self, label: &str, command: &str) {
        self.text += &format!("{label}{}\n", printable(command));
    }

    fn wrap(&mut self, first: &str, indent: usize, tone: Tone, text: &str) {
        let indent = " ".repeat(indent);
        let options = textwrap::Options::new(self.width)
            .initial_indent(first)
            .subsequent_indent(&indent)
            .word_splitter(textwrap::WordSplitter::NoHyphenation);
        let style = if self.color { tone } else { Tone::Plain }.style();
        for line in textwrap::wrap(&printable(text), options) {
            self.text += &format!("{style}{}{style:#}\n", line.trim_end());
        }
    }

    pub fn gap(&mut self) {
        if !self.text.is_empty() && !self.text.ends_with("\n\n") {
            self.text.push('\n');
        }
    }

    /// A paragraph with an empty line before it.
    pub fn heading(&mut self, tone: Tone, text: &str) {
        self.gap();
        self.line(0, tone, text);
    }

    pub fn finish(self) -> String {
        self.text
    }
}

/// A page of one paragraph.
pub fn sentence(style: Style, text: &str) -> String {
    let mut page = Printout::new(style);
    page.line(0, Tone::Plain, text);
    page.finish()
}
