//! `farm doctor`: gathers the findings on the machine and on its link, and shows them.

use super::reach;
use crate::args::{DoctorOptions, Place, read_url};
use crate::exit::{Exit, Result};
use crate::terminal::{show, show_json};
use farm_agent::Config;
use farm_agent::doctor::{self, Finding, Level};
use farm_model::text::printable;
use farm_report::wording::count;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

pub async fn run(place: &Place, options: DoctorOptions) -> Result {
    let state = place.state()?;
    let (config, mut findings) = match configuration(&options) {
        Ok(config) => (config, Vec::new()),
        Err(cause) => {
            let next = "correct that and ask again; the findings below are those without it";
            (Config::default(), vec![Finding::problem("the configuration", cause, next)])
        }
    };
    let machine = tokio::task::block_in_place(|| doctor::examine(&config, &state, &options.system));
    findings.extend(machine?);
    let given = place.url.as_deref().filter(|url| !url.is_empty()).or(config.url.as_deref());
    findings.extend(link(given, &state).await);
    let problems = findings.iter().filter(|finding| finding.level == Level::Problem).count();
    if options.json {
        show_json(&serde_json::json!({ "findings": findings }))?;
    } else {
        let sum = if problems == 0 { "No problems".into() } else { count(problems, "problem") };
        show(&format!("{}\n{sum}.", findings.iter().map(describe).collect::<String>()))?;
    }
    Ok(if problems == 0 { Exit::Success } else { Exit::Failures })
}

fn configuration(options: &DoctorOptions) -> Result<Config, String> {
    let mut config = options.agent.config(&options.suites).map_err(|failure| failure.message)?;
    config.name = options.name.clone().or(config.name);
    config.check().map(|()| config)
}

/// `given` is a URL or its file. Without it, an agent would take the state folder's coordinator.
async fn link(given: Option<&str>, state: &Path) -> Vec<Finding> {
    let Some(given) = given else {
        return match farm_coordinator::running_coordinator(state) {
            Some(url) => reach::examine(&url).await,
            None => vec![Finding::ok("the lab", "none is named; --url checks the way to one")],
        };
    };
    let url = match read_url(given) {
        Ok(url) => url,
        Err(failure) => {
            let next = "give the agent a copy of the coordinator's agent.url that it can read";
            return vec![Finding::problem("the URL", failure.message, next)];
        }
    };
    let mut findings = reach::examine(&url).await;
    if std::fs::metadata(given).is_ok_and(|file| file.permissions().mode() & 0o004 != 0) {
        let next = format!("run chmod o-r {given}");
        findings.push(Finding::warning(given, "holds a token, and every user may read it", next));
    }
    findings
}

fn describe(Finding { level, thing, cause, next_step }: &Finding) -> String {
    let level = match level {
        Level::Ok => "ok",
        Level::Warning => "warning",
        Level::Problem => "PROBLEM",
    };
    let next = next_step.as_deref().map(|next| format!("{:9}next: {}\n", "", printable(next)));
    format!("{level:9}{}: {}\n{}", printable(thing), printable(cause), next.unwrap_or_default())
}
