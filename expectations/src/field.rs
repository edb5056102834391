//! What a spreadsheet does to a line: quotes, other delimiters and padding.
//!
//! A CSV parser cannot do this job: deqp-runner writes names raw, with their commas and quotes.

pub const DELIMITERS: [char; 3] = [',', ';', '\t'];

/// Whether this is all that is left of an empty row, or of the empty cells that end one.
pub fn is_padding(text: &str) -> bool {
    text.chars().all(|c| c.is_whitespace() || c == '"' || DELIMITERS.contains(&c))
}

/// Whether a line is empty, a comment, or Excel's note of its delimiter.
pub fn says_nothing(line: &str) -> bool {
    let line = line.trim();
    is_padding(line) || line.starts_with('#') || matches!(line, "sep=;" | "sep=,")
}

/// If the line's first field is in quotes: its content, and the line from the next delimiter on.
pub fn unquote(line: &str) -> Option<(String, &str)> {
    let mut rest = line.trim_start().strip_prefix('"')?;
    let mut content = String::new();
    loop {
        let (piece, after) = rest.split_once('"')?;
        content.push_str(piece);
        let Some(after_pair) = after.strip_prefix('"') else {
            let after = after.trim_start_matches(|c: char| c.is_whitespace() && c != '\t');
            return (after.is_empty() || after.starts_with(DELIMITERS)).then_some((content, after));
        };
        content.push('"');
        rest = after_pair;
    }
}

pub fn quote(text: &str) -> String {
    format!("\"{}\"", text.replace('"', "\"\""))
}

/// The text of a line that is a comment, without what a spreadsheet has put around it.
pub fn comment(line: &str) -> Option<String> {
    let line = unquote(line).map_or(line.into(), |(cell, rest)| cell + rest);
    let text = line.trim_start().strip_prefix('#')?.trim_start_matches('#');
    Some(text.trim_matches(|c: char| c.is_whitespace() || DELIMITERS.contains(&c)).into())
}
