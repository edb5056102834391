//! Narrows the line down for each failing test. One test leads, and those that broke with it then
//! need only be tried on the two builds that it has found.

use super::step::{Focus, Steps, Tries};
use crate::error::{Error, Result};
use farm_model::{Culprit, Outcome, Revision};
use farm_results::bisection::{Bisection, Finding, Next};
use futures_util::future::try_join_all;
use std::collections::{BTreeMap, BTreeSet};

/// The bad build is tried so often, and then again, until something fails.
const FIRST_TRIES: [u32; 3] = [3, 10, 30];
const MOST_AT_ONCE: usize = 8;

/// One test on one target.
struct Subject {
    pattern: String,
    /// Those on which it has failed.
    devices: BTreeSet<String>,
    /// It crashes or hangs where it once only failed, so that plain failures are beside the point.
    has_worsened: bool,
    bisection: Bisection,
}

impl Subject {
    fn note(&mut self, place: usize, outcomes: &[Outcome]) {
        let is_bad = |o: &&Outcome| if self.has_worsened { o.is_violent() } else { o.is_failure() };
        let failures = outcomes.iter().filter(is_bad).count();
        self.bisection.note(place, (outcomes.len() - failures) as u32, failures as u32);
    }
}

/// A target, and a test.
type Key = (String, String);

pub struct Search<'a> {
    steps: Steps<'a>,
    line: Vec<Vec<Revision>>,
    subjects: BTreeMap<Key, Subject>,
    /// The places where a test is known to have broken, each with the last good one.
    found: BTreeMap<usize, usize>,
}

impl<'a> Search<'a> {
    pub fn new(steps: Steps<'a>, line: Vec<Vec<Revision>>) -> Self {
        Self { steps, line, subjects: BTreeMap::new(), found: BTreeMap::new() }
    }

    pub async fn run(mut self) -> Result<Vec<Culprit>> {
        self.try_the_ends().await?;
        let mut findings: BTreeMap<_, Vec<_>> = BTreeMap::new();
        while let Some(leader) = self.subjects.keys().next().cloned() {
            match self.next(&leader) {
                Next::Try(places, tries) => self.try_out(&leader, places, tries).await?,
                Next::Done(finding) => {
                    if let Finding::Between { last_good, first_bad } = finding {
                        self.found.insert(first_bad, last_good);
                    }
                    self.subjects.remove(&leader);
                    findings.entry((leader.0, finding)).or_default().push(leader.1);
                }
            }
        }
        let culprit =
            |((target, finding), tests)| Culprit { target, tests, ..self.explain(finding) };
        Ok(findings.into_iter().map(culprit).collect())
    }

    fn next(&self, key: &Key) -> Next {
        let subject = &self.subjects[key];
        let hints = self.found.keys().copied().collect();
        subject.bisection.next(subject.devices.len().min(MOST_AT_ONCE), &hints)
    }

    async fn try_end(&self, place: usize, focus: Option<&Focus>, tries: u32) -> Result<Vec<Tries>> {
        let build = &self.line[place][0];
        let cannot = |why| Error::failed_precondition(format!("{build} cannot be tried: {why}"));
        self.steps.take(build, focus, tries).await?.map_err(cannot)
    }

    /// Finds what fails on the bad build, and where.
    async fn try_the_ends(&mut self) -> Result<()> {
        let (last, mut on_bad) = (self.line.len() - 1, Vec::new());
        let has_failed = |tries: &Tries| tries.outcomes.iter().any(|outcome| outcome.is_failure());
        for tries in FIRST_TRIES {
            on_bad.extend(self.try_end(last, None, tries).await?);
            if on_bad.iter().any(has_failed) || on_bad.is_empty() {
                break;
            }
        }
        for tries in on_bad.iter().filter(|tries| has_failed(tries)) {
            let subject = self.subjects.entry((tries.target.clone(), tries.test.clone()));
            let subject = subject.or_insert_with(|| Subject {
                pattern: tries.pattern.clone(),
                devices: BTreeSet::new(),
                has_worsened: false,
                bisection: Bisection::new(self.line.len()),
            });
            subject.devices.extend(tries.devices.iter().cloned());
        }
        let keys: Vec<_> = self.subjects.keys().cloned().collect();
        let focus = (!keys.is_empty()).then(|| self.focus(&keys));
        let on_good = self.try_end(0, focus.as_ref(), FIRST_TRIES[0]).await?;
        if keys.is_empty() {
            let (good, bad) = (&self.line[0][0], &self.line[last][0]);
            return Err(match on_good.iter().any(has_failed) {
                true => Error::invalid_argument(format!(
                    "the builds are in the wrong order: the test fails on the good one, {good}, \
                     and passes on the bad one, {bad}"
                )),
                false if on_bad.is_empty() => {
                    Error::failed_precondition(format!("no such test has run on {bad}"))
                }
                false => Error::failed_precondition(format!(
                    "nothing has failed on the bad build, {bad}, in {} tries",
                    FIRST_TRIES.iter().sum::<u32>()
                )),
            });
        }
        for (key, subject) in &mut self.subjects {
            let (before, after) =
                (outcomes(&on_good, key, subject), outcomes(&on_bad, key, subject));
            subject.has_worsened = before.contains(&Outcome::Fail)
                && !before.iter().any(|outcome| outcome.is_violent())
                && after.iter().any(|outcome| outcome.is_violent());
            subject.note(0, &before);
            subject.note(last, &after);
        }
        Ok(())
    }

