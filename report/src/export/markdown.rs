//! `summary.md`, for a merge request. Outside text is in code spans, where it can mention nobody
//! and link nowhere.

use crate::findings::{Section, fixed, sections};
use crate::triage::{self, MOST_LEADING};
use crate::wording::{self, count, count_if_any, urgency, word};
use farm_model::text::{printable, shorten};
use farm_model::{Conclusion, Run, Verdict};
use farm_results::{Change, Matrix};
use std::io::{self, Write};

/// GitHub takes a comment of 65,536 characters. These keep the worst case below that.
const MOST_COLUMNS: usize = 30;
const MOST_FINDINGS: usize = 10;
const LONGEST_TEXT: usize = 200;
const LONGEST_FENCE: usize = 3;

pub fn write(matrix: &Matrix, out: &mut dyn Write) -> io::Result<()> {
    let run = &matrix.run;
    let results: Vec<_> = matrix.results.iter().collect();
    let mut sections = sections(run, &results);
    let headline = if run.gate.is_some() { effect(matrix) } else { wording::conclusion(run) };
    writeln!(out, "### {headline}\n\n{}", code(&wording::title(run)))?;
    let origin = wording::origin(run).filter(|_| !run.labels.tags.is_empty());
    origin.iter().try_for_each(|origin| writeln!(out, "\n{}", code(origin)))?;
    if run.gate.is_some() {
        let broken =
            (run.tally().failures() > 0 && !sections.is_empty()).then(|| sections.remove(0));
        let broken = broken.map(|section| Section { title: "Broken", ..section });
        causes(matrix, out)?;
        let own = broken.into_iter().chain([fixed(run, &results)]);
        own.filter(|section| section.results > 0).try_for_each(|one| list(run, &one, out))?;
        writeln!(out, "\n{}", wording::conclusion(run))?;
    } else {
        wording::changes(matrix).iter().try_for_each(|changes| writeln!(out, "\n{changes}"))?;
        causes(matrix, out)?;
    }
    totals(run, out)?;
    // A base's fault may quote a driver.
    let safe = |text: String| {
        if run.base_fault().is_some_and(|f| text.contains(f)) { code(&text) } else { text }
    };
    wording::caveats(matrix).try_for_each(|text| writeln!(out, "\n{}", safe(text)))?;
    sections.iter().try_for_each(|section| list(run, section, out))?;
    if !run.notes.is_empty() {
        writeln!(out, "\n#### Notes ({})\n", run.notes.len())?;
    }
    run.notes.iter().take(MOST_FINDINGS).try_for_each(|note| writeln!(out, "- {}", code(note)))
}

/// `The change breaks 2 tests and fixes 1.`
fn effect(matrix: &Matrix) -> String {
    let (run, total) = (&matrix.run, matrix.total());
    if run.conclusion() == Conclusion::Incomplete {
        return "The run is incomplete, so what the change does is not known.".into();
    }
    let broken = count_if_any(run.tally().failures(), "test").unwrap_or("no test".into());
    let fixes = Some(total.with_change(Change::Fix)).filter(|fixes| *fixes > 0);
    let fixes = fixes.map(|fixes| format!(" and fixes {fixes}")).unwrap_or_default();
    format!("The change breaks {broken}{fixes}.")
}

fn causes(matrix: &Matrix, out: &mut dyn Write) -> io::Result<()> {
    let (all, run) = (triage::unexpected(matrix), matrix.run.id);
    if !all.is_empty() {
        writeln!(out, "\n#### Causes ({})\n", all.len())?;
    }
    for cluster in all.iter().take(MOST_LEADING) {
        writeln!(out, "- {}: {}", code(&cluster.signature), triage::extent(cluster, run))?;
        writeln!(out, "  - {}", code(&triage::members(cluster)))?;
        // An address holds no blank and no angle bracket, and is from the submitter's own files.
        cluster.bug().iter().try_for_each(|bug| writeln!(out, "  - <{}>", printable(bug)))?;
    }
    match all.len().saturating_sub(MOST_LEADING) {
        0 => Ok(()),
        more => writeln!(out, "- and {more} more: `farm triage {run}`"),
    }
}

fn list(run: &Run, section: &Section, out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "\n#### {} ({})\n", section.title, section.results)?;
    for finding in section.findings.iter().take(MOST_FINDINGS) {
        let (subject, columns) = (code(&finding.subject), code(&finding.columns));
        writeln!(out, "- **{}** {subject} on {columns}", word(finding.verdict))?;
        finding.details.iter().try_for_each(|line| writeln!(out, "  - {}", code(line)))?;
    }
    let filter = if section.findings[0].verdict.is_fine() { "--changed" } else { "--failing" };
    match section.findings.len().saturating_sub(MOST_FINDINGS) {
        0 => Ok(()),
        more => writeln!(out, "- and {more} more: `farm matrix {} {filter}`", run.id),
    }
}

fn totals(run: &Run, out: &mut dyn Write) -> io::Result<()> {
    let verdicts: Vec<Verdict> = run.tally().0.into_keys().collect();
    if verdicts.is_empty() {
        return Ok(());
    }
    let header: String = verdicts.iter().map(|verdict| format!(" {} |", word(*verdict))).collect();
    writeln!(out, "\n| target | driver |{header}\n|---|---|{}", "--:|".repeat(verdicts.len()))?;
    let mut columns: Vec<_> = run.columns.iter().collect();
    if columns.len() > MOST_COLUMNS {
        columns.sort_by_key(|column| column.tally.0.keys().map(|verdict| urgency(*verdict)).min());
    }
    // Renderers disagree on how a bar is escaped in a code span in a table.
    let cell = |text| code(&shorten(text, LONGEST_TEXT / 2).replace('|', "¦"));
    for column in columns.iter().take(MOST_COLUMNS) {
        let counts: String =
            verdicts.iter().map(|v| format!(" {} |", column.tally.count(*v))).collect();
        writeln!(
            out,
            "| {} | {} |{counts}",
            cell(&column.name),
            cell(&column.info.driver_version)
        )?;
    }
    match columns.len().saturating_sub(MOST_COLUMNS) {
        0 => Ok(()),
        more => writeln!(out, "\nAnd {}.", count(more, "more target")),
    }
}

pub(crate) fn code(text: &str) -> String {
    let text = shorten(&printable(text), LONGEST_TEXT).replace(&"`".repeat(LONGEST_FENCE), "'''");
    let longest_run = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_run + 1);
    let pad = if longest_run > 0 || text.is_empty() { " " } else { "" };
    format!("{fence}{pad}{text}{pad}{fence}")
}
