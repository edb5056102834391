//! Which suite an imported test belongs to. Other runners' files do not say.

use crate::args::{Entry, ImportOptions, SuiteFile, SuiteKind, read_list, rows_of};
use crate::exit::Result;
use farm_model::CtsRow;
use regex::regex;

pub struct Suites {
    /// For every test, if the user has named one.
    named: Option<String>,
    /// A suite file's entries, with the longest prefix first.
    entries: Vec<Entry>,
    pub rows: Vec<CtsRow>,
}

impl Suites {
    pub fn new(options: &ImportOptions) -> Result<Self> {
        let list = options.list.as_deref().map(read_list).transpose()?;
        let mut rows = rows_of(list.as_ref(), "")?;
        let mut entries = SuiteFile::read_if_one(&options.suite)?.entries;
        for entry in &entries {
            rows.extend(entry.rows()?);
        }
        entries.sort_by_key(|entry| std::cmp::Reverse(entry.prefix().len()));
        Ok(Self { named: options.suite.clone().filter(|_| entries.is_empty()), entries, rows })
    }

    /// The suite of a row of the CTS.
    pub fn cts(&self) -> &str {
        let entry = self.entries.iter().find(|entry| entry.kind == SuiteKind::Cts);
        entry.map(|entry| &entry.suite).or(self.named.as_ref()).map_or("cts", |name| name)
    }

    pub fn of(&self, test: &str) -> (&str, SuiteKind) {
        let told = self.named.as_ref().and_then(|name| name.parse().ok());
        let kind = told.unwrap_or_else(|| kind_of(test));
        let entry = self.entries.iter().find(|entry| {
            test.strip_prefix(entry.prefix()).is_some_and(|name| kind_of(name) == entry.kind)
        });
        match entry {
            Some(entry) => (entry.suite.as_str(), entry.kind),
            None => (self.named.as_deref().unwrap_or(kind.into()), kind),
        }
    }
}

/// A prefix may stand before the name. The CTS's `api@clone_kernel` is no test of piglit's.
fn kind_of(test: &str) -> SuiteKind {
    let piglit = regex!(r"^[^@]*(api@cl[a-z ]+(@|$)|(custom|interop|program)@)");
    let gtest = regex!(r"^[^ ]+\.[A-Za-z0-9_/]+$");
    let forms = [(piglit, SuiteKind::Piglit), (gtest, SuiteKind::Gtest)];
    forms.iter().find(|(form, _)| form.is_match(test)).map_or(SuiteKind::Cts, |(_, kind)| *kind)
}

#[cfg(test)]
mod tests {
    use super::SuiteKind::*;

    #[test]
    fn a_name_shows_its_kind() {
        for (kind, names) in [
            (Cts, &["API", "api@clone_kernel", "Images (Kernel)@1D", "v1.2-Basic@if"][..]),
            (Piglit, &["api@clgetdeviceids", "x-api@clretainevent and clreleaseevent@a_b"][..]),
            (Piglit, &["custom@buffer flags", "program@execute@builtin@abs-1.0.generated"][..]),
            (Gtest, &["A.Passes", "Devices/B.OnDevice/0", "unit@A.Passes"][..]),
        ] {
            names.iter().for_each(|name| assert_eq!(super::kind_of(name), kind, "{name}"));
        }
    }
}
