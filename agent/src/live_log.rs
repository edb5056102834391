//! The end of the log of the test that a lease is running, for those who follow it.

use farm_model::LogPart;
use std::collections::VecDeque;

const KEPT_BYTES: usize = 256 << 10;

#[derive(Default)]
pub struct LiveLog {
    /// Of its test in the lease.
    position: Option<u32>,
    /// Where `bytes` begin in the log.
    start: u64,
    bytes: VecDeque<u8>,
}

impl LiveLog {
    pub fn begin(&mut self, position: u32) {
        (self.position, self.start) = (Some(position), 0);
        self.bytes.clear();
    }

    pub fn write(&mut self, position: u32, bytes: &[u8]) {
        if self.position == Some(position) {
            self.bytes.extend(bytes);
            let excess = self.bytes.len().saturating_sub(KEPT_BYTES);
            self.start += self.bytes.drain(..excess).len() as u64;
        }
    }

    /// None unless this is the test that began last.
    pub fn read(&self, position: u32, offset: u64) -> Option<LogPart> {
        let known = offset.saturating_sub(self.start).min(self.bytes.len() as u64);
        let data = self.bytes.range(known as usize..).copied().collect();
        (self.position == Some(position)).then_some(LogPart { offset: self.start + known, data })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reader_who_falls_behind_is_told_where_the_rest_begins() {
        let mut log = LiveLog::default();
        log.begin(3);
        log.write(3, b"ab");
        log.write(2, b"another test's");
        assert_eq!(log.read(3, 1), Some(LogPart { offset: 1, data: b"b".into() }));
        log.write(3, &[0; KEPT_BYTES]);
        assert_eq!(
            log.read(3, 1).map(|part| (part.offset, part.data.len())),
            Some((2, KEPT_BYTES))
        );
        assert_eq!(log.read(2, 0), None);
    }
}
