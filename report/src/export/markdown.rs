//! `summary.md`, for a merge request. Outside text is in code spans, where it can mention nobody
//! and link nowhere.

use crate::findings::sections;
use crate::wording::{self, count, urgency, word};
use farm_model::text::{printable, shorten};
use farm_model::{Run, Verdict};
use farm_results::Matrix;
use std::io::{self, Write};

/// GitHub takes a comment of 65,536 characters. These keep the worst case below that.
const MOST_COLUMNS: usize = 30;
const MOST_FINDINGS: usize = 10;
const LONGEST_TEXT: usize = 200;
const LONGEST_FENCE: usize = 3;

pub fn write(matrix: &Matrix, out: &mut dyn Write) -> io::Result<()> {
    let run = &matrix.run;
    writeln!(out, "### {}\n\n{}", wording::conclusion(run), code(&wording::title(run)))?;
    wording::changes(matrix).iter().try_for_each(|changes| writeln!(out, "\n{changes}"))?;
    totals(run, out)?;
    wording::caveats(matrix).try_for_each(|text| writeln!(out, "\n{text}"))?;
    for section in sections(run, &matrix.results.iter().collect::<Vec<_>>()) {
        writeln!(out, "\n#### {} ({})\n", section.title, section.results)?;
        for finding in section.findings.iter().take(MOST_FINDINGS) {
            let (subject, columns) = (code(&finding.subject), code(&finding.columns));
            writeln!(out, "- **{}** {subject} on {columns}", word(finding.verdict))?;
            finding.details.iter().try_for_each(|line| writeln!(out, "  - {}", code(line)))?;
        }
        if let more @ 1.. = section.findings.len().saturating_sub(MOST_FINDINGS) {
            writeln!(out, "- and {more} more: `farm matrix {} --failing`", run.id)?;
        }
    }
    if !run.notes.is_empty() {
        writeln!(out, "\n#### Notes ({})\n", run.notes.len())?;
    }
    run.notes.iter().take(MOST_FINDINGS).try_for_each(|note| writeln!(out, "- {}", code(note)))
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

fn code(text: &str) -> String {
    let text = shorten(&printable(text), LONGEST_TEXT).replace(&"`".repeat(LONGEST_FENCE), "'''");
    let longest_run = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_run + 1);
    let pad = if longest_run > 0 || text.is_empty() { " " } else { "" };
    format!("{fence}{pad}{text}{pad}{fence}")
}
