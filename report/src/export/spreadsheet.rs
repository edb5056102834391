//! `matrix.csv`: a row for each test, and its verdict in each column.

use crate::rows::rows;
use farm_model::Matrix;
use farm_model::text::printable;
use regex::Regex;
use std::io::{self, Write};
use std::sync::LazyLock;

/// Where a formula could begin. A spreadsheet that splits at semicolons starts a cell at each.
static FORMULA: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(^|;)([\s"]*[=+\-@＝＋－＠])"#).expect("the pattern is constant")
});

pub fn write(matrix: &Matrix, out: &mut dyn Write) -> io::Result<()> {
    let columns = &matrix.run.columns;
    let mut csv = csv::Writer::from_writer(out);
    let names = columns.iter().map(|column| &*column.name);
    csv.write_record(["suite", "group", "test", "weakened"].into_iter().chain(names).map(inert))?;
    for row in rows(matrix) {
        let test = row.test();
        let weakened = if row.weakened() { "yes" } else { "no" };
        let verdicts =
            (0..columns.len()).map(|index| row.get(index).map_or("", |r| r.verdict.as_str()));
        let about = [&*test.suite, &test.group, &test.name, weakened];
        csv.write_record(about.into_iter().chain(verdicts).map(inert))?;
    }
    csv.flush()
}

fn inert(text: &str) -> String {
    FORMULA.replace_all(&printable(text), "$1'$2").into_owned()
}
