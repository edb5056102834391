//! Starts a run, and sees it through as the command's own.

use super::watch::{conclude, follow, prepare_folder};
use crate::args::{Inputs, RunName, RunOptions, SuiteFile};
use crate::client::{Client, Wanted};
use crate::exit::{Exit, Failure, Result};
use crate::pipeline;
use crate::signals::Signals;
use crate::terminal::{end_with, style, tell};
use farm_model::{Column, Run, RunId, RunSpec, TestSpec};
use farm_proto::{Wire, v1};
use farm_report::wording::count;
use std::path::Path;
use std::time::Duration;

/// After this long without a run, the user is told what it waits for.
const SILENCE: Duration = Duration::from_secs(5);
/// After Ctrl-C, how long to wait for a submission that may be about to become a run.
const SUBMISSION_PATIENCE: Duration = Duration::from_secs(2);

/// Tells of bad input before any coordinator is looked for.
pub fn read_for_lab(options: &RunOptions) -> Result<Inputs> {
    if let Some(suite) = options.suites.iter().find(|suite| suite.contains('=')) {
        return Err(Failure::usage(format!(
            "--suite {suite}: a submission only names a suite; its path is for farm agent --suite"
        )));
    }
    let file = SuiteFile::read_if_one(&options.suites)?;
    for entry in file.entries.iter().filter(|entry| !entry.offer.env.is_empty()) {
        tell(&format!(
            "warning: {}: a submission sets no variables; this env holds only on agents whose \
             --suite names the same file",
            entry.origin
        ));
    }
    options.read(Some(file))
}

pub async fn submit(
    client: &Client,
    options: &RunOptions,
    inputs: Inputs,
    detach: bool,
    signals: &mut Signals,
) -> Result {
    let out = options.out.as_deref().filter(|_| !options.dry_run);
    prepare_folder(out)?;
    let with_pipeline = |mut spec: RunSpec| {
        spec.labels.tags.extend(pipeline::tags());
        spec
    };
    let mut spec = match (options.resume, options.failed_in) {
        (Some(name), _) => {
            let run = client.run(name).await?;
            if run.is_open() {
                return see_through(client, run, false, detach, out, signals).await;
            }
            let spec = spec_of(client, run.id).await?;
            RunSpec { resumes: Some(run.id), max_fails: None, supersede: None, ..spec }
        }
        (None, Some(name)) => {
            match failures_of(client, name, !options.with_drivers.is_empty()).await? {
                Some(spec) => options.apply(inputs, with_pipeline(spec))?,
                None => return Ok(Exit::Success),
            }
        }
        (None, None) => options.apply(inputs, with_pipeline(RunSpec::default()))?,
    };
    if options.change.is_against_latest() {
        spec.against = Some(client.run(RunName(None)).await?.id);
    }
    let interrupted = || Failure::incomplete("interrupted before the run began");
    if options.dry_run {
        return signals.unless_stopped(dry_run(client, spec)).await.ok_or_else(interrupted)?;
    }
    let mut runs = client.connection.runs();
    let submission = runs.submit(Wire::<v1::RunSpec>::to_wire(spec));
    let mut submission = std::pin::pin!(explain_delay(submission));
    let (answer, stopped) = match signals.unless_stopped(&mut submission).await {
        Some(answer) => (answer, false),
        None => (
            tokio::time::timeout(SUBMISSION_PATIENCE, submission)
                .await
                .map_err(|_| interrupted())?,
            true,
        ),
    };
    see_through(client, Wire::from_wire(client.answer(answer)?), stopped, detach, out, signals)
        .await
}

/// Planning waits for agents, which may have a large build to fetch.
async fn explain_delay<T>(planning: impl Future<Output = T>) -> T {
    let mut planning = std::pin::pin!(planning);
    if let Ok(planned) = tokio::time::timeout(SILENCE, &mut planning).await {
        return planned;
    }
    tell("waiting for agents to list the tests, or to fetch pushed builds; see farm devices");
    planning.await
}

pub async fn spec_of(client: &Client, run: RunId) -> Result<RunSpec> {
    let answer = client.connection.runs().get_spec(RunName(Some(run)).request()).await;
    client.answer(answer).map(Wire::from_wire)
}

/// That run's specification, narrowed to what went wrong; none if nothing did.
async fn failures_of(
    client: &Client,
    name: RunName,
    on_another_driver: bool,
) -> Result<Option<RunSpec>> {
    let matrix = client.matrix(name, Wanted::default()).await?;
    if matrix.run.is_open() {
        return Err(Failure::incomplete(format!(
            "run {} has not ended; see farm watch",
            matrix.run.id
        )));
    }
    let spec = spec_of(client, matrix.run.id).await?;
    let spec = matrix.spec_again(spec, matrix.gone_wrong(), on_another_driver);
    if spec.is_none() {
        tell(&format!("nothing failed in run {}", matrix.run.id));
    }
    Ok(spec)
}

async fn dry_run(client: &Client, spec: RunSpec) -> Result {
    let answer = client.connection.runs().plan(Wire::<v1::RunSpec>::to_wire(spec)).await;
    let mut parts = client.answer(answer)?;
    let mut columns: Vec<(Column, Vec<TestSpec>)> = Vec::new();
    let mut estimate = Duration::ZERO;
    while let Some(part) = client.next(&mut parts).await? {
        estimate = estimate.max(Wire::from_wire(part.estimate_us));
        columns.extend(part.column.map(|column| (Wire::from_wire(column), Vec::new())));
        if let Some((_, tests)) = columns.last_mut() {
            tests.extend(Vec::<TestSpec>::from_wire(part.tests));
        }
    }
    end_with(&farm_report::plan(&columns, estimate, style()))
}

/// Follows a run that is this command's own, so that a signal cancels it.
async fn see_through(
    client: &Client,
    run: Run,
    stopped: bool,
    detach: bool,
    out: Option<&Path>,
    signals: &mut Signals,
) -> Result {
    run.notes.iter().for_each(|note| tell(&format!("warning: {note}")));
    let pushed = farm_report::wording::pushed_builds(&run);
    pushed.inspect(|builds| tell(&format!("run {} tests the {builds}", run.id)));
    if detach && !stopped {
        return end_with(&run.id.to_string());
    }
    let tests = Vec::from_iter(run.columns.iter().map(|column| column.tests));
    let tests = match tests[..] {
        [only] => count(only, "test"),
        [first, ..] if tests.iter().all(|n| *n == first) => count(first, "test") + " each",
        _ => count(tests.iter().sum::<u64>(), "test") + " in all",
    };
    let targets: Vec<_> = run.columns.iter().map(|column| column.name.as_str()).collect();
    tell(&format!(
        "run {}: {tests} on {}",
        run.id,
        farm_model::text::shorten(&targets.join(", "), 300)
    ));
    let followed =
        if stopped { None } else { signals.unless_stopped(follow(client, run.id)).await };
    let ended = match followed {
        Some(ended) => ended?,
        None => {
            tell(&format!("cancelling run {0}; --resume {0} goes on with it", run.id));
            let not_cancelled =
                || Failure::incomplete(format!("run {} may go on; see farm cancel", run.id));
            signals
                .unless_stopped(client.cancel(RunName(Some(run.id))))
                .await
                .ok_or_else(not_cancelled)??
        }
    };
    let interrupted = || Failure::incomplete(format!("interrupted; see farm matrix {}", run.id));
    signals.unless_stopped(conclude(client, ended, out)).await.ok_or_else(interrupted)?
}
