//! A test that is running or has yet to, with its log so far. It gives way to its result.

use super::prelude::*;
use super::result::ResultQuery;
use super::run::column_named;
use crate::lab::{LiveLog, LiveLogRequest};
use farm_model::{AttemptId, DeviceId, LogPart, Run};

#[derive(Template)]
#[template(path = "live.html")]
pub struct LivePage {
    run: Run,
    column: usize,
    query: ResultQuery,
    running: Option<(AttemptId, DeviceId, LogPart)>,
}

impl Page for LivePage {
    type Query = ResultQuery;
    const SECTION: &'static str = "/runs";

    async fn load(site: &Site, _: &Visitor, run: &str, query: ResultQuery) -> Result<Self> {
        let (run, ResultQuery { test, target, suite, .. }) = (site.run(run).await?, &query);
        let column = column_named(&run, target)?;
        let (columns, attempt, offset) = (vec![column as u32], None, 0);
        let request = LiveLogRequest { run: run.id, test: test.clone(), columns, attempt, offset };
        let LiveLog { is_open, running } = site.lab.live_log(request).await?;
        if running.is_none() {
            let result = site.result(&run, column, suite, test).await?;
            if result.is_some() || !is_open {
                let message = format!("run {} is not running {test} on {target}", run.id);
                let result = result.map(|_| links::result(run.id, suite, test, target));
                return Err(Problem::not_found(message).or_see(result));
            }
        }
        Ok(Self { run, column, query, running })
    }

    fn title(&self) -> String {
        format!("{} on {} · Run {}", self.query.test, self.target(), self.run.id)
    }

    fn json(&self) -> Value {
        let running = self.running.as_ref().map(|(attempt, device, part)| {
            let (attempt, log) = (attempt.to_string(), Lines::whole(&part.data).0);
            json!({ "attempt": attempt, "device": device, "offset": part.offset, "log": log })
        });
        json!({
            "run": farm_report::run_json(&self.run),
            "target": farm_report::target_json(&self.run.columns[self.column]),
            "test": self.query.test, "running": running,
        })
    }

    fn refresh(&self) -> Option<u32> {
        Some(BUSY)
    }

    fn source(&self) -> Option<String> {
        let ResultQuery { test, target, suite, .. } = &self.query;
        Some(links::live(self.run.id, suite, test, target))
    }
}

impl LivePage {
    fn target(&self) -> String {
        self.run.label(&self.run.columns[self.column])
    }
}
