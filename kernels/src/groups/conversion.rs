//! Conversions between types, with their saturation and their rounding modes.

use super::math::{DOUBLE, HALF};
use super::prelude::*;
use crate::numeric::Float::{self, Double, Half, Single};
use crate::numeric::{Integer, Rounding, Row, SAMPLES, Scalar, compare};
use std::convert::identity;

const USHORT: Integer = Integer { bits: 16, signed: false };

pub fn tests() -> Vec<Test> {
    tests![
        integer_wraps => |t| between_integers(t, "", Integer::wrap),
        integer_saturates => |t| between_integers(t, "_sat", Integer::saturate),
        float_to_integer_truncates => |t| float_to_integers(t, false, &[None]),
        float_to_integer_rounding => |t| float_to_integers(t, false, &Rounding::ALL.map(Some)),
        float_to_integer_saturates => |t| float_to_integers(t, true, &[None, Some(Rounding::Even)]),
        integer_to_float_rounding => |t| compare(t, &from_integers(t, Single), identity),
        reinterpretation,
        load_half,
        store_half_rounding => |t| store_half(t, Single),
        double_to_float_rounding.claims(DOUBLE) => |t| convert(t, Double, Single),
        double_and_integers.claims(DOUBLE) => |t| with_integers(t, Double),
        store_half_from_double.claims(DOUBLE) => |t| store_half(t, Double),
        float_to_half_rounding.claims(HALF) => |t| convert(t, Single, Half),
        half_and_integers.claims(HALF) => |t| with_integers(t, Half),
    ]
}

fn converting(from: Scalar, to: Scalar, suffixes: &str, operands: &[[i128; 3]]) -> Row {
    Row::new(from, to, &format!("convert_{}{suffixes}(x)", to.name()), operands.into())
}

fn between_integers(t: &Bench, suffix: &str, reference: fn(Integer, i128) -> i128) -> Result {
    let kinds = Integer::all(t);
    let mut rows = Vec::new();
    for &from in &kinds {
        let samples = from.samples(t);
        for &to in kinds.iter().filter(|&&to| to != from) {
            let row = converting(from.into(), to.into(), suffix, &samples);
            rows.push(row.expecting(|[x, ..]| Some(reference(to, x))));
        }
    }
    compare(t, &rows, identity)
}

/// The bits of `float`'s special values, then of `others`, less what the device need not handle.
fn operands(t: &Bench, float: Float, others: impl Iterator<Item = f64>) -> Result<Vec<[i128; 3]>> {
    let finite_only = float.config(t)? & CL_FP_INF_NAN == 0;
    let special = float.samples(t, 40).into_iter().map(|[x, ..]| x);
    let usable = |x: f64| {
        let x = float.round(x, Rounding::Even);
        if float.is_subnormal(x) || finite_only && !x.is_finite() { 0.0 } else { x }
    };
    Ok(special.chain(others).take(SAMPLES).map(|x| [float.encode(usable(x)); 3]).collect())
}

/// Converts values in and around each integer type's range, by quarters.
fn to_integers(
    t: &Bench,
    from: Float,
    saturate: bool,
    modes: &[Option<Rounding>],
) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    for to in Integer::all(t) {
        let near = to
            .samples(t)
            .into_iter()
            .rev()
            .zip(0..)
            .map(|([x, ..], n)| x as f64 + f64::from(n % 9 - 4) / 4.0);
        let edges = [to.min() - 1, to.min(), to.max(), to.max() + 1].map(|edge| edge as f64);
        let operands = operands(t, from, edges.into_iter().chain(near))?;
        for mode in modes {
            let suffixes =
                [if saturate { "_sat" } else { "" }, mode.map_or("", Rounding::suffix)].concat();
            let row = converting(from.into(), to.into(), &suffixes, &operands);
            rows.push(row.expecting(|[x, ..]| {
                let x = from.decode(x);
                // That `_sat` makes 0 of a NaN is only recommended.
                let whole = mode.unwrap_or(Rounding::Zero).to_integer(x) as i128;
                let in_range = (to.min() as f64..(to.max() + 1) as f64).contains(&x)
                    && to.saturate(whole) == whole;
                (saturate && !x.is_nan() || in_range).then(|| to.saturate(whole))
            }));
        }
    }
    Ok(rows)
}

