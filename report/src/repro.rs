//! `farm repro`: an attempt as commands to paste into a shell.

use crate::findings::details;
use crate::wording::weakened_mark;
use farm_model::text::printable;
use farm_model::{Attempt, Column, CommandLine, FILES_VARIABLE, Process, short_digest};
use farm_results::TestResult;

/// The command that runs the test alone, and then its batch if it had one.
pub fn repro(column: &Column, result: &TestResult, attempt: &Attempt, process: &Process) -> String {
    let command = &process.command;
    let (name, mark) = (&result.name, weakened_mark(result.weakened));
    let (id, device, outcome) = (attempt.id, &attempt.device, attempt.reading.outcome);
    let mut script = comment(&format!("{name}{mark} on {device}, attempt {id}: {outcome}"));
    let (version, fingerprint) =
        (&column.info.driver_version, short_digest(&column.driver_fingerprint));
    let pushed: String = column.pushed.iter().map(|build| format!(", pushed {build}")).collect();
    script += &comment(&format!("It ran on driver {version}, fingerprint {fingerprint}{pushed}."));
    // The result's reason may be another attempt's.
    let seen = TestResult {
        reason: attempt.reading.reason.clone(),
        attempts: Vec::new(),
        ..result.clone()
    };
    script.extend(details(&seen).iter().map(|line| comment(line)));
    if let Some(test) = &result.found_in {
        script += &comment(&format!("It was found while {test} ran."));
    }
    if attempt.crowded {
        script += &comment("Other tests were running on the same hardware.");
    }
    script += &shell(command, attempt.solo_arguments.as_ref().unwrap_or(&command.arguments));
    if attempt.solo_arguments.is_some() {
        script += "\n# The batch that it ran in:\n";
        script += &shell(command, &command.arguments);
    }
    script
}

fn comment(text: &str) -> String {
    format!("# {}\n", printable(text))
}

/// A subshell, which leaves the user's folder and variables as they were.
pub(crate) fn shell(command: &CommandLine, arguments: &[String]) -> String {
    let mut script = String::from("(");
    // The agent removes these folders after the process.
    let folders =
        ["TMPDIR", FILES_VARIABLE].into_iter().filter_map(|name| command.environment.get(name));
    for folder in folders.filter(|folder| !folder.is_empty()) {
        script += &format!("mkdir -p -- {} &&\n  ", quote(folder));
    }
    if !command.directory.is_empty() {
        script += &format!("cd -- {} &&\n  ", quote(&command.directory));
    }
    // With this variable, the loader would add drivers and so renumber the platforms.
    script += "env -u OCL_ICD_FILENAMES --";
    for (name, value) in &command.environment {
        script += &format!(" \\\n  {}={}", quote(name), quote(value));
    }
    script += " \\\n  ";
    // `env` would take such a program for one more variable.
    if command.program.contains('=') {
        script += r#"/bin/sh -c 'exec "$0" "$@"' "#;
    }
    let words: Vec<_> = [&command.program].into_iter().chain(arguments).map(|w| quote(w)).collect();
    script + &words.join(" ") + ")\n"
}

/// One word of `sh`. Control characters would act on the terminal, so `printf` makes them.
pub(crate) fn quote(word: &str) -> String {
    let plain = |text: &str| shlex::try_quote(text).unwrap_or_default().into_owned();
    // A line break stays: `$(…)` would drop it, and inside quotes it is harmless.
    let is_hidden =
        |c: char| c != '\n' && printable(c.encode_utf8(&mut [0; 4])).len() != c.len_utf8();
    let pieces = word.split_inclusive(is_hidden).map(|piece| {
        let Some(text) = piece.strip_suffix(is_hidden) else { return plain(piece) };
        let octal: String =
            piece[text.len()..].bytes().map(|byte| format!("\\{byte:03o}")).collect();
        let text = if text.is_empty() { String::new() } else { plain(text) };
        format!("{text}\"$(printf '{octal}')\"")
    });
    if word.is_empty() { plain(word) } else { pieces.collect() }
}
