//! deqp-runner's `results.csv`: `name,Status,seconds`.

use crate::baseline::{self, Entry};
use crate::field::DELIMITERS;
use crate::text_file::TextFile;
use crate::{Error, file};
use farm_model::{ImportedResult, Outcome, Verdict, text};
use regex::regex;
use std::collections::HashMap;
use std::path::Path;
use std::time::Duration;

/// No test takes a year, so a larger number is of another column or unit.
const MOST_SECONDS: f64 = 366.0 * 86400.0;
const FORM: &str =
    "a line of deqp-runner's results.csv is NAME,STATUS,SECONDS, such as a@b,Pass,0.5";

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ResultLine {
    pub result: ImportedResult,
    pub duration: Duration,
}

/// At least one, and each name once. `path` is for messages.
pub fn read_results(path: &Path, bytes: &[u8]) -> Result<Vec<ResultLine>, Error> {
    file::check_size(path, bytes, file::MOST_BYTES)?;
    let document = TextFile::from_bytes(path, bytes)?;
    let (mut results, mut seen) = (Vec::new(), HashMap::new());
    for (index, line) in document.lines() {
        let error = |cause: String| Error::line(path, index, cause);
        let shown = || text::shorten(line.trim(), 100);
        let entry = match baseline::parse(line) {
            Ok(Some(entry)) => entry,
            Ok(None) => continue,
            Err(_) if results.is_empty() && is_header(line) => continue,
            Err(_) => return Err(error(format!("{:?} is no result; {FORM}", shown()))),
        };
        let duration = duration(&entry)
            .ok_or_else(|| error(format!("{:?} does not end in seconds; {FORM}", shown())))?;
        if let Some(first) = seen.insert(entry.name.clone(), index) {
            return Err(error(format!("{:?} is on line {} too; keep one", entry.name, first + 1)));
        }
        let (outcome, verdict) = meaning(entry.word);
        let result = ImportedResult { name: entry.name, outcome, verdict, reason: None };
        results.push(ResultLine { result, duration });
    }
    if results.is_empty() {
        return Err(Error::file(path, format!("it has no results; {FORM}")));
    }
    Ok(results)
}

/// deqp-runner writes none, but people add one in a spreadsheet.
fn is_header(line: &str) -> bool {
    regex!(r#"(?i)^[\s"]*(test|name|case)[^,;\t]*[,;\t][\s"]*(status|result|outcome)\b"#)
        .is_match(line)
}

fn duration(entry: &Entry) -> Option<Duration> {
    let is_padding = |c: char| c.is_whitespace() || DELIMITERS.contains(&c);
    let cell = entry.remark.trim_start_matches('"').trim_start_matches(is_padding);
    let number = cell.trim_matches(|c| is_padding(c) || c == '"');
    // A spreadsheet may write a decimal comma, wherever that cannot be taken for a delimiter.
    let has_own_commas = entry.delimiter != ',' || cell.starts_with('"');
    let number = if has_own_commas { number.replace(',', ".") } else { number.into() };
    let seconds = number.parse().ok().filter(|seconds| (0.0..MOST_SECONDS).contains(seconds))?;
    Some(Duration::from_secs_f64(seconds))
}

/// Three statuses do not say what the test did, and get the likeliest outcome.
fn meaning(status: &str) -> (Outcome, Verdict) {
    let outcome = |word: &str| word.to_lowercase().parse().unwrap_or(Outcome::NotRun);
    match (status, status.strip_prefix("UnexpectedImprovement(")) {
        ("ExpectedFail", _) => (Outcome::Fail, Verdict::ExpectedFail),
        ("KnownFlake", _) => (Outcome::Fail, Verdict::KnownFlake),
        ("Flake", _) => (Outcome::Pass, Verdict::Flake),
        (_, Some(inner)) => (outcome(inner.trim_end_matches(')')), Verdict::UnexpectedImprovement),
        _ => (outcome(status), outcome(status).into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use {Outcome as O, Verdict as V};

    fn read(text: &str) -> Result<Vec<ResultLine>, String> {
        read_results(Path::new("r.csv"), text.as_bytes()).map_err(|error| error.to_string())
    }

    #[test]
    fn each_status_has_its_outcome_and_verdict() {
        for (status, outcome, verdict) in [
            ("Pass", O::Pass, V::Pass),
            ("Warn", O::Warn, V::Warn),
            ("Skip", O::Skip, V::Skip),
            ("Fail", O::Fail, V::Fail),
            ("Crash", O::Crash, V::Crash),
            ("Timeout", O::Timeout, V::Timeout),
            ("Missing", O::NotRun, V::NotRun),
            ("Flake", O::Pass, V::Flake),
            ("KnownFlake", O::Fail, V::KnownFlake),
            ("ExpectedFail", O::Fail, V::ExpectedFail),
            ("UnexpectedImprovement(Skip)", O::Skip, V::UnexpectedImprovement),
        ] {
            let result = &read(&format!("a,{status},1")).unwrap()[0].result;
            assert_eq!((result.outcome, result.verdict), (outcome, verdict), "{status}");
        }
    }

    #[test]
    fn a_saved_file_reads_like_a_clean_one() {
        let clean = read("CPU, Row@a,Fail,0.25\n").unwrap();
        assert_eq!((&*clean[0].result.name, clean[0].duration.as_millis()), ("CPU, Row@a", 250));
        for saved in [
            "\u{feff}Test,Status,Duration\r\n\"CPU, Row@a\",\"fail\",\"0,25\",,\r\n,,\r\n",
            "sep=;\nCPU, Row@a;Fail;0,25;",
            "CPU, Row@a\tFail\t2.5E-01",
            "\"CPU, Row@a,Fail,0.25\";;",
            "# night 7\n CPU, Row@a , Fail , 0.25 ",
        ] {
            assert_eq!(read(saved).as_ref(), Ok(&clean), "{saved}");
        }
    }

    #[test]
    fn a_bad_line_is_named() {
        for (line, cause) in [
            ("b,Passed,1", "is no result"),
            (",Pass,1", "is no result"),
            ("name,status,seconds", "is no result"),
            ("b,Fail", "does not end in seconds"),
            ("b,Fail,0,5", "does not end in seconds"),
            ("b,Fail,-1", "does not end in seconds"),
            ("b,Fail,NaN", "does not end in seconds"),
            ("b,Fail,1e30", "does not end in seconds"),
            ("a,Pass,1", "is on line 1 too"),
        ] {
            let error = read(&format!("a,Pass,1\n{line}\n")).unwrap_err();
            assert!(error.starts_with("r.csv:2: ") && error.contains(cause), "{error}");
        }
        assert!(read("\n").unwrap_err().contains("no results"));
    }
}
