//! A diff as Markdown for a merge request, and as JUnit that is red exactly where it has a regression.

use super::{DiffReport, MOST_LINES, list_title};
use crate::export::{junit::line, markdown::code};
use farm_results::{DiffList, Difference};
use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};
use std::io;

impl DiffReport<'_> {
    pub fn markdown(&self) -> String {
        let [before, after] = self.sides().map(|side| code(&side));
        let mut lines = vec![format!("### {}\n\nFrom {before} to {after}.", self.conclusion())];
        for &kind in DiffList::ALL.iter().filter(|kind| self.diff.total(**kind) > 0) {
            let list = self.diff.list(kind);
            lines.push(format!("\n#### {} ({})\n", list_title(kind), list.len()));
            for entry in list.iter().take(MOST_LINES) {
                let (outcomes, test, target) = self.describe(entry);
                let detail = entry.detail.as_ref().map(|detail| format!(": {}", code(detail)));
                let (test, target, detail) =
                    (code(&test), code(target), detail.unwrap_or_default());
                lines.push(format!("- **{outcomes}** {test} on {target}{detail}"));
            }
            let more = list.len().saturating_sub(MOST_LINES);
            lines.extend((more > 0).then(|| format!("- and {more} more")));
        }
        for (title, names) in ["New targets", "Vanished targets"].iter().zip(self.unpaired()) {
            lines.extend(
                (!names.is_empty()).then(|| format!("\n{title}: {}", code(&names.join(", ")))),
            );
        }
        lines.join("\n")
    }

    /// A test suite for each kind of difference.
    pub fn junit(&self) -> io::Result<String> {
        let [before, after] = self.sides();
        let mut report = Report::new(line(&format!("farm diff from {before} to {after}")));
        for &kind in DiffList::ALL {
            let mut suite = TestSuite::new(list_title(kind));
            suite.add_test_cases(self.diff.list(kind).iter().map(|entry| self.case(kind, entry)));
            report.add_test_suite(suite);
        }
        report.to_string().map_err(io::Error::other)
    }

    fn case(&self, kind: DiffList, entry: &Difference) -> TestCase {
        let (outcomes, _, target) = self.describe(entry);
        let message =
            line(&Vec::from_iter([outcomes].into_iter().chain(entry.detail.clone())).join(": "));
        let mut status = match kind {
            DiffList::Regressions => TestCaseStatus::non_success(NonSuccessKind::Failure),
            DiffList::Fixes => TestCaseStatus::success(),
            _ => TestCaseStatus::skipped(),
        };
        status.set_message(&*message);
        let mut case = TestCase::new(line(&entry.test), status);
        case.set_classname(line(&format!("{target}.{}", entry.suite.replace('.', "_"))));
        case.set_system_out(message);
        case
    }
}
