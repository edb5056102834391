//! What a `farm` process has left when it has ended, and what is expected of that.

use serde_json::Value;
use std::fs;
use std::path::PathBuf;
use std::sync::Arc;
use tempfile::TempDir;

pub struct Done {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
    pub out: PathBuf,
    /// Keeps `out` in being.
    pub(super) _folder: Arc<TempDir>,
}

impl Done {
    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        assert_eq!(self.status, Some(status), "{}{}", self.stderr, self.stdout);
        self
    }

    /// Standard output or error holds this text, however its lines were wrapped.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        let all = format!("{}{}", self.stdout, self.stderr);
        assert!(
            all.split_whitespace().collect::<Vec<_>>().join(" ").contains(text),
            "no {text:?} in:\n{all}"
        );
        self
    }

    /// One that it has exported.
    #[track_caller]
    pub fn file(&self, name: &str) -> String {
        fs::read_to_string(self.out.join(name)).expect(name)
    }

    pub fn exported(&self) -> Value {
        self.file("results.json").parse().unwrap()
    }

    pub fn results(&self) -> Vec<Value> {
        self.exported()["results"].as_array().unwrap().clone()
    }

    #[track_caller]
    pub fn result(&self, test: &str) -> Value {
        self.results().into_iter().find(|result| result["test"] == test).expect(test)
    }

    /// `expected` is `name=verdict`, in the order of names, without `api@`.
    #[track_caller]
    pub fn verdicts(self, expected: &str) -> Self {
        let pair = |r: &Value| {
            format!("{}={}", text(&r["test"]).trim_start_matches("api@"), text(&r["verdict"]))
        };
        let found: Vec<_> = self.results().iter().map(pair).collect();
        assert_eq!(found.join(" "), expected, "{}{}", self.stderr, self.stdout);
        self
    }
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// One field of each of a result's attempts.
pub fn attempts<'a>(result: &'a Value, field: &str) -> Vec<&'a str> {
    result["attempts"].as_array().unwrap().iter().map(|attempt| text(&attempt[field])).collect()
}
