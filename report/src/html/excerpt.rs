//! The parts of a log of any size that are worth showing: its start, its error and its end.

use super::Lines;
use std::io::{BufRead, BufReader, Read};

/// A reason may be a line cut short, or have more added to it.
const SOUGHT_CHARS: usize = 60;
/// Fewer could be on any line.
const LEAST_SOUGHT_BYTES: usize = 4;
const MOST_QUOTATIONS: usize = 4;
/// A longer line is read in pieces.
const LINE_BYTES: u64 = 8 << 10;

/// What a reason may have quoted from its log, the likeliest first. `farm` puts words of its own
/// before a quotation, as in `killed by SIGABRT: assertion failed`.
fn quotations(reason: Option<&str>) -> Vec<&str> {
    let ends = std::iter::successors(reason, |rest| Some(rest.split_once(": ")?.1));
    let cut =
        ends.map(|end| end.char_indices().nth(SOUGHT_CHARS).map_or(end, |(at, _)| &end[..at]));
    cut.filter(|words| words.len() >= LEAST_SOUGHT_BYTES).take(MOST_QUOTATIONS).collect()
}

/// Some of a log, and how many bytes come before it.
#[derive(Default)]
struct Stretch {
    start: usize,
    bytes: Vec<u8>,
}

impl Stretch {
    fn end(&self) -> usize {
        self.start + self.bytes.len()
    }

    /// As far as it has them.
    fn between(&self, start: usize, end: usize) -> Self {
        let [start, end] = [start, end].map(|at| at.clamp(self.start, self.end()));
        Self { start, bytes: self.bytes[start - self.start..end - self.start].into() }
    }

    fn last(&self, count: usize) -> Self {
        self.between(self.end().saturating_sub(count), self.end())
    }
}

impl Lines {
    /// A log of up to `limit` bytes whole. Of a longer one that many, a quarter of them from its
    /// start, and another quarter around the line that gave the reason.
    pub fn excerpt(log: impl Read, limit: usize, reason: Option<&str>) -> Self {
        let (mut log, mut sought, margin) = (BufReader::new(log), quotations(reason), limit / 8);
        let [mut head, mut error, mut recent] = <[Stretch; 3]>::default();
        // The best line so far, until all that surrounds it has been read.
        let mut found = None;
        loop {
            let (start, held) = (recent.end(), recent.bytes.len());
            let read = log.by_ref().take(LINE_BYTES).read_until(b'\n', &mut recent.bytes);
            if let Err(cause) = &read {
                recent.bytes.extend(format!("\n[farm: the rest cannot be read: {cause}]").bytes());
            }
            let (line, is_over) = (&recent.bytes[held..], !matches!(read, Ok(1..)));
            head.bytes.extend(line.iter().take(limit / 4 - head.bytes.len()));
            let line = String::from_utf8_lossy(line);
            if let Some((rank, at)) =
                sought.iter().enumerate().find_map(|(rank, words)| Some((rank, line.find(words)?)))
            {
                sought.truncate(rank);
                found = Some((start + at).min(recent.end()));
            }
            if let Some(at) = found.take_if(|at| is_over || recent.end() >= *at + margin) {
                error = recent.between(at.saturating_sub(margin), at + margin);
            }
            if is_over {
                return Self::joined([head, error, recent.last(limit - limit / 4)]);
            }
            if recent.bytes.len() > 2 * limit {
                recent = recent.last(limit);
            }
        }
    }

    fn joined(mut stretches: [Stretch; 3]) -> Self {
        stretches.sort_by_key(|stretch| stretch.start);
        let (mut text, mut end) = (Vec::new(), 0);
        for stretch in stretches {
            if stretch.start > end {
                let omitted = stretch.start - end;
                text.extend(format!("\n\n[farm: {omitted} bytes are left out here]\n\n").bytes());
            }
            text.extend(stretch.between(end, stretch.end()).bytes);
            end = end.max(stretch.end());
        }
        Self::whole(&text)
    }

    pub fn whole(log: &[u8]) -> Self {
        Self(String::from_utf8_lossy(log).replace("\r\n", "\n"))
    }

    /// What comes before, in and after the line that gave the reason. If none did, all comes before.
    pub fn around(&self, reason: Option<&str>) -> [Self; 3] {
        let text = &self.0;
        let found = quotations(reason).into_iter().find_map(|words| text.find(words));
        let start = found.map_or(text.len(), |at| text[..at].rfind('\n').map_or(0, |end| end + 1));
        let end = text[start..].find('\n').map_or(text.len(), |length| start + length);
        [&text[..start], &text[start..end], &text[end..]].map(|part| Self(part.into()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_middle_of_a_long_log_is_left_out() {
        let excerpt = |log: &str| Lines::excerpt(log.as_bytes(), 8, None).0;
        assert_eq!(excerpt("aéb\ndef"), "aéb\ndef");
        assert_eq!(
            excerpt("abcdefghijkl\nnopqrstuvwxyz"),
            "ab\n\n[farm: 18 bytes are left out here]\n\nuvwxyz"
        );
    }

    #[test]
    fn the_error_is_kept_and_marked_wherever_it_is() {
        let error = "ERROR: wrong sum";
        for reason in [error, "killed by SIGSEGV: ERROR: wrong sum"] {
            for before in 0..=200 {
                let lines = |count| "no wrong sum\n".repeat(count);
                let log = format!("{}{error}\n{}", lines(before), lines(200 - before));
                let shown = Lines::excerpt(log.as_bytes(), 400, Some(reason));
                assert_eq!(shown.around(Some(reason))[1].0, error, "after {before} lines");
                assert!(shown.0.len() < 600 && shown.0.matches(error).count() == 1, "{}", shown.0);
            }
        }
    }
}
