//! A gated run stays open after its last test, until it has been held against its base.

use super::runs::columns_of;
use super::{ColumnId, Scheduler, Verdicts, Write};
use farm_model::{RunId, RunState, Tally};

pub struct Judgement {
    /// Of the verdicts that it was made from.
    pub version: u64,
    pub fault: Option<String>,
    pub columns: Vec<JudgedColumn>,
}

pub struct JudgedColumn {
    pub against: Vec<ColumnId>,
    pub changed: Verdicts,
    pub tally: Tally,
}

impl Scheduler {
    /// A base run is judged too: it expects the failures that it is to try, and its passes must not
    /// stay improvements.
    pub(super) fn needs_judgement(&self, id: RunId) -> bool {
        self.runs.get(&id).is_some_and(|run| run.spec.is_gated() || run.spec.base_for.is_some())
    }

    /// The version of a run's verdicts, if they are all in and no base run is at work for it.
    fn ready_version(&self, id: RunId) -> Option<u64> {
        let columns = || self.columns.range(columns_of(id)).map(|(_, column)| column);
        let is_ready = self.needs_judgement(id)
            && self.open_base_of(id).is_none()
            && columns().all(|column| column.unsettled == 0);
        is_ready.then(|| columns().map(|column| column.settlements).sum())
    }

    pub fn awaiting_judgement(&self) -> Vec<(RunId, u64)> {
        self.runs.keys().filter_map(|id| Some((*id, self.ready_version(*id)?))).collect()
    }

    pub(super) fn open_base_of(&self, id: RunId) -> Option<RunId> {
        let base = self.runs.get(&id)?.head.gate.as_ref()?.base_run;
        base.filter(|base| self.runs.contains_key(base))
    }

    /// Tells a gated run of its base run, which is of no use if that has ended meanwhile.
    pub(super) fn link_base(&mut self, base: RunId, gated: RunId) {
        match self.runs.get_mut(&gated).and_then(|run| run.head.gate.as_mut()) {
            Some(gate) if gate.base_run.is_none() => {
                gate.base_run = Some(base);
                self.decisions.writes.extend(self.run(gated).map(Write::Run));
            }
            _ => self.cancel(base),
        }
    }

    /// One that a late word from an agent has outdated is dropped, and made again.
    pub(super) fn take_judgement(&mut self, id: RunId, judgement: Judgement) {
        if self.ready_version(id) != Some(judgement.version) {
            return;
        }
        if let Some(gate) = self.runs.get_mut(&id).and_then(|run| run.head.gate.as_mut()) {
            gate.fault = judgement.fault;
        }
        for ((id, column), judged) in self.columns.range_mut(columns_of(id)).zip(judgement.columns)
        {
            (column.summary.against, column.summary.tally) = (judged.against, judged.tally);
            let write = |(test, part, verdict)| Write::Verdict(*id, test, part, verdict);
            self.decisions.writes.extend(judged.changed.into_iter().map(write));
        }
        self.end_run(id, RunState::Finished, "");
    }
}
