//! The math library's accuracy. A test is a family of functions in one type, which compile
//! together; each function is a subtest.

mod functions;
mod judge;

use super::prelude::*;
use crate::numeric::{Float, Row, compare, evaluate};
use farm_model::Measurement;
use functions::{At, Function};
use judge::Judge;

pub const DOUBLE: &[&str] = &["cl_khr_fp64", "__opencl_c_fp64"];
pub const HALF: &[&str] = &["cl_khr_fp16"];

const SAMPLES: usize = 3072;

pub fn tests() -> Vec<Test> {
    let mut tests = tests![
        float_vectors => |t| accuracy(t, judge(t, Float::Single)?, functions::VECTORS, ""),
        float_reduced_precision,
        float_exact_divide_sqrt.claims(&[feature::EXACT_DIVIDE_SQRT]),
        float_denormals.claims(&[feature::DENORMALS]),
    ];
    for float in [Float::Single, Float::Double, Float::Half] {
        for &(family, functions) in functions::FAMILIES {
            let test = Test::new(format!("{}_{family}", float.name()), move |t| {
                accuracy(t, judge(t, float)?, functions, "")
            });
            tests.push(match float {
                Float::Single => test,
                Float::Double => test.claims(DOUBLE),
                Float::Half => test.claims(HALF),
            });
        }
    }
    tests
}

fn judge(t: &Bench, float: Float) -> Result<Judge> {
    Ok(Judge { float, config: float.config(t)?, embedded: t.is_embedded() })
}

/// These may flush subnormals on any device.
fn float_reduced_precision(t: &Bench) -> Result {
    let judge = judge(t, Float::Single)?;
    accuracy(t, Judge { config: judge.config & !CL_FP_DENORM, ..judge }, functions::REDUCED, "")
}

fn float_exact_divide_sqrt(t: &Bench) -> Result {
    let option = "-cl-fp32-correctly-rounded-divide-sqrt";
    accuracy(t, judge(t, Float::Single)?, functions::EXACT_DIVIDE_SQRT, option)
}

/// The sum of two subnormals has the sum of their bits.
fn float_denormals(t: &Bench) -> Result {
    let operands = t
        .random::<[u32; 3]>(256)
        .iter()
        .map(|triple| triple.map(|bits| (bits >> 10).into()))
        .collect();
    let row = Row::new(Float::Single, Float::Single, "x + y", operands);
    compare(t, &[row.expecting(|[x, y, _]| Some(x + y))], std::convert::identity)
}

fn accuracy(t: &Bench, judge: Judge, functions: &[Function], option: &str) -> Result {
    let float = judge.float;
    let samples = float.samples(t, SAMPLES);
    let operands: Vec<_> =
        samples.iter().map(|triple| triple.map(|value| float.encode(value))).collect();
    let rows: Vec<_> =
        functions.iter().map(|f| Row::new(float, float, f.expression, operands.clone())).collect();
    let run = |rows| evaluate(t, rows, |source| source.define("N", functions::N).option(option));
    let together = run(&rows);
    if let Err(stop @ (Stop::Skip(_) | Stop::NotRun(_))) = together {
        return Err(stop);
    }
    let mut worst = Worst::default();
    let mut failures = Vec::new();
    for (n, function) in functions.iter().enumerate() {
        // Where the family does not build, each function is tried alone, to find the culprit.
        let results = match &together {
            Ok(all) => Ok(all[n].clone()),
            Err(_) => run(&rows[n..=n]).map(|mut alone| alone.remove(0)),
        };
        let checked =
            results.and_then(|results| check(judge, function, &samples, &results, &mut worst));
        if let Err(stop) = t.subtest(function.name, checked) {
            failures.push((function.name, stop));
        }
    }
    if worst.input.is_some() {
        t.measure(Measurement::WORST_ULP, worst.error, worst.input);
    }
    match &failures[..] {
        [] => together.map(drop),
        [(_, only)] => Err(only.clone()),
        [(_, first), others @ ..] => {
            let names: Vec<_> = others.iter().map(|(name, _)| *name).collect();
            Err(Stop::Fail(format!("{first}; also {}", names.join(", "))))
        }
    }
}

/// The largest finite error so far.
#[derive(Default)]
struct Worst {
    error: f64,
    input: Option<String>,
}

fn check(
    judge: Judge,
    function: &Function,
    samples: &[[f64; 3]],
    results: &[i128],
    worst: &mut Worst,
) -> Result {
    let float = judge.float;
    let (mut judged, mut wrong) = (0, Vec::new());
    for (&[x, y, z], &bits) in samples.iter().zip(results) {
        let (at, actual) = (At { x, y, z, float }, float.decode(bits));
        let Some(judgement) = judge.judge(function, at, actual) else { continue };
        judged += 1;
        if judgement.error.is_finite() && (judgement.error > worst.error || worst.input.is_none()) {
            *worst = Worst { error: judgement.error, input: Some(describe(function, at)) };
        }
        if !judgement.allowed {
            wrong.push((judgement, at, actual));
        }
    }
    assert!(judged > 0, "no sample is in the domain of {}", function.name);
    let Some((judgement, at, actual)) = wrong.iter().max_by(|a, b| a.0.error.total_cmp(&b.0.error))
    else {
        return Ok(());
    };
    let (error, limit) = (judgement.error, judge.limit(function));
    let distance = match error > limit && error < 1e6 {
        true => format!(", {error:.2} ULP off where {limit} is allowed"),
        false => String::new(),
    };
    Err(Stop::Fail(format!(
        "{}: expected {:e}, got {actual:e}{distance} ({} of {judged} samples fail)",
        describe(function, *at),
        judgement.expected,
        wrong.len()
    )))
}

/// The expression with the operands that it uses, in digits that reproduce them.
fn describe(function: &Function, at: At) -> String {
    let words: Vec<_> = function.expression.split(|c: char| !c.is_alphanumeric()).collect();
    let operands = [
        ("x", format!("{:e}", at.x)),
        ("y", format!("{:e}", at.y)),
        ("z", format!("{:e}", at.z)),
        ("N", at.n().to_string()),
    ];
    let used = operands.iter().filter(|(name, _)| words.contains(name));
    let used: Vec<_> = used.map(|(name, value)| format!("{name} = {value}")).collect();
    format!("{} at {}", function.expression, used.join(", "))
}
