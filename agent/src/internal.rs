//! `farm internal …`: what the agent runs in child processes of this same program.

use farm_kernels::Selection;
use farm_model::{CommandLine, DeviceInfo};
use farm_suites::Captured;
use serde::{Serialize, de::DeserializeOwned};
use std::process::ExitCode;

/// Sets the answer apart from whatever a driver prints.
const ANSWER: &str = "FARM ANSWER: ";

pub fn run_internal(arguments: &[String]) -> ExitCode {
    let words: Vec<_> = arguments.iter().map(String::as_str).collect();
    let done = match (&words[..], selection(words.get(1..).unwrap_or_default())) {
        (["warden"], _) => crate::process::warden::run(),
        (["crash"], _) => std::process::abort(),
        (["probe", library], _) => answer(&farm_kernels::probe(library)),
        (["canary", ..], Some(selection)) => answer(&Ok::<_, ()>(farm_kernels::canary(&selection))),
        (["builtin", ..], Some(selection)) => {
            farm_kernels::run(&selection, &arguments[5..], &mut std::io::stdout())
        }
        _ => Err(std::io::Error::other("unknown arguments")),
    };
    let Err(error) = done else { return ExitCode::SUCCESS };
    eprintln!("farm internal: {error}");
    ExitCode::FAILURE
}

fn answer(value: &impl Serialize) -> std::io::Result<()> {
    println!("{ANSWER}{}", serde_json::to_string(value)?);
    Ok(())
}

fn selection(words: &[&str]) -> Option<Selection> {
    let [platform, index, name, seed, ..] = words else { return None };
    Some(Selection {
        platform_index: platform.strip_prefix("--platform=")?.parse().ok()?,
        index: index.strip_prefix("--device=")?.parse().ok()?,
        device_name: name.strip_prefix("--name=")?.into(),
        seed: seed.strip_prefix("--seed=")?.parse().ok()?,
    })
}

pub fn command(program: &str, words: &[&str]) -> CommandLine {
    let arguments = ["internal"].iter().chain(words).map(|word| word.to_string()).collect();
    CommandLine { program: program.into(), arguments, ..CommandLine::default() }
}

/// A command that works on one device.
pub fn device_command(program: &str, verb: &str, device: &DeviceInfo, seed: u32) -> CommandLine {
    let mut command = command(program, &[verb]);
    command.arguments.extend([
        format!("--platform={}", device.platform_index),
        format!("--device={}", device.index),
        format!("--name={}", device.name),
        format!("--seed={seed}"),
    ]);
    command
}

/// What a probe or canary answered. An answer stands even if the driver then crashes at exit.
pub fn read_answer<T: DeserializeOwned>(captured: &Captured) -> Result<T, String> {
    let answers = captured.output.lines().filter_map(|line| Some(line.split_once(ANSWER)?.1));
    if let Some(answer) = answers.filter_map(|json| serde_json::from_str(json).ok()).next_back() {
        return answer;
    }
    let last_words = captured.output.lines().rfind(|line| !line.trim().is_empty());
    let last_words = last_words.map(|line| format!(": {}", farm_model::text::shorten(line, 200)));
    Err(format!("{}{}", captured.exit.describe(), last_words.unwrap_or_default()))
}

#[cfg(test)]
mod tests {
    use super::*;

    proptest::proptest! {
        #[test]
        fn any_device_name_reaches_the_child(name in ".{0,40}", seed: u32) {
            let device = DeviceInfo { name: name.clone(), ..DeviceInfo::default() };
            let arguments = device_command("farm", "canary", &device, seed).arguments;
            let found = selection(&arguments[2..].iter().map(String::as_str).collect::<Vec<_>>()).unwrap();
            proptest::prop_assert_eq!((found.device_name, found.seed), (name, seed));
        }

        #[test]
        fn only_an_answer_is_an_answer(noise in "(?s).{0,60}", value: u32) {
            let read = |output| read_answer::<u32>(&Captured { exit: farm_suites::Exit::Code(0), output });
            proptest::prop_assert_eq!(read(format!("{noise}{ANSWER}{{\"Ok\":{value}}}\n{noise}")), Ok(value));
            proptest::prop_assert!(read(noise).is_err());
        }
    }
}