fn from_integers(t: &Bench, to: Float) -> Vec<Row> {
    let mut rows = Vec::new();
    let narrow_enough = |from: &Integer| to != Half || from.bits == 16 && from.signed;
    for from in Integer::all(t).into_iter().filter(|from| from.bits > 8).filter(narrow_enough) {
        let samples = from.samples(t);
        for mode in Rounding::ALL {
            let row = converting(from.into(), to.into(), mode.suffix(), &samples);
            rows.push(row.expecting(|[x, ..]| Some(to.encode(to.round_integer(x, mode)))));
        }
    }
    rows
}

fn float_to_integers(t: &Bench, saturate: bool, modes: &[Option<Rounding>]) -> Result {
    compare(t, &to_integers(t, Single, saturate, modes)?, identity)
}

fn with_integers(t: &Bench, float: Float) -> Result {
    let mut rows = to_integers(t, float, true, &[None, Some(Rounding::Up)])?;
    rows.extend(from_integers(t, float));
    compare(t, &rows, identity)
}

fn reinterpretation(t: &Bench) -> Result {
    let bits =
        Row::new(Single, Integer::UINT, "as_uint(x)", operands(t, Single, around(t, Single))?);
    let bytes = Row::new(
        Integer::UINT,
        Integer::UINT,
        "as_uint(as_uchar4(x).wzyx)",
        Integer::UINT.samples(t),
    );
    let rows = [
        bits.expecting(|[x, ..]| (!Single.decode(x).is_nan()).then_some(x)),
        bytes.expecting(|[x, ..]| Some((x as u32).swap_bytes().into())),
    ];
    compare(t, &rows, identity)
}

/// Values at, between and half-way between those of `float`.
fn around(t: &Bench, float: Float) -> impl Iterator<Item = f64> {
    let seeded = t.random::<i64>(SAMPLES).into_iter().map(move |bits| float.decode(bits.into()));
    let values =
        [float.max(); 8].into_iter().chain(seeded).map(|x| if x.is_finite() { x } else { 1.0 });
    // The last is so near a tie that rounding twice goes wrong.
    let fractions = [0.0, 0.25, 0.5, 0.75, -0.5, 0.5 + 1e-7].into_iter().cycle();
    values.zip(fractions).map(move |(x, fraction)| x + float.ulp(x) * fraction)
}

/// Whether a device with these `CL_FP_…` bits must produce `exact`'s rounding faithfully.
fn representable(float: Float, config: u64, exact: f64) -> bool {
    (config & CL_FP_DENORM != 0 || !float.is_subnormal(exact))
        && (config & CL_FP_INF_NAN != 0 || exact.abs() <= float.max())
}

fn narrowing(
    t: &Bench,
    from: Float,
    to: Float,
    config: u64,
    statement: impl Fn(&str) -> String,
) -> Result<Vec<Row>> {
    let operands = operands(t, from, around(t, to))?;
    let row = |mode: Rounding| {
        Row { statement: statement(mode.suffix()), ..Row::new(from, to, "", operands.clone()) }
            .expecting(|[x, ..]| {
                let x = from.decode(x);
                representable(to, config, x).then(|| to.encode(to.round(x, mode)))
            })
    };
    Ok(Rounding::ALL.map(row).into())
}

fn convert(t: &Bench, from: Float, to: Float) -> Result {
    let statement = |mode: &str| format!("*to = convert_{}{mode}(x)", to.name());
    compare(t, &narrowing(t, from, to, to.config(t)?, statement)?, identity)
}

/// Half as a storage format needs no extension, and in the full profile loses nothing.
fn storage_config(t: &Bench) -> u64 {
    if t.is_embedded() { 0 } else { CL_FP_DENORM | CL_FP_INF_NAN }
}

fn store_half(t: &Bench, from: Float) -> Result {
    let statement = |mode: &str| format!("vstore_half{mode}(x, 0, (global half *)to)");
    let mut rows = narrowing(t, from, Half, storage_config(t), statement)?;
    for row in &mut rows {
        row.output = USHORT.into();
        row.expected
            .iter_mut()
            .for_each(|bits| *bits = bits.filter(|&bits| !Half.decode(bits).is_nan()));
    }
    compare(t, &rows, identity)
}

fn load_half(t: &Bench) -> Result {
    let every = (0..1 << 16)
        .step_by(8)
        .map(|bits| [bits + bits / 1024 % 8; 3])
        .chain([[0x7c00; 3], [0xfc00; 3]]);
    let row = Row::new(USHORT, Single, "vload_half(0, (global const half *)from)", every.collect());
    let row = row.expecting(|[x, ..]| {
        let x = Half.decode(x);
        representable(Half, storage_config(t), x).then(|| Single.encode(x))
    });
    compare(t, &[row], identity)
}
