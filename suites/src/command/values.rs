//! The values in a suite's file that check themselves, so that an error has their line.

use crate::program::LONGEST_LIMIT;
use regex::Regex;
use serde::{Deserialize, Deserializer, de};
use std::time::Duration;

/// Of a test, a measurement or a unit.
#[derive(Clone, Deserialize)]
#[serde(try_from = "String")]
pub struct Name(pub String);

impl TryFrom<String> for Name {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        const MOST: usize = 200;
        let name = text.trim();
        if !(1..=MOST).contains(&name.chars().count()) || name.contains(char::is_control) {
            return Err(format!("write 1 to {MOST} characters, on one line"));
        }
        Ok(Self(name.into()))
    }
}

/// A regular expression for one line of output.
#[derive(Clone, Deserialize)]
#[serde(try_from = "String")]
pub struct Pattern(pub Regex);

impl TryFrom<String> for Pattern {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        if text.is_empty() {
            return Err("an empty pattern would match every line".into());
        }
        if text.contains('\n') {
            return Err(
                "a pattern is matched against one line, so it can hold no line break".into()
            );
        }
        Regex::new(&text).map(Self).map_err(|error| farm_model::bad_pattern("a pattern", &error))
    }
}

/// Seconds, or text like `5m`.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "toml::Value")]
pub struct TimeLimit(pub Duration);

impl TryFrom<toml::Value> for TimeLimit {
    type Error = &'static str;

    fn try_from(value: toml::Value) -> Result<Self, Self::Error> {
        let seconds = |number| Duration::try_from_secs_f64(number).ok();
        let time = match value {
            toml::Value::Integer(number) => seconds(number as f64),
            toml::Value::Float(number) => seconds(number),
            toml::Value::String(text) => {
                text.parse().map_or_else(|_| humantime::parse_duration(&text).ok(), seconds)
            }
            _ => None,
        };
        let time = time.filter(|time| !time.is_zero() && *time <= LONGEST_LIMIT);
        time.map(Self).ok_or("write a time above 0 and up to four weeks, like \"90s\" or \"5m\"")
    }
}

/// One exit status, or a list of them.
#[derive(Clone, Deserialize)]
#[serde(try_from = "toml::Value")]
pub struct Statuses(pub Vec<i32>);

impl TryFrom<toml::Value> for Statuses {
    type Error = &'static str;

    fn try_from(value: toml::Value) -> Result<Self, Self::Error> {
        let status = |value: &toml::Value| u8::try_from(value.as_integer()?).ok().map(i32::from);
        let values = value.as_array().map_or(std::slice::from_ref(&value), Vec::as_slice);
        let statuses: Option<_> = values.iter().map(status).collect();
        statuses.map(Self).ok_or("write exit statuses from 0 to 255, like [0, 77]")
    }
}

/// A program and its arguments.
#[derive(Clone)]
pub struct Words(pub Vec<String>);

impl<'de> Deserialize<'de> for Words {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let words = Vec::<String>::deserialize(toml::Value::deserialize(deserializer)?).ok();
        let is_sound = |words: &Vec<String>| {
            words.first().is_some_and(|program| !program.is_empty())
                && !words.iter().any(|word| word.contains('\0'))
        };
        let advice = r#"write a program and its arguments as strings, like ["./check", "-v"] or ["sh", "-c", "SCRIPT"]"#;
        words.filter(is_sound).map(Self).ok_or_else(|| de::Error::custom(advice))
    }
}
