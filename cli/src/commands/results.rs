//! Commands that show or export whole runs.

use super::{attempts, export, live_log};
use crate::args::{DiffOptions, MatrixOptions, ResultsCommand, RunName};
use crate::client::{Client, Wanted};
use crate::exit::{Exit, Failure, Result};
use crate::terminal::{end_with, present, show, style};
use farm_model::{Run, text};
use farm_proto::{Wire, v1};
use farm_report::{DiffReport, View};
use farm_results::{Diff, DiffList, Filter, Flakiness, HistoryEntry, Matrix, counterparts};
use std::collections::BTreeMap;
use std::path::Path;

pub async fn execute(client: &Client, command: ResultsCommand) -> Result {
    match command {
        ResultsCommand::Matrix(options) => matrix(client, options).await,
        ResultsCommand::Export { run, out, submission } => {
            export::run(client, run, out.as_deref(), submission.as_deref()).await
        }
        ResultsCommand::Triage { run, json } => triage(client, run, json).await,
        ResultsCommand::Log { attempt, raw, follow: true } => {
            live_log::follow(client, &attempt, raw).await
        }
        ResultsCommand::Log { attempt, raw, .. } => attempts::log(client, &attempt, raw).await,
        ResultsCommand::Repro(attempt) => attempts::repro(client, &attempt).await,
        ResultsCommand::Diff(options) => diff(client, options).await,
        ResultsCommand::History { test, limit } => history(client, test, limit).await,
        ResultsCommand::Flaky { runs } => flaky(client, runs).await,
        ResultsCommand::Claims { run, json } => claims(client, run, json).await,
        ResultsCommand::Baseline { run, expectations } => {
            baseline(client, run, &expectations).await
        }
    }
}

pub async fn runs(
    client: &Client,
    limit: u32,
    tags: BTreeMap<String, String>,
    json: bool,
) -> Result {
    let runs = client.runs(limit, tags).await?;
    let table = |runs: &[Run], style| farm_report::runs(runs, farm_state::now(), style);
    present(&runs[..], json, farm_report::runs_json, table)
}

async fn matrix(client: &Client, options: MatrixOptions) -> Result {
    let MatrixOptions { run, all, failing, differing, changed, test } = options;
    let brief = Wanted { brief: true, ..Wanted::default() };
    let mut matrix = client.matrix(run, Wanted { references: true, ..brief }).await?;
    match changed {
        Some(Some(name)) => {
            let before = client.matrix(name, brief).await?;
            let pairs = counterparts(&before.run, &matrix.run);
            matrix = matrix.into_against(&before, &pairs);
        }
        Some(None) if matrix.previous_run().is_none() => {
            return Err(Failure::incomplete(format!(
                "no finished run before {} has its suites and one of its targets; name one with --changed=RUN",
                matrix.run.id
            )));
        }
        _ => {}
    }
    let filters = [
        (Filter::Failing, failing),
        (Filter::Differing, differing),
        (Filter::Changed, changed.is_some()),
    ];
    let filters =
        filters.into_iter().filter_map(|(filter, is_on)| is_on.then_some(filter)).collect();
    end_with(&farm_report::matrix(&matrix, &View { all, filters, tests: test }, style()))
}

async fn triage(client: &Client, run: RunName, json: bool) -> Result {
    let wanted = Wanted { brief: true, references: true, ..Wanted::default() };
    let matrix = client.matrix(run, wanted).await?;
    if matrix.results.iter().any(|result| result.outcome.is_failure() && result.signature.is_none())
    {
        return Err(Failure::incomplete(
            "the coordinator is too old to give signatures; upgrade it",
        ));
    }
    present(&matrix, json, farm_report::triage::json, farm_report::triage::render)
}

/// At least one.
pub fn columns_named(run: &Run, name: &str) -> Result<Vec<usize>> {
    let found = run.columns_named(name);
    if found.is_empty() {
        let names: Vec<_> = run.columns.iter().map(|column| column.name.as_str()).collect();
        return Err(Failure::usage(format!(
            "run {} has no target {name:?}; it has {}",
            run.id,
            names.join(", ")
        )));
    }
    Ok(found)
}

async fn diff(client: &Client, options: DiffOptions) -> Result {
    let DiffOptions { before, after, json, markdown, junit, check } = options;
    let all = Wanted::default();
    let (old, new) = (client.matrix(before.run, all).await?, client.matrix(after.run, all).await?);
    let column = |matrix: &Matrix, name: &str| match columns_named(&matrix.run, name)?[..] {
        [index] => Ok(index),
        _ => Err(Failure::usage(format!(
            "run {} has several targets of {name}; name one",
            matrix.run.id
        ))),
    };
    let targets = (
        before.target.as_ref().or(after.target.as_ref()),
        after.target.as_ref().or(before.target.as_ref()),
    );
    let mut pairs = counterparts(&old.run, &new.run);
    if let (Some(a), Some(b)) = targets {
        pairs.fill(None);
        pairs[column(&new, b)?] = Some(column(&old, a)?);
    }
    let mut diff = Diff::between(&old, new, pairs);
    while let Some(test) = diff.unweighed_test() {
        // As many as the coordinator gives, since they are of all targets.
        let history = past_results(client, test, u32::MAX).await?;
        diff.weigh(&history);
    }
    let report = DiffReport { diff: &diff, of_columns: targets.0.is_some() };
    match () {
        _ if markdown => show(&report.markdown())?,
        _ if junit => show(&report.junit()?)?,
        _ => _ = present(&report, json, DiffReport::json, DiffReport::render)?,
    }
    Ok(if check && diff.total(DiffList::Regressions) > 0 { Exit::Failures } else { Exit::Success })
}

async fn past_results(client: &Client, test: &str, limit: u32) -> Result<Vec<HistoryEntry>> {
    let request = v1::GetHistoryRequest { test: test.into(), limit };
    let answer = client.connection.runs().get_history(request).await;
    Ok(Wire::from_wire(client.answer(answer)?.entries))
}

async fn history(client: &Client, test: String, limit: u32) -> Result {
    let entries = past_results(client, &test, limit).await?;
    if entries.is_empty() {
        return Err(Failure::usage(format!(
            "no run has a result named {test:?}; see farm matrix latest --all"
        )));
    }
    end_with(&farm_report::history(&test, &entries, style()))
}

async fn flaky(client: &Client, runs: u32) -> Result {
    let answer = client.connection.runs().list_flaky(v1::ListFlakyRequest { runs }).await;
    let ranking: Vec<Flakiness> = Wire::from_wire(client.answer(answer)?.tests);
    end_with(&farm_report::flaky(&ranking, style()))
}

async fn claims(client: &Client, run: RunName, json: bool) -> Result {
    let matrix = client.matrix(run, Wanted::default()).await?;
    present(&matrix, json, farm_report::claims_json, farm_report::claims)
}

async fn baseline(client: &Client, run: RunName, folder: &Path) -> Result {
    let matrix = client.matrix(run, Wanted { only_confirmed: true, ..Wanted::default() }).await?;
    let update = farm_expectations::update(&matrix, folder).map_err(Failure::usage)?;
    end_with(&text::printable_lines(&update.to_string()))
}
