//! Figures, their targets, and the Markdown that shows them.

use crate::rows::Row;
use std::collections::BTreeSet;
use std::fmt::{self, Display, Formatter};
use sysinfo::System;

/// One value for each run.
#[derive(Clone)]
pub struct Samples {
    unit: &'static str,
    values: Vec<f64>,
}

impl Samples {
    pub fn new(unit: &'static str) -> Self {
        Self { unit, values: Vec::new() }
    }

    /// Also shows progress.
    pub fn record(&mut self, what: &str, value: f64) {
        eprintln!("  {what}: {} {}", rounded(value), self.unit);
        self.values.push(value);
        self.values.sort_by(f64::total_cmp);
    }

    fn median(&self) -> Option<f64> {
        let count = self.values.len();
        (count > 0).then(|| (self.values[(count - 1) / 2] + self.values[count / 2]) / 2.0)
    }
}

impl Display for Samples {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let Some(median) = self.median() else { return f.write_str("not given") };
        write!(f, "{} {}", rounded(median), self.unit)?;
        match self.values[..] {
            [least, .., most] => write!(f, " ({}–{})", rounded(least), rounded(most)),
            _ => Ok(()),
        }
    }
}

/// To three significant digits, but never within the whole part.
fn rounded(value: f64) -> String {
    let decimals = if value > 0.0 { (2.0 - value.log10().floor()).max(0.0) } else { 0.0 };
    format!("{value:.*}", decimals as usize)
}

/// For the ratio to the peer, or without a peer for the figure itself.
#[derive(Clone, Copy)]
pub enum Target {
    AtMost(f64),
    AtLeast(f64),
    Under(f64),
}

pub struct Figure {
    work: String,
    ours: Samples,
    peer: Option<(String, Samples)>,
    target: Target,
}

impl Figure {
    pub fn new(work: impl Into<String>, ours: &Samples, target: Target) -> Self {
        Self { work: work.into(), ours: ours.clone(), peer: None, target }
    }

    pub fn beside(self, name: impl Into<String>, peer: &Samples) -> Self {
        Self { peer: Some((name.into(), peer.clone())), ..self }
    }

    fn ratio(&self) -> Option<f64> {
        Some(self.ours.median()? / self.peer.as_ref()?.1.median()?)
    }

    fn holds(&self) -> Option<bool> {
        let value = if self.peer.is_some() { self.ratio()? } else { self.ours.median()? };
        Some(match self.target {
            Target::AtMost(limit) => value <= limit,
            Target::AtLeast(limit) => value >= limit,
            Target::Under(limit) => value < limit,
        })
    }
}

impl Display for Figure {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let Self { work, ours, peer, target } = self;
        let unit = if peer.is_some() { "×" } else { ours.unit };
        let peer = peer.as_ref().map(|(name, peer)| format!("{name}: {peer}")).unwrap_or_default();
        let ratio = self.ratio().map(rounded).unwrap_or_default();
        let (sign, limit) = match *target {
            Target::AtMost(limit) => ('≤', limit),
            Target::AtLeast(limit) => ('≥', limit),
            Target::Under(limit) => ('<', limit),
        };
        let limit = (limit * 1000.0).round() / 1000.0;
        let held = self.holds().map_or("not measured", |held| if held { "yes" } else { "**no**" });
        write!(f, "| {work} | {ours} | {peer} | {ratio} | {sign} {limit} {unit} | {held} |")
    }
}

pub enum Finding {
    Measured {
        figures: Vec<Figure>,
        notes: BTreeSet<String>,
    },
    /// The options that the row lacks.
    Needs(&'static str),
}

pub struct Table {
    runs: u32,
    rows: Vec<(Row, anyhow::Result<Finding>)>,
}

impl Table {
    pub fn new(runs: u32) -> Self {
        Self { runs, rows: Vec::new() }
    }

    pub fn add(&mut self, row: Row, finding: anyhow::Result<Finding>) {
        if let Err(error) = &finding {
            eprintln!("  {error:#}");
        }
        self.rows.push((row, finding));
    }

    pub fn has_shortfall(&self) -> bool {
        self.rows.iter().any(|(_, finding)| finding.is_err())
            || self.verdicts().any(|held| held == Some(false))
    }

    /// One for each line of the table.
    fn verdicts(&self) -> impl Iterator<Item = Option<bool>> {
        self.rows.iter().flat_map(|(_, finding)| match finding {
            Ok(Finding::Measured { figures, .. }) => figures.iter().map(Figure::holds).collect(),
            _ => vec![None],
        })
    }
}

impl Display for Table {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        writeln!(f, "| work | farm | peer | ratio | target | held |\n|---|---|---|---|---|---|")?;
        let mut all_notes = Vec::new();
        for (row, finding) in &self.rows {
            match finding {
                Ok(Finding::Measured { figures, notes }) => {
                    figures.iter().try_for_each(|figure| writeln!(f, "{figure}"))?;
                    all_notes.extend(notes.iter().map(|note| format!("{row}: {note}")));
                }
                Ok(Finding::Needs(options)) => {
                    writeln!(f, "| {row}: needs {options} | | | | | not measured |")?;
                }
                Err(error) => {
                    writeln!(f, "| {row}: failed, see below | | | | | **no** |")?;
                    all_notes.push(format!("{row}: {error:#}").replace('\n', "\n  "));
                }
            }
        }
        let held = self.verdicts().filter(|held| *held == Some(true)).count();
        let (lines, runs) = (self.verdicts().count(), self.runs);
        writeln!(f, "\n{held} of {lines} held. Medians of {runs}, with the range in brackets.")?;
        writeln!(f, "Hardware: {}.\n", hardware())?;
        all_notes.iter().try_for_each(|note| writeln!(f, "- {note}"))
    }
}

fn hardware() -> String {
    let (system, kernel) = (System::new_all(), System::kernel_version().unwrap_or_default());
    let cpu = system.iter().flat_map(System::cpus).next().map_or("unknown CPU", |cpu| cpu.brand());
    let gibibytes = system.as_ref().map_or(0, System::total_memory) as f64 / f64::from(1 << 30);
    format!("{cpu}, {} cores, {gibibytes:.0} GiB, Linux {kernel}", crate::process::cores())
}
