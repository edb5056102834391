//! One test on one target: its attempts, cause, log, timings, and the command to reproduce it.

use super::matrix::MatrixQuery;
use super::prelude::*;
use super::run::column_named;
use crate::web::logs;
use farm_model::{
    Attempt, Column, KeptFile, Measurement, Outcome, Purpose, Run, Standing, Thread, Verdict, text,
};
use farm_results::{Reference, TestResult};

/// `--repeat` can make thousands. The JSON has them all.
const MOST_ATTEMPTS: usize = 200;

#[derive(Deserialize)]
pub struct ResultQuery {
    pub test: String,
    pub target: String,
    #[serde(default)]
    pub suite: String,
    attempt: Option<String>,
}

impl ResultQuery {
    /// With the attempt that it names, or else the one that says most.
    pub(in crate::web) async fn find(
        self,
        site: &Site,
        run: &Run,
    ) -> Result<(TestResult, Option<Attempt>)> {
        let Self { test, target, suite, attempt } = self;
        let column = column_named(run, &target)?;
        let result = site.result(run, column, &suite, &test).await?.ok_or_else(|| {
            let yet = if run.is_open() { " yet" } else { "" };
            Problem::not_found(format!("run {} has no result of {test} on {target}{yet}", run.id))
                .or_see(run.is_open().then(|| links::live(run.id, &suite, &test, &target)))
        })?;
        let attempt = match attempt {
            None => result.telling_attempt(),
            Some(id) => {
                let found = result.attempts.iter().find(|attempt| attempt.id.to_string() == id);
                Some(found.ok_or(Problem::not_found(format!("{test} has no attempt {id}")))?)
            }
        };
        let attempt = attempt.cloned();
        Ok((result, attempt))
    }
}

#[derive(Template)]
#[template(path = "result.html")]
pub struct ResultPage {
    visitor: Visitor,
    run: Run,
    result: TestResult,
    /// The one whose log and command are shown.
    attempt: Option<Attempt>,
    log: Option<Lines>,
    /// Retention has removed the logs of the run's passing tests.
    is_thinned: bool,
    repro: Option<Lines>,
}

impl Page for ResultPage {
    type Query = ResultQuery;
    const SECTION: &'static str = "/runs";

    async fn load(site: &Site, visitor: &Visitor, run: &str, query: ResultQuery) -> Result<Self> {
        let run = site.run(run).await?;
        let (result, attempt) = query.find(site, &run).await?;
        let (mut log, mut repro) = (None, None);
        if let Some(attempt) = &attempt {
            log = logs::excerpt(site, run.id, attempt).await?;
            let process = site.lab.store.process(run.id, attempt.id.lease, attempt.process);
            repro = process.await?.map(|process| {
                Lines(farm_report::repro(&run.columns[result.column], &result, attempt, &process))
            });
        }
        let is_thinned = site.lab.store.is_thinned(run.id).await?;
        Ok(Self { visitor: visitor.clone(), attempt, run, result, log, is_thinned, repro })
    }

    fn title(&self) -> String {
        format!("{} on {} · Run {}", self.result.name, self.run.label(self.column()), self.run.id)
    }

    fn json(&self) -> Value {
        let mut result = farm_report::result_json(&self.result, &self.column().name);
        for (place, attempt) in self.result.attempts.iter().enumerate() {
            result["attempts"][place]["log"] = json!(self.log_link(attempt));
            let files = attempt.reading.files.iter().map(|file| self.file_link(attempt, file));
            result["attempts"][place]["files"] = files.collect();
        }
        json!({
            "run": farm_report::run_json(&self.run),
            "target": farm_report::target_json(self.column()),
            "result": result,
            "attempt": self.attempt.as_ref().map(|attempt| attempt.id.to_string()),
            "log": self.log.as_ref().map(|log| &log.0),
            "repro": self.repro.as_ref().map(|repro| &repro.0),
        })
    }
}

impl ResultPage {
    fn column(&self) -> &Column {
        &self.run.columns[self.result.column]
    }

    fn link_to(&self, test: &str) -> String {
        links::result(self.run.id, &self.result.suite, test, &self.column().name)
    }

    /// One of the run's pages or actions, for this result.
    fn link(&self, page: &str) -> String {
        let TestResult { suite, name, .. } = &self.result;
        links::about_result(self.run.id, page, suite, name, &self.column().name)
    }

    fn attempt_link(&self, attempt: &Attempt) -> String {
        format!("{}&attempt={}#log", self.link("result"), attempt.id)
    }

    fn log_link(&self, attempt: &Attempt) -> String {
        format!("/runs/{}/logs/{}", self.run.id, attempt.id)
    }

    fn file_link(&self, attempt: &Attempt, file: &KeptFile) -> String {
        let name = links::query([("name", &file.name)]);
        format!("{}&attempt={}&{name}", self.link("file"), attempt.id)
    }

