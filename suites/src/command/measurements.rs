//! The numbers in a command's output that its table calls measurements.

use super::values::{Name, Pattern};
use crate::reason::quote;
use farm_model::Measurement;
use serde::Deserialize;

/// Each is tried on every line, and gets a plot.
const MOST: usize = 200;

/// One table of `measure`.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Measure {
    name: Name,
    /// Its first group is the number.
    pattern: Pattern,
    /// Only the lines below one that matches this are searched.
    after: Option<Pattern>,
    unit: Option<Name>,
    better: Better,
}

#[derive(Clone, Copy, Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
enum Better {
    Higher,
    Lower,
}

pub fn check(measures: &[Measure]) -> Result<(), String> {
    if measures.len() > MOST {
        return Err(format!("a test can have up to {MOST} measurements; split it"));
    }
    for (index, Measure { name: Name(name), pattern, .. }) in measures.iter().enumerate() {
        let fault = if Measurement::RESERVED.contains(&name.as_str()) {
            "has a name that farm uses itself; give it another"
        } else if measures[..index].iter().any(|earlier| earlier.name.0 == *name) {
            "is there twice"
        } else if pattern.0.captures_len() < 2 {
            r"needs a group around the number, as in 'rate: (\S+)'"
        } else {
            continue;
        };
        return Err(format!("the measurement {name:?} {fault}"));
    }
    Ok(())
}

/// The search for one measurement. The first line that matches decides.
pub struct Gauge {
    measure: Measure,
    text: Option<String>,
}

impl Gauge {
    pub fn new(measure: &Measure) -> Self {
        Self { measure: measure.clone(), text: None }
    }

    pub fn line(&mut self, line: &str) {
        if self.measure.after.is_some() {
            self.measure.after.take_if(|after| after.0.is_match(line));
        } else if self.text.is_none() {
            let number = self.measure.pattern.0.captures(line).and_then(|found| found.get(1));
            self.text = number.map(|number| number.as_str().into());
        }
    }

    /// None if no line has matched, as where the device lacks what is measured. An error if what
    /// matched is no number: `1,234` could mean either of two.
    fn finish(self) -> Option<Result<Measurement, String>> {
        let (Measure { name: Name(name), unit, better, .. }, text) = (self.measure, self.text?);
        let (unit, higher_is_better) = (unit.map(|unit| unit.0), Some(better == Better::Higher));
        Some(match text.trim().parse::<f64>().ok().filter(|value| value.is_finite()) {
            Some(value) => Ok(Measurement { name, value, unit, higher_is_better, detail: None }),
            None => {
                Err(format!("its measurement {name} is {text:?}, which is no number like 1234.5"))
            }
        })
    }
}

/// What the gauges have found. An error is the reason why the test fails: a benchmark that has
/// measured nothing has not shown that it ran.
pub fn collect(gauges: Vec<Gauge>) -> Result<Vec<Measurement>, String> {
    let first = gauges.first().map(|gauge| quote(gauge.measure.pattern.0.as_str()));
    let found: Vec<_> = gauges.into_iter().filter_map(Gauge::finish).collect::<Result<_, _>>()?;
    match first.filter(|_| found.is_empty()) {
        Some(pattern) => Err(format!("it printed none of its measurements, such as {pattern}")),
        None => Ok(found),
    }
}