    fn focus(&self, keys: &[Key]) -> Focus {
        let subjects = || keys.iter().map(|key| &self.subjects[key]);
        let patterns = BTreeSet::from_iter(subjects().map(|subject| subject.pattern.clone()));
        let devices = BTreeSet::from_iter(subjects().flat_map(|subject| subject.devices.clone()));
        Focus { patterns: Vec::from_iter(patterns), devices: Vec::from_iter(devices) }
    }

    /// The others that need the same build join in, if a test has already been found to break there.
    async fn try_out(&mut self, leader: &Key, places: Vec<usize>, tries: u32) -> Result<()> {
        let company = |place: &usize| {
            let is_known = self.found.iter().any(|(bad, good)| [bad, good].contains(&place));
            let needs_it =
                |key: &&Key| matches!(self.next(key), Next::Try(own, _) if own.contains(place));
            let keys =
                self.subjects.keys().filter(|key| *key == leader || (is_known && needs_it(key)));
            Vec::from_iter(keys.cloned())
        };
        let companies: Vec<_> = places.iter().map(company).collect();
        let focuses: Vec<_> = companies.iter().map(|keys| self.focus(keys)).collect();
        let steps = places
            .iter()
            .zip(&focuses)
            .map(|(place, focus)| self.steps.take(&self.line[*place][0], Some(focus), tries));
        let answers = try_join_all(steps.collect::<Vec<_>>()).await?;
        for ((place, keys), answer) in places.into_iter().zip(companies).zip(answers) {
            for (key, subject) in self.subjects.iter_mut().filter(|(key, _)| keys.contains(key)) {
                let has_run =
                    |all: &&Vec<Tries>| all.is_empty() || all.iter().any(|t| is_on(t, subject));
                match answer.as_ref().ok().filter(has_run).map(|all| outcomes(all, key, subject)) {
                    None => subject.bisection.step_over(place),
                    // A subtest or a crash at exit that is not there has not failed.
                    Some(none) if none.is_empty() => subject.bisection.note(place, tries, 0),
                    Some(outcomes) => subject.note(place, &outcomes),
                }
            }
        }
        Ok(())
    }

    fn explain(&self, finding: Finding) -> Culprit {
        let doubt = match finding {
            Finding::Between { last_good, first_bad } => {
                let (good, bad) = (self.line[last_good].last(), &self.line[first_bad][0]);
                if first_bad == last_good + 1 {
                    return Culprit {
                        first_bad: Some(bad.clone()),
                        last_good: good.cloned(),
                        ..Culprit::default()
                    };
                }
                let first = &self.line[last_good + 1][0];
                format!(
                    "it broke between {first} and {bad}, but only the last of those could be tried"
                )
            }
            Finding::FailsFromTheStart => {
                format!("it fails on the good build too, {}", self.line[0][0])
            }
            Finding::NeverFails | Finding::Erratic => {
                "it fails too seldom, or too unevenly from build to build, for a sound answer"
                    .into()
            }
        };
        Culprit { doubt: Some(doubt), ..Culprit::default() }
    }
}

fn is_on(tries: &Tries, subject: &Subject) -> bool {
    tries.devices.iter().any(|device| subject.devices.contains(device))
}

/// By device, since another build may give the target another name.
fn outcomes(all: &[Tries], (_, test): &Key, subject: &Subject) -> Vec<Outcome> {
    let own = all.iter().filter(|tries| tries.test == *test && is_on(tries, subject));
    own.flat_map(|tries| tries.outcomes.clone()).collect()
}
