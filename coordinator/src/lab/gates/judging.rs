//! Gives a gated run its final verdicts, once its base has been asked all that there is to ask.

use crate::error::Result;
use crate::lab::Lab;
use crate::scheduler::{ColumnId, Event, JudgedColumn, Judgement, by_test};
use crate::store::ResultQuery;
use farm_model::{Cause, Run, RunId, RunState, Verdict};
use farm_results::{Matrix, TestResult, counted, is_base_of};
use std::collections::HashMap;

impl Lab {
    /// Starts the run's base run, or else has the run ended.
    pub(super) async fn judge(&self, id: RunId, version: u64) -> Result<()> {
        // The answer waits until all that the scheduler has decided is stored.
        let Some(run) = self.engine.call(move |state| state.scheduler.run(id)).await? else {
            return Ok(());
        };
        let spec = self.store.spec(id).await?.unwrap_or_default();
        let base = match run.gate.as_ref().and_then(|gate| gate.base_run) {
            Some(base) => Some(self.run(Some(base)).await?),
            None => None,
        };
        if base.as_ref().is_some_and(|base| base.is_open()) {
            return Ok(());
        }
        let against: Vec<_> =
            (0..run.columns.len()).map(|n| sources(&run, n, base.as_ref())).collect();
        let bare = self.matrices.bare(&run).await?;
        let matrix = self.matrices.held_against(&bare, &against).await?;
        let open = match spec.against_driver {
            Some(_) => self.open_questions(&matrix).await?,
            None => Vec::new(),
        };
        let fault = match &base {
            _ if open.is_empty() => None,
            Some(base) => unanswered(&run, base, &open),
            None => match self.start_base_run(&run, &spec, &open).await {
                Err(error) if !error.may_pass() => Some(error.message),
                started => return started,
            },
        };
        let mut columns = Vec::new();
        for (number, against) in against.into_iter().enumerate() {
            columns.push(self.judge_column(&matrix, number, against).await?);
        }
        let judgement = Judgement { version, fault, columns };
        self.engine.call(move |state| state.handle(Event::Judged(id, judgement))).await
    }

    /// The failures of which nothing is known on the base, or nothing on the one device that has them.
    async fn open_questions(&self, matrix: &Matrix) -> Result<Vec<TestResult>> {
        let (run, mut open) = (&matrix.run, Vec::new());
        for number in (0..run.columns.len()).filter(|n| run.columns[*n].tally.failures() > 0) {
            let id = ColumnId { run: run.id, number: number as u32 };
            let mut pages =
                self.store.result_pages(id, ResultQuery { brief: true, unconfirmed: false });
            while let Some(mut results) = pages.next().await? {
                results.retain_mut(|result| result.verdict.is_failure() && matrix.annotate(result));
                open.extend(results.into_iter().filter(|result| {
                    let is_local = result.diagnosis.is_some_and(|d| d.cause() == Cause::Device);
                    result.reference.as_ref().is_none_or(|was| is_local && was.run < run.id)
                }));
            }
        }
        Ok(open)
    }

    async fn judge_column(
        &self,
        matrix: &Matrix,
        number: usize,
        against: Vec<ColumnId>,
    ) -> Result<JudgedColumn> {
        let id = ColumnId { run: matrix.run.id, number: number as u32 };
        let mut verdicts = self.store.verdicts(id).await?;
        let may_change =
            |verdict: Verdict| verdict.is_unexpected() || verdict == Verdict::ExpectedFail;
        let doubtful = verdicts.iter().filter(|(.., verdict)| may_change(*verdict));
        let tests = self.store.named_tests(doubtful.map(|(test, ..)| *test).collect()).await?;
        let tests: HashMap<_, _> = tests.iter().map(|test| (test.id, test)).collect();
        let mut changed = Vec::new();
        for (id, part, verdict) in verdicts.iter_mut().filter(|(.., verdict)| may_change(*verdict))
        {
            let cell = tests.get(id).and_then(|test| {
                let name = part.name(&test.name, &test.group);
                matrix.cell(matrix.row_named(&test.suite, &test.group, &name)?, number)
            });
            if let Some(gated) =
                cell.map(|cell| cell.gated_verdict()).filter(|gated| gated != verdict)
            {
                *verdict = gated;
                changed.push((*id, part.clone(), gated));
            }
        }
        let tally = by_test(verdicts).values().flat_map(|test| counted(test)).copied().collect();
        Ok(JudgedColumn { against, changed, tally })
    }
}

/// The columns that hold a column's references: its base run's, and then those that were known.
fn sources(run: &Run, number: usize, base: Option<&Run>) -> Vec<ColumnId> {
    let column = &run.columns[number];
    let of_base = base.into_iter().flat_map(|base| {
        let own = (0..).zip(&base.columns).filter(|(_, own)| is_base_of(own, column));
        own.map(|(number, _)| ColumnId { run: base.id, number })
    });
    of_base.chain(column.against.iter().copied()).collect()
}

/// Why the base run has left these open, unless the base merely lacks such a test.
fn unanswered(run: &Run, base: &Run, open: &[TestResult]) -> Option<String> {
    let has_base = |result: &&TestResult| {
        base.columns.iter().any(|own| is_base_of(own, &run.columns[result.column]))
    };
    if let Some(result) = open.iter().find(|result| !has_base(result)) {
        let name = &run.columns[result.column].name;
        return Some(format!("the base cannot be run: it has no device for {name}"));
    }
    let is_whole = base.state == RunState::Finished && base.tally().count(Verdict::NotRun) == 0;
    (!is_whole).then(|| {
        format!("the base could not run every test that failed; see farm matrix {}", base.id)
    })
}
