//! Turns a sweep's options into its definition, with the content of the files that they name.

use crate::args::{NOT_FOR_SWEEPS, SweepOptions};
use crate::commands::submit;
use crate::exit::{Failure, Result};
use farm_model::{RunSpec, SweepDefinition, SweepSpec};

/// Fails if this run option makes no sense for a sweep.
pub fn allow(option: &str) -> Result<()> {
    let Some((_, why)) = NOT_FOR_SWEEPS.iter().find(|(name, _)| *name == option) else {
        return Ok(());
    };
    Err(Failure::usage(format!("--{option} is not for a sweep: {why}")))
}

pub fn read(name: &str, options: &SweepOptions) -> Result<SweepDefinition> {
    let run = &options.run;
    let given = [
        ("out", run.out.is_some()),
        ("failed-in", run.failed_in.is_some()),
        ("resume", run.resume.is_some()),
        ("dry-run", run.dry_run),
    ];
    given.iter().filter(|(_, given)| *given).try_for_each(|(option, _)| allow(option))?;
    if run.change.is_against_latest() {
        return Err(Failure::usage(
            "--against needs a run's number in a sweep, which compares with its last night in any case",
        ));
    }
    let spec = SweepSpec {
        bisect: options.bisect,
        name: name.into(),
        schedule: options.schedule.clone(),
        time_zone: options.time_zone.clone(),
        deadline: options.deadline,
        notify: options.notify,
        run: run.apply(submit::read_for_lab(run)?, RunSpec::default())?,
    };
    Ok(SweepDefinition { spec, webhook: options.webhook()? })
}
