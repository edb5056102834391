//! `matrix.csv`: a row for each test, and its verdict in each column.

use farm_model::text::printable;
use farm_results::Matrix;
use regex::regex;
use std::io::{self, Write};

pub fn write(matrix: &Matrix, out: &mut dyn Write) -> io::Result<()> {
    let columns = &matrix.run.columns;
    let mut csv = csv::Writer::from_writer(out);
    let names = columns.iter().map(|column| &*column.name);
    csv.write_record(["suite", "group", "test", "weakened"].into_iter().chain(names).map(inert))?;
    for row in matrix.listed_rows() {
        let weakened = if matrix.is_weakened(row) { "yes" } else { "no" };
        let cells = (0..columns.len()).map(|column| matrix.cell(row, column));
        let verdicts = cells.map(|cell| cell.map_or("", |cell| cell.status.verdict.as_str()));
        let about = [matrix.suite(row), &matrix.group(row).name, matrix.name(row), weakened];
        csv.write_record(about.into_iter().chain(verdicts).map(inert))?;
    }
    csv.flush()
}

fn inert(text: &str) -> String {
    // Where a formula could begin. A spreadsheet that splits at semicolons starts a cell at each.
    let formula = regex!(r#"(^|;)([\s"]*[=+\-@＝＋－＠])"#);
    formula.replace_all(&printable(text), "$1'$2").into_owned()
}
