//! `farm bisect`: has the coordinator search, and tells each step.

use crate::args::{BisectOptions, Inputs};
use crate::client::Client;
use crate::exit::{Exit, Failure, Result};
use crate::signals::Signals;
use crate::terminal::{present, tell};
use farm_model::{BisectionStep, Culprit, RunSpec};
use farm_proto::{Wire, v1};
use farm_report::bisection;
use tonic::Code;

pub async fn run(client: &Client, options: &BisectOptions, inputs: Inputs) -> Result {
    let BisectOptions { test, good, bad, json, run } = options;
    let mut spec = run.apply(inputs, RunSpec::default())?;
    // Names often have dots and brackets, which alone make no pattern.
    let is_pattern =
        test.contains(['|', '*', '+', '?', '^', '$', '\\']) && regex::Regex::new(test).is_ok();
    spec.tests.extend(is_pattern.then(|| test.clone()));
    let (tests, good, bad) = (vec![test.clone()], good.clone(), bad.clone());
    let request = v1::BisectRequest { run: spec.to_wire(), tests, good, bad };
    let mut steps = Vec::new();
    let found = Signals::take()?.unless_stopped(follow(client, request, &mut steps)).await;
    let culprits = found.ok_or(Failure::incomplete("the bisection was interrupted"))??;
    present(&culprits[..], *json, |culprits| bisection::json(culprits, &steps), bisection::render)?;
    let has_found = culprits.iter().any(|culprit| culprit.first_bad.is_some());
    Ok(if has_found { Exit::Success } else { Exit::Incomplete })
}

async fn follow(
    client: &Client,
    request: v1::BisectRequest,
    steps: &mut Vec<BisectionStep>,
) -> Result<Vec<Culprit>> {
    let tests = request.tests.clone();
    let mut updates = client.answer(client.connection.runs().bisect(request).await)?;
    loop {
        match updates.message().await {
            Ok(Some(v1::BisectUpdate { step: Some(step), .. })) => {
                let step = BisectionStep::from_wire(step);
                tell(&bisection::step(&step));
                steps.push(step);
            }
            Ok(update) => return Ok(Wire::from_wire(update.unwrap_or_default().culprits)),
            // It cannot tell, which a script that asks for JSON must be told in JSON.
            Err(status) if status.code() == Code::FailedPrecondition => {
                let (target, doubt) = ("any target".into(), Some(status.message().into()));
                return Ok(vec![Culprit { target, tests, doubt, ..Culprit::default() }]);
            }
            Err(status) => return Err(client.failure(status)),
        }
    }
}
