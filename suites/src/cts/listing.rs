//! Asks a binary for the names of its tests, in the way that its version understands.

use crate::program::{self, LISTING_LIMIT};
use crate::reason::quote;
use crate::{Captured, Context, Exit};
use farm_model::SuiteError;
use std::path::Path;

/// Empty if the binary does not tell. `None` if a crash or a timeout may be why it has not.
pub fn ask(
    path: &Path,
    binary: &str,
    context: &Context,
) -> Result<Option<Vec<String>>, SuiteError> {
    let questions: &[&str] = match binary {
        // These have a harness of their own and always run whole; the answer shows that they start.
        "gl" | "gles" => &["-list"],
        "spir" | "conversions" => &["-h"],
        "bruteforce" => &["--list", "-p"],
        _ => &["--list", "-h"],
    };
    let mut is_certain = true;
    for question in questions {
        let Captured { exit, output } = run(path, question, context)?;
        // After a crash, the last names may still have been in the buffer.
        is_certain &= exit.is_orderly();
        let names = match (binary, *question) {
            _ if !exit.is_orderly() => None,
            ("gl" | "gles" | "spir", _) => None,
            ("conversions", _) => conversions(&output),
            (_, "--list") if exit == Exit::Code(0) => indented_names(output.lines()),
            (_, "--list") => None,
            _ => names_in_usage(&output, binary),
        };
        if names.is_some() {
            return Ok(names);
        }
    }
    Ok(is_certain.then(Vec::new))
}

/// Whether this build reads a last `all` as a device type. Not every usage text says so.
pub fn knows_type_all(path: &Path, context: &Context) -> Result<bool, SuiteError> {
    Ok(run(path, "all", context)?.output.contains("Requesting any device"))
}

/// Whether this build takes its first argument for its own name, and so never selects that test.
pub fn loses_first_argument(path: &Path, context: &Context) -> Result<bool, SuiteError> {
    let output = run(path, "id7", context)?.output;
    Ok(output.contains("and device index") && !output.contains("and device index 7"))
}

fn run(path: &Path, argument: &str, context: &Context) -> Result<Captured, SuiteError> {
    let mut command = program::command(path, vec![argument.into()]);
    // Stops a binary that would start on its tests, as older ones do after an unknown option.
    command.environment.insert("CL_PLATFORM_INDEX".into(), "9999".into());
    let captured = (context.capture)(&command, LISTING_LIMIT)?;
    match program::failure_to_start(captured.exit, &captured.output) {
        Some(cause) => Err(SuiteError::Lab(format!(
            "{} cannot start: {}; install what it lacks, or build it on this machine",
            path.display(),
            quote(cause)
        ))),
        None => Ok(captured),
    }
}

pub fn is_name(word: &str) -> bool {
    let is_letter = |c: char| c.is_ascii_alphanumeric() || c == '_';
    word.starts_with(is_letter) && word.chars().all(|c| is_letter(c) || "-.".contains(c))
}

/// One indented line that is no name spoils the lot: a part of the names would test less.
fn indented_names<'a>(lines: impl Iterator<Item = &'a str>) -> Option<Vec<String>> {
    let words = lines.filter(|line| line.starts_with('\t')).map(str::trim);
    let mut names: Vec<String> =
        words.map(|word| is_name(word).then(|| word.to_owned())).collect::<Option<_>>()?;
    let count = names.len();
    names.sort();
    names.dedup();
    // A name selects only the first test that has it.
    (count > 0 && names.len() == count).then_some(names)
}

fn names_in_usage(usage: &str, binary: &str) -> Option<Vec<String>> {
    let is_heading = |line: &str| {
        let line = line.trim();
        line.starts_with("Test names") || line == "Math function names:"
    };
    if usage.lines().any(is_heading) {
        return indented_names(usage.lines().skip_while(|line| !is_heading(line)).skip(1));
    }
    // These two end their usage with the names, under no heading.
    let last_lines = usage.lines().rev().take_while(|line| is_name(line.trim()));
    ["printf", "half"].contains(&binary).then(|| indented_names(last_lines))?
}

/// Every case, from the types and rounding modes that the usage gives.
fn conversions(usage: &str) -> Option<Vec<String>> {
    let values_under = |heading: &str| -> Option<Vec<&str>> {
        let line = usage.lines().skip_while(|line| !line.contains(heading)).nth(1)?;
        let words = line.split(',').map(str::trim).filter(|word| !word.is_empty());
        let values: Vec<_> = words.map(|word| if word == "(empty)" { "" } else { word }).collect();
        values.iter().all(|value| value.is_empty() || is_name(value)).then_some(values)
    };
    let types = values_under("Possible format types are:")?;
    let roundings = values_under("Possible rounding values are:")?;
    let mut names = Vec::new();
    for to in &types {
        let is_float = ["half", "float", "double"].contains(to);
        for saturation in if is_float { &[""][..] } else { &["", "_sat"] } {
            for rounding in &roundings {
                names.extend(types.iter().map(|from| format!("{to}{saturation}{rounding}_{from}")));
            }
        }
    }
    (!names.is_empty()).then_some(names)
}
