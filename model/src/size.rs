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
        match self.0.checked_ilog(1024).unwrap_or(0).min(4) as usize {
            0 => write!(f, "{} B", self.0),
            power => {
                let amount = self.0 as f64 / 1024_f64.powi(power as i32);
                write!(f, "{amount:.1} {}iB", &"KMGT"[power - 1..power])
            }
        }
    }
}

impl FromStr for ByteSize {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const HOW: &str = "write a size like 500MiB or 20GiB";
        let text = text.trim().to_ascii_uppercase();
        let (number, unit) = text.split_at(text.find(char::is_alphabetic).ok_or(HOW)?);
        let power = ["B", "K", "M", "G", "T"].iter().position(|start| unit.starts_with(start));
        let base: f64 = match (power.ok_or(HOW)?, &unit[1..]) {
            (_, "") | (1.., "IB") => 1024.0,
            (1.., "B") => 1000.0,
            _ => return Err(HOW),
        };
        let number = number.trim().parse().ok().filter(|number: &f64| *number > 0.0).ok_or(HOW)?;
        Ok(Self((number * base.powi(power.unwrap_or(0) as i32)).round() as u64))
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
