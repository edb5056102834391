//! Keeps text from tests, drivers and users text.

use askama::filters::{self, Html};
use farm_model::text::{printable, printable_lines};
use std::fmt::{self, Write};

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

impl fmt::Display for Lines {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        filters::Escaper::write_escaped_str(&Html, f, &printable_lines(&self.0))
    }
}
