//! Tables without rules, in which the widest columns wrap until all fit. Nothing is cut off.

use super::{Printout, Style, Tone, sentence};
use comfy_table::{ColumnConstraint, Width, presets};
use farm_model::text::printable;

const GAP: usize = 2;
/// No column is wrapped to less than this.
const LEAST_WRAPPED: usize = 12;

#[derive(Clone, Default)]
pub struct TableCell {
    lines: Vec<String>,
    tone: Tone,
}

impl TableCell {
    pub fn new(tone: Tone, text: impl AsRef<str>) -> Self {
        Self::stacked(tone, [text])
    }

    pub fn stacked(tone: Tone, lines: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        Self {
            lines: lines.into_iter().map(|line| printable(line.as_ref()).into()).collect(),
            tone,
        }
    }

    pub fn width(&self) -> usize {
        self.lines.iter().map(|line| textwrap::core::display_width(line)).max().unwrap_or(0)
    }
}

impl<T: AsRef<str>> From<T> for TableCell {
    fn from(text: T) -> Self {
        Self::new(Tone::Plain, text)
    }
}

#[derive(Default)]
pub struct Table {
    pub rows: Vec<Vec<TableCell>>,
    /// The space after each column, where it is not the usual.
    pub gaps: Vec<usize>,
    /// Only the first column may wrap.
    pub rigid: bool,
}

impl Table {
    pub fn new(header: &[&str]) -> Self {
        let header = header.iter().map(|title| TableCell::new(Tone::Strong, title)).collect();
        Self { rows: vec![header], ..Self::default() }
    }

    pub fn row(&mut self, cells: impl Into<Vec<TableCell>>) {
        self.rows.push(cells.into());
    }

    /// A page of this table alone.
    pub fn render(&self, style: Style) -> String {
        let mut page = Printout::new(style);
        page.table(self);
        page.finish()
    }

    /// The same, or a sentence if it has only its header.
    pub fn render_or(&self, style: Style, if_empty: &str) -> String {
        if self.rows.len() > 1 { self.render(style) } else { sentence(style, if_empty) }
    }

    /// Each column's width and the space after it.
    fn layout(&self, room: usize) -> Vec<(usize, usize)> {
        let count = self.rows.iter().map(Vec::len).max().unwrap_or(0);
        let layout = (0..count).map(|index| {
            let widths = self.rows.iter().filter_map(|row| row.get(index)).map(TableCell::width);
            let gap = if index + 1 == count { 0 } else { *self.gaps.get(index).unwrap_or(&GAP) };
            (widths.max().unwrap_or(0).clamp(1, room), gap)
        });
        let mut layout: Vec<_> = layout.collect();
        let total: usize = layout.iter().map(|(width, gap)| width + gap).sum();
        let flexible = if self.rigid { 1 } else { count };
        for _ in room..total {
            let widest = layout.iter_mut().take(flexible).map(|(width, _)| width).max();
            match widest {
                Some(width) if *width > LEAST_WRAPPED => *width -= 1,
                _ => break,
            }
        }
        layout
    }
}

impl Printout {
    pub fn table(&mut self, table: &Table) {
        let mut drawn = comfy_table::Table::new();
        drawn.load_style(presets::NOTHING).force_no_tty();
        for row in &table.rows {
            drawn.add_row(row.iter().map(|cell| {
                let style = if self.color { cell.tone } else { Tone::Plain }.style();
                let lines = cell.lines.iter().map(|line| format!("{style}{line}{style:#}"));
                lines.collect::<Vec<_>>().join("\n")
            }));
        }
        let narrow = |number| u16::try_from(number).unwrap_or(u16::MAX);
        for (column, (width, gap)) in drawn.column_iter_mut().zip(table.layout(self.width)) {
            let constraint = ColumnConstraint::Absolute(Width::Fixed(narrow(width + gap)));
            column.set_padding((0, narrow(gap))).set_constraint(constraint);
        }
        for line in drawn.lines() {
            self.text += line.trim_end();
            self.text.push('\n');
        }
    }
}
