//! Cuts a process's output into lines of bounded length.

/// Of a longer line, this much of each end is kept: a result can start a line or end it.
const KEPT: usize = 32 << 10;

#[derive(Default)]
pub struct LineBuffer {
    line: Vec<u8>,
}

impl LineBuffer {
    /// Adds bytes that hold no newline, except perhaps as the last. Gives the line if it is whole.
    pub fn push(&mut self, piece: &[u8]) -> Option<String> {
        self.line.extend(piece);
        if self.line.len() > 2 * KEPT {
            self.line.drain(KEPT..self.line.len() - KEPT);
        }
        piece.ends_with(b"\n").then(|| self.take())
    }

    /// What there is of the current line.
    pub fn take(&mut self) -> String {
        let line = String::from_utf8_lossy(&self.line).trim_end_matches(['\n', '\r']).to_owned();
        self.line.clear();
        line
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    proptest::proptest! {
        #[test]
        fn where_the_pipe_cuts_changes_no_line(text in "[a-cé\n]{0,40}", size in 1..9_usize) {
            let mut lines = LineBuffer::default();
            let pieces = text.as_bytes().chunks(size).flat_map(|chunk| chunk.split_inclusive(|b| *b == b'\n'));
            let mut found: Vec<_> = pieces.filter_map(|piece| lines.push(piece)).collect();
            found.push(lines.take());
            proptest::prop_assert_eq!(found.join("\n"), text);
        }
    }

    #[test]
    fn an_endless_line_keeps_both_ends() {
        let mut lines = LineBuffer::default();
        assert_eq!(lines.push(b"start\xff"), None);
        (0..1000).for_each(|_| assert_eq!(lines.push(&[b'x'; 4096]), None));
        let line = lines.push(b"name FAILED\r\n").unwrap();
        assert!(line.starts_with("start\u{fffd}") && line.ends_with("name FAILED"));
        assert!(line.len() < 3 * KEPT);
    }
}
