//! The commands to type after a run that has found something.

use crate::terminal::Printout;
use crate::triage::on_shortest;
use farm_model::{Cluster, Run, Verdict};

pub fn next_steps(page: &mut Printout, run: &Run, causes: &[Cluster], has_shown_all: bool) {
    let (id, tally) = (run.id, run.tally());
    let mut steps = Vec::new();
    match causes.first() {
        Some(first) => steps.extend([
            ("Every cause:", format!("farm triage {id}")),
            ("A failure's output:", on_shortest("log", first, id)),
            ("Its command:", on_shortest("repro", first, id)),
        ]),
        None => steps.push(("A test's output:", format!("farm log {id} TEST"))),
    }
    if !has_shown_all {
        steps.push(("The whole list:", format!("farm matrix {id} --failing")));
    }
    let is_outdated = !causes.is_empty() || tally.count(Verdict::UnexpectedImprovement) > 0;
    if is_outdated && run.gate.is_none() && run.finished_at.is_some() {
        steps.push(("To expect all this:", format!("farm baseline {id} --expectations DIR")));
    }
    page.gap();
    for (what, command) in steps {
        page.command(&format!("{what:20}"), &command);
    }
}
