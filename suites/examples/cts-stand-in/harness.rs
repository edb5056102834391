//! The harness's side of the play: arguments, the choice of device, and the lines around tests.

use crate::actions::{StandIn, TestStatus, crash};
use crate::{Fallible, conditions};
use opencl3::device::{self, Device};
use std::collections::BTreeSet;
use std::io::Write;

/// Holds even where the script names the device.
const MOST_PLATFORMS: usize = 100;

/// Gives the exit status.
pub fn run(process: &mut StandIn, program: &str, arguments: Vec<String>) -> Fallible<i32> {
    let status = play(process, program, arguments)?;
    process.out.flush()?;
    Ok(process.effects.status.unwrap_or(status))
}

fn play(process: &mut StandIn, program: &str, arguments: Vec<String>) -> Fallible<i32> {
    process.stage("@start")?;
    let mut words = Vec::new();
    let mut arguments = arguments.iter().map(String::as_str);
    while let Some(word) = arguments.next() {
        match word {
            "--list" | "-list" if !process.effects.old => return list(process),
            "-h" | "--help" => return usage(process, program),
            "-w" | "--wimpy" | "-m" | "--disable-spirv-validation" => {}
            "--spirv-validator" | "--num-worker-threads" | "-t" => drop(arguments.next()),
            _ if word.starts_with("--compilation-") => drop(arguments.next()),
            _ if word.starts_with('-') && !process.effects.old => return usage(process, program),
            _ => words.push(word),
        }
    }
    if process.effects.usage {
        return usage(process, program);
    }

    let choice = Choice::take(&mut words, process.effects.old);
    if choice.device_type == device::CL_DEVICE_TYPE_ALL {
        writeln!(process.out, "Requesting any device with the index {}", choice.device)?;
    }
    if choice.platform >= MOST_PLATFORMS {
        return refuse(process, "platform index out of range");
    }
    let device = match process.effects.device.clone().map_or_else(|| choice.ask_opencl(), Ok) {
        Ok(name) => name,
        Err(error) => return refuse(process, &error.to_string()),
    };
    writeln!(process.out, "Compute Device Name = {device}, Compute Device Vendor = Stand-in")?;
    process.stage("@init")?;
    if process.effects.usage {
        return usage(process, program);
    }
    let tests: Vec<_> = process.script.tests().collect();
    if process.effects.outcome != TestStatus::Pass {
        let skips = process.effects.outcome == TestStatus::Skip;
        let (word, count) = (if skips { "skipped" } else { "failed" }, tests.len());
        writeln!(process.out, "Test {word} while initialization")?;
        writeln!(process.out, "{} {count} of {count} tests.", word.to_uppercase())?;
        return Ok((!skips).into());
    }
    let selected = match select(&tests, &words) {
        Ok(selected) => selected,
        Err(complaint) => return refuse(process, &complaint),
    };

    let (mut passed, mut failed) = (0, 0);
    for (name, actions) in selected.into_iter().map(|position| tests[position]) {
        match run_test(process, name, actions)? {
            TestStatus::Pass => passed += 1,
            TestStatus::Fail => failed += 1,
            TestStatus::Skip => {}
        }
        if process.effects.usage {
            return usage(process, program);
        }
    }
    let (word, count) = if failed > 0 { ("FAILED", failed) } else { ("PASSED", passed) };
    writeln!(process.out, "PASSED sub-test.")?;
    match passed + failed {
        0 | 1 => writeln!(process.out, "{word} test.")?,
        total => writeln!(process.out, "{word} {count} of {total} tests.")?,
    }
    process.out.flush()?;
    process.stage("@exit")?;
    if let Some(end) = process.effects.at_exit {
        end();
    }
    Ok((failed > 0).into())
}

fn run_test(process: &mut StandIn, name: &str, actions: &str) -> Fallible<TestStatus> {
    let _announcement = conditions::announce(process.script, name)?;
    writeln!(process.out, "{name}...")?;
    process.out.flush()?;
    process.perform(name, actions)?;
    process.finished_tests.push(name.to_owned());
    let outcome = std::mem::take(&mut process.effects.outcome);
    let result = match outcome {
        TestStatus::Pass => "passed",
        TestStatus::Fail => "FAILED",
        TestStatus::Skip => "test not supported",
    };
    writeln!(process.out, "{name} {result}")?;
    if process.effects.crash_on_release {
        process.out.flush()?;
        crash();
    }
    if std::mem::take(&mut process.effects.finish_fails) {
        writeln!(process.out, "clFinish failed: CL_OUT_OF_RESOURCES")?;
        return Ok(TestStatus::Fail);
    }
    Ok(outcome)
}

