//! Keeps text from tests, drivers and users text.

use askama::filters::{self, Html};
use farm_model::text::{printable, printable_lines};
use std::fmt::{self, Write};

/// A reason may be a line cut short, or have more added to it.
const SOUGHT_CHARS: usize = 60;

/// What every `{{ value }}` of a template goes through; see `askama.toml`. Besides escaping markup,
/// it spells out characters that are invisible or would reorder the line.
#[derive(Clone, Copy)]
pub struct Escaper;

impl filters::Escaper for Escaper {
    fn write_escaped_str<W: Write>(&self, out: W, text: &str) -> fmt::Result {
        Html.write_escaped_str(out, &printable(text))
    }
}

/// Text for a `<pre>`, which keeps its line breaks and tabs. It prints as HTML.
pub struct Lines(pub String);

impl Lines {
    /// What comes before, in and after the first line that holds the start of `words`. If none
    /// does, all comes before.
    pub fn around(&self, words: Option<&str>) -> [Self; 3] {
        let text = &self.0;
        let words: String = words.unwrap_or_default().chars().take(SOUGHT_CHARS).collect();
        let found = text.find(&words).filter(|_| !words.is_empty());
        let start = found.map_or(text.len(), |at| text[..at].rfind('\n').map_or(0, |end| end + 1));
        let end = text[start..].find('\n').map_or(text.len(), |length| start + length);
        [&text[..start], &text[start..end], &text[end..]].map(|part| Self(part.into()))
    }
}

impl fmt::Display for Lines {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        filters::Escaper::write_escaped_str(&Html, f, &printable_lines(&self.0))
    }
}
