//! The values that options take: runs, sides of a diff, pairs and times.

use farm_model::RunId;
use farm_proto::v1;
use std::str::FromStr;
use std::time::Duration;

/// A run's number, or none for the latest.
#[derive(Debug, Clone, Copy)]
pub struct RunName(pub Option<RunId>);

impl RunName {
    pub fn request(self) -> v1::RunRequest {
        v1::RunRequest { run: self.0.map_or(0, |id| id.0) }
    }
}

impl FromStr for RunName {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.parse() {
            Ok(number @ 1..) => Ok(Self(Some(RunId(number)))),
            _ if text == "latest" => Ok(Self(None)),
            _ => Err("a run is a number or `latest`"),
        }
    }
}

/// One side of a diff: `RUN` or `RUN:TARGET`.
#[derive(Debug, Clone)]
pub struct Side {
    pub run: RunName,
    pub target: Option<String>,
}

impl FromStr for Side {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (run, target) = text.split_once(':').map_or((text, None), |(r, t)| (r, Some(t.into())));
        Ok(Self { run: run.parse()?, target })
    }
}

pub fn pair(text: &str) -> Result<(String, String), &'static str> {
    let pair = text.split_once('=').filter(|(key, _)| !key.is_empty());
    pair.map(|(key, value)| (key.into(), value.into())).ok_or("write it as NAME=VALUE")
}

/// `90s`, `1h 30m`, or a number of seconds.
pub fn duration(text: &str) -> Result<Duration, String> {
    let seconds = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    seconds.or(humantime::parse_duration(text).ok()).ok_or("write a time like 90s, 5m or 2h".into())
}

/// After which something is deleted, so nothing is guessed: `90` may mean days, `6m` months, and
/// `0` for ever.
pub fn age(text: &str) -> Result<Duration, &'static str> {
    match humantime::parse_duration(text) {
        Ok(_) if text.ends_with('m') => Err("write the unit out: min or months"),
        Ok(age) if !age.is_zero() => Ok(age),
        _ => Err("write an age above 0 with its unit, such as 90d"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    proptest::proptest! {
        #[test]
        fn times_and_runs_read_as_written(number in 1..100_000_u64, target in ".{1,20}", noise in ".{0,12}") {
            for (unit, seconds) in [("", 1), ("s", 1), ("m", 60), ("h", 3600)] {
                proptest::prop_assert_eq!(duration(&format!("{number}{unit}")), Ok(Duration::from_secs(number * seconds)));
            }
            let side: Side = format!("{number}:{target}").parse().unwrap();
            proptest::prop_assert_eq!((side.run.0, side.target), (Some(RunId(number as i64)), Some(target)));
            let negative = format!("-{number}{noise}");
            proptest::prop_assert!(duration(&negative).is_err() && negative.parse::<Side>().is_err());
        }
    }
}
