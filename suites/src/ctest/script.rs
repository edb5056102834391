//! The shell script for a test that has several steps.

use super::command::needs;
use super::environment::Changes;
use super::listing::Test;
use super::steps::{Role, Steps};
use crate::program::LIBRARY_PATH;
use farm_model::SuiteError;
use std::path::Path;

/// A script prints this before each step, and the step's name after it.
pub const STEP_STARTS: &str = "@@farm-ctest starts ";
/// And this after each, with its status, or with a path that it lacks.
pub const STEP_ENDS: &str = "@@farm-ctest ends ";

/// `changes` has each step's variables. A script that is killed cannot clean up, so it keeps a file in
/// `debts` for each cleanup that it has yet to run, and the next script runs those first.
pub fn of(steps: &Steps, changes: &[Changes], debts: &Path) -> Result<String, SuiteError> {
    let (mut start, mut rest) = (String::from("ready=true\n"), String::new());
    for ((test, role), changes) in steps.all.iter().zip(changes) {
        let invocation = invocation(test, changes)?;
        let run = match role {
            Role::Test if steps.test_takes_over() => invocation.clone(),
            _ => format!("({invocation})"),
        };
        rest += &step(test, *role, &run);
        if !test.properties.fixtures_cleanup.is_empty() {
            let key = format!("{}\0{}", test.properties.working_directory, test.name);
            let debt = debts.join(&blake3::hash(key.as_bytes()).to_hex()[..16]);
            let debt = quote(&debt.to_string_lossy());
            start += &format!("[ -e {debt} ] && ({invocation}) >/dev/null 2>&1; true >{debt}\n");
            rest += &format!("rm -f {debt}\n");
        }
    }
    Ok(start + &rest)
}

fn quote(word: &str) -> String {
    shlex::try_quote(word).unwrap_or_default().into_owned()
}

/// The commands that turn a shell into the test's process.
fn invocation(test: &Test, changes: &Changes) -> Result<String, SuiteError> {
    let mut commands = vec![format!("cd {}", quote(&test.properties.working_directory))];
    for (name, value) in changes {
        let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        if !is_plain || name.starts_with(char::is_numeric) {
            let cause =
                format!("the shell that runs {} cannot set the variable {name:?}", test.name);
            return Err(SuiteError::Lab(cause));
        }
        commands.push(match value.as_deref().map(quote) {
            None => format!("unset {name}"),
            Some(value) if name == LIBRARY_PATH => {
                format!(r#"export {name}="${{{name}:+${name}:}}"{value}"#)
            }
            Some(value) => format!("export {name}={value}"),
        });
    }
    let words: Vec<_> = test.command.iter().map(|word| quote(word)).collect();
    commands.push(format!("exec {}", words.join(" ")));
    Ok(commands.join(" && "))
}

fn step(test: &Test, role: Role, run: &str) -> String {
    let needs: Vec<_> = needs(test).map(|path| quote(&path)).collect();
    let properties = &test.properties;
    // Where the status is not all that decides, the reader finds the failure, and the test runs in vain.
    let goes_by_status = properties.pass_regular_expression.is_empty()
        && properties.skip_regular_expression.is_empty()
        && !properties.will_fail;
    let check = match properties.skip_return_code.unwrap_or(0) {
        _ if role != Role::Setup || !goes_by_status => String::new(),
        skips => format!("case $end in 0|{skips}) ;; *) ready=false ;; esac\n"),
    };
    format!(
        "printf '%s\\n' {starts}\n\
         end=; for path in {needs}; do [ -e \"$path\" ] || end=${{end:-$path}}; done\n\
         if [ -z \"$end\" ]{condition}; then {run}; end=$?; fi\n\
         printf '%s\\n' \"{STEP_ENDS}$end\"\n{check}",
        starts = quote(&format!("{STEP_STARTS}{}", test.name)),
        needs = needs.join(" "),
        condition = if role == Role::Other { "" } else { " && $ready" },
    )
}
