//! Runs tests on one device, in this process.

use crate::bench::Bench;
use crate::catalogue;
use crate::check::{self, Stop};
use crate::cl::{self, Context, Device};
use crate::message::Message;
use farm_model::{DeviceInfo, Outcome, Reading};
use serde::{Deserialize, Serialize};
use std::cell::{LazyCell, RefCell};
use std::collections::HashMap;
use std::io::{self, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};

/// The device to test, as the probe described it.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Selection {
    pub platform_index: u32,
    /// Position among all devices of the platform.
    pub index: u32,
    /// Guards against testing whichever device has taken that position.
    pub device_name: String,
    /// A test's inputs depend on this alone, not on what ran before it.
    pub seed: u32,
}

/// Runs `tests`, given by full name, in order, and writes a [`Message`] before and after each.
///
/// A GPU takes longer to make a context than to run most tests, so a test that passes hands its
/// context to the next. After any other end, and after the last test, it is released.
pub fn run(selection: &Selection, tests: &[String], out: &mut dyn Write) -> io::Result<()> {
    let known: HashMap<_, _> =
        catalogue::all().into_iter().map(|test| (test.info.full_name(), test)).collect();
    // Lazy, so that a driver that crashes as it starts does so inside the first test.
    let found = LazyCell::new(|| find(selection));
    let mut spare: Option<Context> = None;
    for (position, name) in tests.iter().enumerate() {
        Message::Started(name.clone()).write(out)?;
        let last = position + 1 == tests.len();
        let reading = read(|record| {
            let test = known
                .get(name)
                .ok_or(Stop::NotRun(format!("the built-in suite has no test {name}")))?;
            let (device, info) = found.as_ref().map_err(|cause| Stop::NotRun(cause.clone()))?;
            test.applies(info, device.version()?)?;
            let context = spare.take().map_or_else(|| device.context(), Ok)?;
            let bench = Bench::new(*device, context, info, selection.seed, record)?;
            (test.body)(&bench)?;
            spare = Some(bench.close()?);
            spare.take_if(|_| last).map_or(Ok(()), Context::release)
        });
        // The last test may have skipped before it took the context.
        drop(spare.take_if(|_| last));
        Message::Ended(name.clone(), reading).write(out)?;
    }
    Ok(())
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct CanaryReport {
    /// The device in the selected position, if one of the selected name is there.
    pub device: Option<DeviceInfo>,
    pub result: Result<(), String>,
}

/// Proves that the device still computes, with the smallest kernel that can.
pub fn canary(selection: &Selection) -> CanaryReport {
    let (device, info) = match find(selection) {
        Ok(found) => found,
        Err(cause) => return CanaryReport { device: None, result: Err(cause) },
    };
    let reading = read(|record| {
        let bench = Bench::new(device, device.context()?, &info, selection.seed, record)?;
        crate::groups::canary(&bench)
    });
    let result = match reading.outcome {
        Outcome::Pass => Ok(()),
        _ => Err(reading.reason.unwrap_or_default()),
    };
    CanaryReport { device: Some(info), result }
}

fn find(selection: &Selection) -> Result<(Device, DeviceInfo), String> {
    let Selection { platform_index, index, device_name, .. } = selection;
    let platforms = cl::platforms().map_err(|stop| stop.to_string())?;
    let platform = platforms
        .get(*platform_index as usize)
        .ok_or(format!("{device_name} is missing: the driver has no platform {platform_index}"))?;
    let (device, info) = crate::probe::describe_all(platform.id(), *platform_index)
        .map_err(|stop| format!("{device_name} cannot be found: {stop}"))?
        .into_iter()
        .nth(*index as usize)
        .ok_or(format!("{device_name} is missing: the platform has no device {index}"))?;
    if info.name != device_name.trim() {
        return Err(format!("device {index} is {}, not {device_name}", info.name));
    }
    Ok((device, info))
}

/// Turns the way a test ended into its reading. A panic is the suite's fault, never the driver's.
fn read(test: impl FnOnce(&RefCell<Reading>) -> check::Result) -> Reading {
    let record = RefCell::default();
    let result = catch_unwind(AssertUnwindSafe(|| test(&record))).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let text = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("a panic");
        Err(Stop::NotRun(format!("a bug in the built-in suite: {text}")))
    });
    let (outcome, reason) = check::conclusion(&result);
    Reading { outcome, reason, ..record.into_inner() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_is_not_the_drivers_failure() {
        let reading = read(|_| panic!("index {} is out of range", 7));
        let reason = "a bug in the built-in suite: index 7 is out of range";
        assert_eq!(reading, Reading::new(Outcome::NotRun, reason));
    }
}
