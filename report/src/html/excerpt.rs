//! The start and end of a log of any size.

use super::Lines;
use std::io::{self, Write};

/// Takes a log as it is written. A test names its device first, and its fault last.
pub struct Excerpt {
    head: Vec<u8>,
    tail: Vec<u8>,
    limit: usize,
    length: u64,
}

impl Excerpt {
    /// Keeps this many bytes, a quarter of them from the start.
    pub fn new(limit: usize) -> Self {
        Self { head: Vec::new(), tail: Vec::new(), limit, length: 0 }
    }

    fn tail_limit(&self) -> usize {
        self.limit - self.limit / 4
    }

    pub fn lines(mut self) -> Lines {
        let tail = &self.tail[self.tail.len().saturating_sub(self.tail_limit())..];
        let omitted = self.length - (self.head.len() + tail.len()) as u64;
        if omitted > 0 {
            self.head.extend(format!("\n\n[farm: {omitted} bytes are left out here]\n\n").bytes());
        }
        self.head.extend(tail);
        Lines(String::from_utf8_lossy(&self.head).replace("\r\n", "\n"))
    }
}

impl Write for Excerpt {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let (head, tail) = bytes.split_at(bytes.len().min(self.limit / 4 - self.head.len()));
        self.head.extend(head);
        self.tail.extend(tail);
        if self.tail.len() > 2 * self.limit {
            self.tail.drain(..self.tail.len() - self.tail_limit());
        }
        self.length += bytes.len() as u64;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn excerpt(log: &str) -> String {
        let mut excerpt = Excerpt::new(8);
        log.as_bytes().chunks(3).for_each(|chunk| excerpt.write_all(chunk).unwrap());
        excerpt.lines().0
    }

    #[test]
    fn only_the_middle_of_a_long_log_is_left_out() {
        assert_eq!(excerpt("aébcdef"), "aébcdef");
        assert_eq!(
            excerpt("abcdefghijklmnopqrstuvwxyz"),
            "ab\n\n[farm: 18 bytes are left out here]\n\nuvwxyz"
        );
    }
}
