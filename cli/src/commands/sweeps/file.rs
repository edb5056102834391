//! Sweeps kept as TOML. A table's keys are the options of `farm sweep add`, and go through the same
//! parser, so the two cannot drift apart.

use super::definition;
use crate::args::{SweepOptions, error_at, read_text};
use crate::exit::{Failure, Result};
use clap::error::{ContextKind, ErrorKind};
use clap::{Arg, ArgAction, Args, Command, FromArgMatches};
use farm_model::SweepDefinition;
use serde::Deserialize;
use std::collections::BTreeMap;
use std::ops::Range;
use std::path::{Path, PathBuf};
use toml::{Spanned, Value};

type Table = BTreeMap<Spanned<String>, Value>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Document {
    #[serde(default)]
    sweep: BTreeMap<Spanned<String>, Table>,
}

pub struct SweepFile {
    path: PathBuf,
    text: String,
    sweeps: BTreeMap<Spanned<String>, Table>,
}

const SHAPE: &str = "each sweep is a table, [sweep.NAME], of the options of farm sweep add";

impl SweepFile {
    pub fn read(path: &Path) -> Result<Self> {
        let mut file = Self { path: path.into(), text: read_text(path)?, sweeps: BTreeMap::new() };
        // The parser's whole message would quote the line, which may hold a webhook.
        let document: Document = toml::from_str(&file.text).map_err(|error| {
            let is_toml = file.text.parse::<toml::Table>().is_ok();
            file.error(
                error.span().unwrap_or_default(),
                if is_toml { SHAPE } else { error.message() },
            )
        })?;
        // With --prune, a file that was emptied by mistake would remove every sweep.
        if document.sweep.is_empty() {
            return Err(Failure::usage(format!("{} has no sweep; {SHAPE}", path.display())));
        }
        file.sweeps = document.sweep;
        Ok(file)
    }

    /// Paths count from the file's folder, which is the working one meanwhile. A sweep is then the
    /// same wherever it is applied from.
    pub fn definitions(&self) -> Result<Vec<SweepDefinition>> {
        let before = std::env::current_dir()?;
        std::env::set_current_dir(before.join(&self.path).parent().unwrap_or(&before))?;
        let definitions =
            self.sweeps.iter().map(|(name, table)| self.definition(name, table)).collect();
        std::env::set_current_dir(before)?;
        definitions
    }

    /// Gives the coordinator's complaint about one sweep its line.
    pub fn locate(&self, mut failure: Failure) -> Failure {
        for (name, table) in &self.sweeps {
            if let Some(cause) = failure.message.strip_prefix(&format!("sweep {name}: ")) {
                failure.message = self.error(blame(name, table, cause), &failure.message).message;
            }
        }
        failure
    }

    fn definition(&self, name: &Spanned<String>, table: &Table) -> Result<SweepDefinition> {
        let error = |span, cause: &str| self.error(span, &format!("sweep {name}: {cause}"));
        let parser = SweepOptions::augment_args(Command::new("sweep").no_binary_name(true));
        let (mut words, mut keys) = (Vec::new(), BTreeMap::new());
        for (key, value) in table {
            let (option, own) = arguments(&parser, key.get_ref(), value)
                .map_err(|cause| error(key.span(), &cause))?;
            if let Some(twin) = keys.insert(option, key) {
                return Err(error(key.span(), &format!("{twin} and {key} are the same option")));
            }
            words.extend(own);
        }
        let parsed =
            parser.try_get_matches_from(words).and_then(|m| SweepOptions::from_arg_matches(&m));
        let options = parsed.map_err(|refusal| {
            let (option, cause) = explain(&refusal);
            error(keys.get(&option).map_or(name.span(), |key| key.span()), &cause)
        })?;
        definition::read(name.get_ref(), &options)
            .map_err(|failure| error(blame(name, table, &failure.message), &failure.message))
    }

    fn error(&self, span: Range<usize>, cause: &str) -> Failure {
        error_at(&self.path, &self.text, span, cause)
    }
}

/// The option that the parser has refused, and why, in a file's terms.
fn explain(refusal: &clap::Error) -> (String, String) {
    let named = |kind| {
        let usage = refusal.get(kind).map(ToString::to_string).unwrap_or_default();
        usage.trim_start_matches('-').split([' ', '[']).next().unwrap_or_default().to_owned()
    };
    let option = named(ContextKind::InvalidArg);
    let cause = match (refusal.kind(), std::error::Error::source(refusal)) {
        (ErrorKind::MissingRequiredArgument, _) => format!("the key {option} is missing"),
        (ErrorKind::ArgumentConflict, _) => {
            format!("{option} cannot go with {}", named(ContextKind::PriorArg))
        }
        (_, Some(cause)) => format!("{option}: {cause}"),
        (kind, None) => format!("{option}: {kind}"),
    };
    (option, cause)
}

/// The option that a key stands for, and the words that give it this value.
fn arguments(parser: &Command, key: &str, value: &Value) -> Result<(String, Vec<String>), String> {
    let spelled = key.replace('_', "-");
    let repeats = |arg: &Arg| matches!(arg.get_action(), ArgAction::Append);
    let is_meant = |arg: &&Arg| {
        let singular = spelled.strip_suffix('s').filter(|_| repeats(arg));
        arg.get_long().is_some_and(|long| long == spelled || Some(long) == singular)
    };
    let unknown = || format!("{key} is no option of a sweep; see farm sweep add --help");
    let arg = parser.get_arguments().find(is_meant).ok_or_else(unknown)?;
    let option = arg.get_long().unwrap_or_default();
    definition::allow(option).map_err(|failure| failure.message)?;
    let word = |value: &Value| match value {
        Value::String(text) => Ok(format!("--{option}={text}")),
        Value::Integer(_) | Value::Float(_) => Ok(format!("--{option}={value}")),
        _ if repeats(arg) => Err(format!("{key} takes a string or a list of strings")),
        _ => Err(format!("{key} takes one string or number")),
    };
    let words = match (arg.get_action().takes_values(), value) {
        (false, Value::Boolean(set)) => Vec::from_iter(set.then(|| format!("--{option}"))),
        (false, _) => return Err(format!("{key} takes true or false")),
        (true, Value::Array(values)) if repeats(arg) => {
            values.iter().map(word).collect::<Result<_, _>>()?
        }
        (true, value) => vec![word(value)?],
    };
    Ok((option.into(), words))
}

/// Where the key is whose value, or else whose name, the complaint quotes; else where the sweep is.
fn blame(name: &Spanned<String>, table: &Table, complaint: &str) -> Range<usize> {
    // What follows a semicolon is advice, whose examples may well be another key's value.
    let cause = complaint.split("; ").next().unwrap_or_default();
    let quoted = |value: &Value| {
        let values = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
        let texts = values.iter().filter_map(Value::as_str);
        texts.filter(|text| cause.contains(text)).map(str::len).max().unwrap_or(0)
    };
    let named = |key: &str| {
        cause.contains(key.trim_end_matches('s').split(['-', '_']).next().unwrap_or(key))
    };
    let evidence = table.iter().map(|(key, value)| ((named(key.get_ref()), quoted(value)), key));
    let likeliest = evidence.max_by_key(|((named, quoted), _)| *quoted + usize::from(*named) * 8);
    likeliest.filter(|(evidence, _)| *evidence != (false, 0)).map_or(name, |(_, key)| key).span()
}
