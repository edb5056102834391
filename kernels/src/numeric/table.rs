//! Evaluates many expressions over many operands with one compilation and one launch.

use super::{Float, Integer};
use crate::bench::Bench;
use crate::check::Result;
use crate::cl::Range;
use crate::source::Source;

/// How many operand triples a row of exact results has.
pub const SAMPLES: usize = 640;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Scalar {
    Integer(Integer),
    Float(Float),
}

impl Scalar {
    pub fn name(self) -> &'static str {
        match self {
            Self::Integer(integer) => integer.name(),
            Self::Float(float) => float.name(),
        }
    }

    /// How far a value is shifted to lie at the start of its slot.
    fn shift(self) -> u32 {
        let bits = match self {
            Self::Integer(integer) => integer.bits,
            Self::Float(float) => float.bits(),
        };
        if cfg!(target_endian = "big") { 64 - bits } else { 0 }
    }

    fn unpack(self, slot: u64) -> i128 {
        let bits = i128::from(slot >> self.shift());
        match self {
            Self::Integer(integer) => integer.wrap(bits),
            Self::Float(float) => Integer { bits: float.bits(), signed: false }.wrap(bits),
        }
    }

    fn show(self, value: i128) -> String {
        match self {
            Self::Integer(_) => value.to_string(),
            Self::Float(float) => format!("{:e}", float.decode(value)),
        }
    }

    /// Any NaN is as good as another.
    fn same(self, a: i128, b: i128) -> bool {
        a == b || matches!(self, Self::Float(f) if f.decode(a).is_nan() && f.decode(b).is_nan())
    }
}

/// One statement in `x`, `y` and `z`, of type `T`. Floating-point operands and results are bits.
pub struct Row {
    pub input: Scalar,
    pub output: Scalar,
    pub statement: String,
    pub operands: Vec<[i128; 3]>,
    /// `None` where the specification leaves the result open.
    pub expected: Vec<Option<i128>>,
}

impl Row {
    pub fn new(
        input: impl Into<Scalar>,
        output: impl Into<Scalar>,
        expression: &str,
        operands: Vec<[i128; 3]>,
    ) -> Self {
        let statement = format!("*to = ({expression})");
        Self {
            input: input.into(),
            output: output.into(),
            statement,
            operands,
            expected: Vec::new(),
        }
    }

    pub fn expecting(self, reference: impl Fn([i128; 3]) -> Option<i128>) -> Self {
        Self { expected: self.operands.iter().copied().map(reference).collect(), ..self }
    }
}

/// Returns each row's results. The rows must be of one length.
pub fn evaluate(
    t: &Bench,
    rows: &[Row],
    adjust: impl FnOnce(Source) -> Source,
) -> Result<Vec<Vec<i128>>> {
    let count = rows[0].operands.len();
    assert!(rows.iter().all(|row| row.operands.len() == count));
    let line = |(n, row): (usize, &Row)| {
        format!("ROW({n}, {}, {}, {})", row.input.name(), row.output.name(), row.statement)
    };
    let lines: Vec<_> = rows.iter().enumerate().map(line).collect();
    let mut source =
        Source::section(include_str!("table.cl"), "rows").define("ROWS", lines.join(" \\\n"));
    for (float, extension) in [(Float::Half, "cl_khr_fp16"), (Float::Double, "cl_khr_fp64")] {
        if rows.iter().any(|row| [row.input, row.output].contains(&float.into())) {
            source = source.enable(extension);
        }
    }
    let kernel = t.kernel(&adjust(source))?;
    let slots = |row: &Row| {
        row.operands
            .as_flattened()
            .iter()
            .map(|&v| (v as u64) << row.input.shift())
            .collect::<Vec<_>>()
    };
    let input = t.buffer(&rows.iter().map(slots).collect::<Vec<_>>().concat())?;
    let results: Vec<u64> =
        t.compute(&kernel, &Range::items(count), &[&input], rows.len() * count)?;
    let unpack =
        |(row, slots): (&Row, &[u64])| slots.iter().map(|&slot| row.output.unpack(slot)).collect();
    Ok(rows.iter().zip(results.chunks(count)).map(unpack).collect())
}

/// Evaluates the rows, and fails at the first result that is not the expected one.
pub fn compare(t: &Bench, rows: &[Row], adjust: impl FnOnce(Source) -> Source) -> Result {
    for (row, results) in rows.iter().zip(evaluate(t, rows, adjust)?) {
        assert!(row.expected.iter().any(Option::is_some), "{} is never checked", row.statement);
        for ((operands, expected), actual) in row.operands.iter().zip(&row.expected).zip(results) {
            let Some(expected) = *expected else { continue };
            ensure!(
                row.output.same(expected, actual),
                "{} with {} x, y, z = {}: expected {}, got {}",
                row.statement.trim_start_matches("*to = "),
                row.input.name(),
                operands.map(|operand| row.input.show(operand)).join(", "),
                row.output.show(expected),
                row.output.show(actual),
            );
        }
    }
    Ok(())
}
