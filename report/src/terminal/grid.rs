//! Rows × a run's columns, in the richest of three forms that fits: words under the columns'
//! names, words under their numbers, or one letter for each.

use super::{Printout, Table, TableCell, Tone};
use crate::wording::{BY_URGENCY, word};
use farm_model::{Column, Verdict};

/// What the rows' names get before the columns may have the rest.
const NAME_WIDTH: usize = 24;
/// Letters stand in blocks of this many.
const BLOCK: usize = 10;

/// What one place of the grid says.
pub struct Mark {
    pub text: String,
    pub verdict: Verdict,
}

pub struct Grid<'a> {
    pub title: &'a str,
    pub columns: &'a [Column],
    pub rows: Vec<(String, Vec<Option<Mark>>)>,
}

impl Printout {
    /// Returns whether the columns go by number, and so need a key.
    pub fn grid(&mut self, grid: &Grid) -> bool {
        let longest = grid.rows.iter().map(|(name, _)| TableCell::from(name).width()).max();
        let room = self.width - longest.unwrap_or(0).clamp(grid.title.len(), NAME_WIDTH);
        let named = grid
            .columns
            .iter()
            .map(|column| TableCell::stacked(Tone::Strong, column.name.split_inclusive('/')));
        let numbered =
            (1..=grid.columns.len()).map(|n| TableCell::new(Tone::Strong, format!("[{n}]")));
        for (header, by_number) in [(named.collect::<Vec<_>>(), false), (numbered.collect(), true)]
        {
            if grid.width_in_words(&header) <= room {
                self.table(&grid.table(header, 0, |mark| mark.text.clone()));
                return by_number;
            }
        }
        let band = (room / (BLOCK + 1)).max(1) * BLOCK;
        for first in (0..grid.columns.len()).step_by(band) {
            self.gap();
            self.table(&grid.letters(first, grid.columns.len().min(first + band)));
        }
        self.heading(Tone::Faint, &grid.key_to_letters());
        true
    }
}

impl Grid<'_> {
    fn width_in_words(&self, header: &[TableCell]) -> usize {
        let width = |(index, title): (usize, &TableCell)| {
            let marks = self.rows.iter().filter_map(|(_, marks)| marks[index].as_ref());
            2 + marks.map(|mark| mark.text.chars().count()).fold(title.width(), usize::max)
        };
        header.iter().enumerate().map(width).sum()
    }

    /// The columns from `first` on, as many as have a header.
    fn table(&self, header: Vec<TableCell>, first: usize, text: impl Fn(&Mark) -> String) -> Table {
        let shown = first..first + header.len();
        let mut table = Table { rigid: true, ..Table::new(&[self.title]) };
        table.rows[0].extend(header);
        for (name, marks) in &self.rows {
            let cells = marks[shown.clone()].iter().map(|mark| match mark {
                Some(mark) => TableCell::new(mark.verdict.into(), text(mark)),
                None => TableCell::new(Tone::Faint, "-"),
            });
            table.row([name.into()].into_iter().chain(cells).collect::<Vec<_>>());
        }
        table
    }

    fn letters(&self, first: usize, end: usize) -> Table {
        let digits = end.to_string().len();
        let header = (first + 1..=end).map(|number| {
            TableCell::stacked(Tone::Strong, format!("{number:digits$}").chars().map(String::from))
        });
        let mut table = self.table(header.collect(), first, |mark| letter(mark.verdict).into());
        table.gaps = (0..=end - first).map(|place| usize::from(place % BLOCK == 0)).collect();
        table
    }

    fn key_to_letters(&self) -> String {
        let marks = || self.rows.iter().flat_map(|(_, marks)| marks.iter().flatten());
        let used = BY_URGENCY.into_iter().filter(|v| marks().any(|mark| mark.verdict == *v));
        let key: Vec<_> =
            used.map(|verdict| format!("{}={}", letter(verdict), word(verdict))).collect();
        format!("Column numbers read downwards. {}", key.join("  "))
    }
}

fn letter(verdict: Verdict) -> char {
    match verdict {
        Verdict::Pass => '.',
        // Told from `F` by more than its case.
        Verdict::Flake => '~',
        _ => word(verdict).chars().next().unwrap_or('?'),
    }
}