/// The positions of the tests that the words select.
fn select(tests: &[(&str, &str)], words: &[&str]) -> Result<BTreeSet<usize>, String> {
    if words.is_empty() || words.contains(&"all") {
        return Ok((0..tests.len()).collect());
    }
    let mut selected = BTreeSet::new();
    for word in words {
        let start = word.strip_suffix('*');
        let matches = |name: &str| start.map_or(name == *word, |start| name.starts_with(start));
        let before = selected.len();
        for (position, (name, _)) in tests.iter().enumerate().filter(|(_, test)| matches(test.0)) {
            if !selected.insert(position) {
                return Err(format!("ERROR: {name} is selected twice"));
            }
        }
        if selected.len() == before {
            return Err(format!("ERROR: no test matches '{word}'"));
        }
    }
    Ok(selected)
}

fn refuse(process: &mut StandIn, complaint: &str) -> Fallible<i32> {
    writeln!(process.out, "{complaint}")?;
    Ok(1)
}

fn list(process: &mut StandIn) -> Fallible<i32> {
    let names: BTreeSet<_> = process.script.tests().map(|(name, _)| name).collect();
    names.iter().try_for_each(|name| writeln!(process.out, "\t{name}"))?;
    Ok(0)
}

fn usage(process: &mut StandIn, program: &str) -> Fallible<i32> {
    writeln!(process.out, "Usage: {program} [TEST...] [pidN] [idN] [TYPE]")?;
    if process.effects.unlisted {
        return Ok(0);
    }
    writeln!(process.out, "Test names:")?;
    list(process)
}

struct Choice {
    platform: usize,
    device_type: u64,
    device: usize,
}

impl Choice {
    /// From the environment, and then from whatever looks like a selector at the end of the words.
    fn take(words: &mut Vec<&str>, old: bool) -> Self {
        let variable = |name| std::env::var(name).unwrap_or_default();
        words.pop_if(|word| *word == "randomize");
        words.pop_if(|word| word.parse::<i64>().is_ok());
        let named_type = words
            .pop_if(|word| device_type(word).is_some() && !(old && *word == "all"))
            .and_then(device_type);
        let mut index = |start: &str, name| {
            let word = words.pop_if(|word| word.len() >= 3 && word.starts_with(start));
            let text = word.map_or_else(|| variable(name), |word| word[start.len()..].to_owned());
            text.parse().unwrap_or(0)
        };
        Self {
            device: index("id", "CL_DEVICE_INDEX"),
            platform: index("pid", "CL_PLATFORM_INDEX"),
            device_type: named_type
                .or_else(|| device_type(&variable("CL_DEVICE_TYPE")))
                .unwrap_or(device::CL_DEVICE_TYPE_DEFAULT),
        }
    }

    fn ask_opencl(&self) -> Fallible<String> {
        let platforms = opencl3::platform::get_platforms()?;
        let platform = platforms.get(self.platform).ok_or("platform index out of range")?;
        let devices = platform.get_devices(self.device_type)?;
        Ok(Device::new(*devices.get(self.device).ok_or("device index out of range")?).name()?)
    }
}

fn device_type(word: &str) -> Option<u64> {
    let short = word.strip_prefix("CL_DEVICE_TYPE_").map(str::to_lowercase);
    match short.as_deref().unwrap_or(word) {
        "all" => Some(device::CL_DEVICE_TYPE_ALL),
        "cpu" => Some(device::CL_DEVICE_TYPE_CPU),
        "gpu" => Some(device::CL_DEVICE_TYPE_GPU),
        "accelerator" => Some(device::CL_DEVICE_TYPE_ACCELERATOR),
        "custom" => Some(device::CL_DEVICE_TYPE_CUSTOM),
        _ => None,
    }
}