    fn group_link(&self) -> String {
        let (suite, group) = (self.result.suite.clone(), self.result.group.clone());
        MatrixQuery::default()
            .link(self.run.id, |view| (view.suite, view.group) = (Some(suite), Some(group)))
    }

    /// Where to ask for it to be run again, if the visitor may.
    fn again_link(&self) -> Option<String> {
        (self.visitor.may(Action::Submit) && !self.run.is_open()).then(|| self.link("again/test"))
    }

    fn reference_link(&self, reference: &Reference) -> String {
        let TestResult { suite, name, found_in, .. } = &self.result;
        // What was found in a test may have had no result of its own there.
        match found_in {
            Some(_) => links::run(reference.run),
            None => links::result(reference.run, suite, name, &reference.target),
        }
    }

    /// How its signature stands to the known ones, if that is worth a badge.
    fn likeness(&self) -> Option<&'static str> {
        let is_like_one = self.result.signature.as_ref()?.known_test.is_some();
        let new_way = self.result.fails_in_a_new_way().then_some("fails in a new way");
        new_way.or(is_like_one.then_some("fails like a known failure"))
    }

    fn thread_title(&self, thread: &Thread, is_first: bool) -> String {
        let has_hung = self.attempt.as_ref().is_some_and(|a| a.reading.outcome == Outcome::Timeout);
        match thread.count {
            _ if is_first && has_hung => "The main thread, when its time ran out".into(),
            _ if is_first => "The thread that crashed".into(),
            1 => "Another thread".into(),
            count => format!("{count} other threads, all at this place"),
        }
    }

    /// What the verdict means, where the outcome alone does not say.
    fn explanation(&self) -> Option<String> {
        let outcome = self.result.outcome;
        Some(match self.result.verdict {
            _ if self.result.unconfirmed => {
                "Not yet confirmed: it is tried again once the run's other tests are done.".into()
            }
            Verdict::ExpectedFail => format!("The outcome is {outcome}, as the baseline expects."),
            Verdict::UnexpectedImprovement => {
                format!("The outcome is {outcome}, which is better than the baseline says.")
            }
            Verdict::Flake => format!("Its attempts disagree. The last was a {outcome}."),
            Verdict::KnownFlake => format!("The flakes file excuses it. It ended in a {outcome}."),
            Verdict::NotRun => {
                "This says nothing of the driver: the test did not get to run.".into()
            }
            _ => return None,
        })
    }

    /// The first ones, and the one whose log is shown.
    fn attempts(&self) -> Vec<&Attempt> {
        let attempts = self.result.attempts.iter().enumerate();
        let shown = attempts.filter(|(place, one)| *place < MOST_ATTEMPTS || self.is_shown(one));
        shown.map(|(_, attempt)| attempt).collect()
    }

    fn is_shown(&self, attempt: &Attempt) -> bool {
        self.attempt.as_ref().is_some_and(|shown| shown.id == attempt.id)
    }

    /// An attempt that failed as expected, or is no evidence, must not look like a new failure.
    fn class_of(&self, attempt: &Attempt) -> Verdict {
        let is_excused = matches!(self.result.verdict, Verdict::ExpectedFail | Verdict::KnownFlake);
        match attempt.reading.outcome {
            _ if !matches!(attempt.standing, Standing::Valid | Standing::Partial) => {
                Verdict::NotRun
            }
            outcome if outcome.is_failure() && is_excused => Verdict::ExpectedFail,
            outcome => outcome.into(),
        }
    }

    /// Why it was made, in what company, and whether it is evidence.
    fn story_of(&self, attempt: &Attempt) -> String {
        let purpose = match attempt.purpose {
            Purpose::Scheduled => "It ran as planned.",
            Purpose::Confirm => "It was tried again in a process of its own.",
            Purpose::Again => "It was tried again while the run went on.",
            Purpose::Alone => "It was tried again with the device to itself.",
            Purpose::Twin => "It was tried on another device of the same kind.",
            Purpose::Beside => "It was tried again with the tests that it first failed with.",
            Purpose::Company => "It ran only to see whether it makes another test fail.",
        };
        let company = match (attempt.solo_arguments.is_some(), attempt.crowded) {
            (true, true) => " Other tests shared its process and its device.",
            (true, false) => " Other tests shared its process.",
            (false, true) => " Other tests used the device at the same time.",
            (false, false) => "",
        };
        let standing = match attempt.standing {
            Standing::Valid => "",
            Standing::Partial => " It covered a part of the test, and the worst part decides.",
            Standing::Superseded => " It does not count, because another attempt took its place.",
            Standing::Void => " It does not count, because the device or the lab was at fault.",
        };
        [purpose, company, standing].concat()
    }

    fn figure(&self, measurement: &Measurement) -> String {
        match &*measurement.name {
            _ if measurement.higher_is_better.is_some() => measurement.with_unit(measurement.value),
            Measurement::WORST_ULP => text::ulp(measurement.value),
            name if name.ends_with("_seconds") => format!("{:.4}", measurement.value),
            _ => measurement.value.to_string(),
        }
    }
}
