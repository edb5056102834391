//! The coordinator's configuration file.

use super::files::{error_at, read_text};
use super::values::duration;
use crate::exit::Result;
use farm_coordinator::{PowerCycleRule, PowerCycleSettings};
use farm_model::check_name;
use serde::Deserialize;
use std::ops::Range;
use std::path::Path;
use std::time::Duration;
use toml::Spanned;

const MOST_TRIES: u32 = 10;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Document {
    #[serde(default)]
    power_cycle: Vec<PowerCycleTable>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct PowerCycleTable {
    agents: Spanned<Vec<Spanned<String>>>,
    command: Spanned<Words>,
    after: Option<Spanned<String>>,
    tries: Option<Spanned<u32>>,
    timeout: Option<Spanned<String>>,
}

/// Read untagged, since the usual error would quote a command that was written as one string,
/// with its password.
#[derive(Deserialize)]
#[serde(untagged, expecting = r#"write the command as a list, like ["program", "argument"]"#)]
enum Words {
    List(Vec<String>),
}

type Fault = (Range<usize>, String);

/// A program's relative path counts from the file's folder.
pub fn read_power_cycles(path: &Path) -> Result<PowerCycleSettings> {
    let (text, file) = (read_text(path)?, std::path::absolute(path)?);
    parse(&text, file.parent().unwrap_or(&file))
        .map_err(|(span, cause)| error_at(path, &text, span, &cause))
}

fn parse(text: &str, folder: &Path) -> Result<PowerCycleSettings, Fault> {
    let document: Document = toml::from_str(text)
        .map_err(|error| (error.span().unwrap_or_default(), error.message().into()))?;
    let mut rules = PowerCycleSettings::new();
    for table in document.power_cycle {
        let rule = table.rule(folder)?;
        if table.agents.get_ref().is_empty() {
            return Err((table.agents.span(), "name at least one agent".into()));
        }
        for agent in table.agents.get_ref() {
            check_name("an agent", agent.get_ref()).map_err(|cause| (agent.span(), cause))?;
            if rules.insert(agent.get_ref().clone(), rule.clone()).is_some() {
                return Err((agent.span(), format!("{agent} is named twice")));
            }
        }
    }
    Ok(rules)
}

impl PowerCycleTable {
    fn rule(&self, folder: &Path) -> Result<PowerCycleRule, Fault> {
        let Words::List(words) = self.command.get_ref();
        let (program, arguments) = (words.split_first().filter(|(first, _)| !first.is_empty()))
            .ok_or((self.command.span(), "the command is empty; name a program".into()))?;
        let is_bad = |tries: &&Spanned<u32>| !(1..=MOST_TRIES).contains(tries.get_ref());
        if let Some(tries) = self.tries.as_ref().filter(is_bad) {
            return Err((tries.span(), format!("tries must be from 1 to {MOST_TRIES}")));
        }
        Ok(PowerCycleRule {
            program: if program.contains('/') { folder.join(program) } else { program.into() },
            arguments: arguments.into(),
            after: time(&self.after, Duration::from_secs(600))?,
            tries: self.tries.as_ref().map_or(3, |tries| *tries.get_ref()),
            timeout: time(&self.timeout, Duration::from_secs(120))?,
        })
    }
}

fn time(text: &Option<Spanned<String>>, default: Duration) -> Result<Duration, Fault> {
    let Some(text) = text else { return Ok(default) };
    match duration(text.get_ref()) {
        Ok(Duration::ZERO) => Err((text.span(), "the time must be more than 0".into())),
        time => time.map_err(|cause| (text.span(), cause)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CLEAN: &str = "[[power_cycle]]\nagents = ['a', 'b']\ncommand = ['bin/pdu', '-v']\n";

    fn read(content: &str) -> Result<PowerCycleSettings, String> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, content).unwrap();
        read_power_cycles(file.path()).map_err(|failure| failure.message)
    }

    #[test]
    fn a_file_saved_on_windows_reads_like_a_clean_one() {
        let clean = read(CLEAN).unwrap();
        assert_eq!(clean["b"].program, std::env::temp_dir().join("bin/pdu"));
        assert_eq!((clean["a"].after.as_secs(), clean["a"].tries), (600, 3));
        assert_eq!(read(&format!("\u{feff}{}", CLEAN.replace('\n', " \r\n"))).unwrap(), clean);
    }

    #[test]
    fn a_mistake_gets_its_line_and_no_password_is_quoted() {
        for (content, expected) in [
            (format!("{CLEAN}trys = 2"), ":4: unknown field `trys`"),
            (format!("{CLEAN}tries = 0"), ":4: tries must be from 1 to 10"),
            (format!("{CLEAN}after = 'soon'"), ":4: write a time like"),
            (format!("{CLEAN}timeout = '0s'"), ":4: the time must be more than 0"),
            (CLEAN.repeat(2), ":5: a is named twice"),
            (CLEAN.replace("'b'", "'box*'"), ":2: \"box*\" cannot be the name of an agent"),
            (CLEAN.replace("'a', 'b'", ""), ":2: name at least one agent"),
            (CLEAN.replace("'bin/pdu', '-v'", ""), ":3: the command is empty"),
            (CLEAN.replace("['bin/pdu', '-v']", "'pdu -P s3cret'"), ":3: write the command as"),
        ] {
            let error = read(&content).unwrap_err();
            assert!(error.contains(expected) && !error.contains("s3cret"), "{error}");
        }
    }
}
