//! piglit's `cl` profile on a CPU driver, against piglit-runner with the same baseline.

use crate::driver::{self, Cache};
use crate::lab::Lab;
use crate::options::Options;
use crate::outcomes::Outcomes;
use crate::process::PATIENCE;
use crate::table::{Figure, Finding, Samples, Target::AtMost};
use anyhow::Result;
use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;

pub fn measure(options: &Options) -> Result<Finding> {
    let (Some(piglit), Some(library), Some(program)) =
        (&options.piglit, &options.cpu_driver, &options.piglit_runner)
    else {
        return Ok(Finding::Needs("--piglit, --cpu-driver and --piglit-runner"));
    };
    let piglit_runner = |baseline: Option<&Path>, folder: &Path| -> Result<_> {
        let out = folder.join("out");
        let mut command = Command::new(program);
        command.args(["run", "--profile=cl", "--process-isolation", "--piglit-folder"]).arg(piglit);
        command.arg("--output").arg(&out).arg(format!("--timeout={}", PATIENCE.as_secs()));
        command.args(baseline.map(|file| format!("--baseline={}", file.display())));
        command.args(options.piglit_tests.iter().map(|tests| format!("--include-tests={tests}")));
        let seconds =
            driver::start(&mut command, library, Cache::Cold, folder)?.finish(&[0, 1, 2])?;
        Ok((seconds, Outcomes::of_deqp_runner(&out)?))
    };

    // Users have a baseline. Without one, both runners would spend their time on retries.
    let first_folder = options.folder()?;
    let (_, first) = piglit_runner(None, first_folder.path())?;
    let baseline = first_folder.path().join("out/failures.csv");
    let mut arguments = vec![
        format!("--suite=piglit={}", piglit.display()),
        format!("--baseline={}", baseline.display()),
    ];
    arguments.extend(options.piglit_tests.iter().map(|tests| format!("--test={tests}")));

    // Which subtests a test gets to may vary, so one that is absent is a note, not an error.
    let mut tests = first.tests();
    let is_subtest =
        |name: &str| name.match_indices('@').any(|(at, _)| tests.contains(&name[..at]));
    let scheduled = tests.iter().filter(|name| !is_subtest(name)).cloned().collect();

    let [mut farm, mut peer] = ["s"; 2].map(Samples::new);
    let (lab, mut notes) = (Lab::new(options)?, BTreeSet::new());
    for _ in 0..options.runs {
        let (seconds, ours) = lab.run(library, Cache::Cold, &arguments)?;
        ours.must_cover("farm", &scheduled)?;
        farm.record("farm", seconds);

        let (seconds, theirs) = piglit_runner(Some(&baseline), options.folder()?.path())?;
        tests.extend(ours.tests());
        notes.insert(format!("farm on {}: {}", ours.target, ours.tally(&tests)));
        notes.extend(ours.compare("piglit-runner", &theirs.with_expected_from(&first), &tests)?);
        peer.record("piglit-runner", seconds);
    }
    notes.insert("farm has history from its second run on".into());
    let work = format!("piglit `cl`, {} tests and subtests, cold compiler cache", tests.len());
    let figure = Figure::new(work, &farm, AtMost(1.0)).beside("piglit-runner", &peer);
    Ok(Finding::Measured { figures: vec![figure], notes })
}
