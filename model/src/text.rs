//! Text on its way in from people's files, and on its way out to their terminals.

use std::borrow::Cow;
use std::time::Duration;

/// A file's bytes as text: UTF-8, or what its byte-order mark says.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}

/// Spells out every character that could drive a terminal or reorder a line.
pub fn printable(text: &str) -> Cow<'_, str> {
    escape(text, |_| false)
}

/// As [`printable`], for text of several lines.
pub fn printable_lines(text: &str) -> Cow<'_, str> {
    escape(text, |c| c == '\n' || c == '\t')
}

fn escape(text: &str, keep: impl Fn(char) -> bool) -> Cow<'_, str> {
    let reorders = |c| matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let is_unsafe = |c: char| (c.is_control() || reorders(c)) && !keep(c);
    if !text.contains(is_unsafe) {
        return text.into();
    }
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        if is_unsafe(c) { escaped.extend(c.escape_default()) } else { escaped.push(c) }
    }
    escaped.into()
}

/// PostgreSQL refuses NUL in text, and one such row would fail every commit.
pub fn without_nul(text: String) -> String {
    if text.contains('\0') { text.replace('\0', "␀") } else { text }
}

/// At most `limit` characters, with an ellipsis where some were cut.
pub fn shorten(text: &str, limit: usize) -> Cow<'_, str> {
    if text.chars().nth(limit).is_none() {
        return text.into();
    }
    text.chars().take(limit.saturating_sub(1)).chain(['…']).collect::<String>().into()
}

/// The first web address in a text. Any other scheme could run code when it is followed.
pub fn first_link(text: &str) -> Option<&str> {
    let mut links = linkify::LinkFinder::new().links(text).map(|link| link.as_str());
    links.find(|link| link.starts_with("https://") || link.starts_with("http://"))
}

pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// `0.31s`, `42s`, `3m05s`, `2h10m`.
pub fn duration(duration: Duration) -> String {
    match duration.as_secs() {
        0..10 => format!("{:.2}s", duration.as_secs_f64()),
        seconds @ 10..60 => format!("{seconds}s"),
        seconds @ 60..3600 => format!("{}m{:02}s", seconds / 60, seconds % 60),
        seconds => format!("{}h{:02}m", seconds / 3600, seconds % 3600 / 60),
    }
}

/// An error in ULP, short even when the result was nowhere near.
pub fn ulp(error: f64) -> String {
    if error.abs() < 1e6 { format!("{error:.2}") } else { format!("{error:.1e}") }
}

/// The number of the line that holds this byte.
pub fn line_at(text: &str, byte: usize) -> usize {
    text.bytes().take(byte).filter(|byte| *byte == b'\n').count() + 1
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn byte_order_marks_are_honoured_and_dropped() {
        assert_eq!(decode(b"\xef\xbb\xbfa,b"), "a,b");
        assert_eq!(decode(b"\xff\xfea\0,\0b\0"), "a,b");
    }

    #[test]
    fn escapes_cannot_reach_a_terminal() {
        assert_eq!(printable("a\x1b[2J\u{9b}\r\né"), "a\\u{1b}[2J\\u{9b}\\r\\né");
        assert_eq!(printable_lines("a\n\tb\x07"), "a\n\tb\\u{7}");
    }

    #[test]
    fn only_a_web_address_is_a_link() {
        let note = "javascript://x%0aalert(1) a@b.example (see https://bugs.example/7?a=b).";
        assert_eq!(first_link(note), Some("https://bugs.example/7?a=b"));
    }

    #[test]
    fn shortening_counts_characters() {
        assert_eq!((shorten("ééé", 3), shorten("éééé", 3)), ("ééé".into(), "éé…".into()));
    }
}
