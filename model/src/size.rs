//! Amounts of storage, as people write them.

use serde::{Deserialize, Serialize};
use std::fmt;
use std::str::FromStr;

/// An amount of storage, written as `512MiB`, `20G` or `1.5 GB`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct ByteSize(pub u64);

impl fmt::Display for ByteSize {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        bytesize::ByteSize(self.0).fmt(f)
    }
}

impl FromStr for ByteSize {
    type Err = &'static str;

    /// The crate alone would take `20` for bytes, and `20G` for gigabytes rather than gibibytes.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.trim().to_ascii_uppercase();
        let text = if text.ends_with('B') { text } else { text + "IB" };
        let size = text.parse().ok().filter(|size: &bytesize::ByteSize| size.0 > 0);
        size.map(|size| Self(size.0)).ok_or("write a size like 500MiB or 20GiB")
    }
}

impl TryFrom<String> for ByteSize {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

impl From<ByteSize> for String {
    fn from(size: ByteSize) -> Self {
        format!("{}B", size.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_read_as_people_write_them() {
        for (text, bytes) in
            [("20G", 20 << 30), ("1.5 GB", 1_500_000_000), ("512mib", 512 << 20), ("7B", 7)]
        {
            assert_eq!(text.parse(), Ok(ByteSize(bytes)));
        }
        for text in ["", "20", "-1G", "0G", "G", "1 gallon", "1BB", "1é"] {
            assert!(text.parse::<ByteSize>().is_err(), "{text}");
        }
        assert_eq!(
            [0, 1023, 1536, 20 << 30].map(|n| ByteSize(n).to_string()),
            ["0 B", "1023 B", "1.5 KiB", "20.0 GiB"]
        );
    }
}
