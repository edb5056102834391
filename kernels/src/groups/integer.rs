//! Integer operators and built-in functions, on every integer type.

use super::prelude::*;
use crate::numeric::{Integer, Row, compare};
use std::convert::identity;

/// The exact result, before it is wrapped to the type; `None` where it is undefined.
type Reference = fn(Integer, [i128; 3]) -> Option<i128>;

/// A test's name, and its expressions.
#[rustfmt::skip]
const TABLE: &[(&str, &[(&str, Reference)])] = &[
    ("abs", &[
        ("abs(x)", |k, [x, ..]| defined(k, x.abs())),
        ("abs_diff(x, y)", |k, [x, y, _]| defined(k, (x - y).abs())),
    ]),
    ("saturating", &[
        ("add_sat(x, y)", |k, [x, y, _]| Some(k.saturate(x + y))),
        ("sub_sat(x, y)", |k, [x, y, _]| Some(k.saturate(x - y))),
    ]),
    ("mad_sat", &[("mad_sat(x, y, z)", |k, [x, y, z]| Some(k.saturate(x.saturating_mul(y).saturating_add(z))))]),
    ("halving_add", &[
        ("hadd(x, y)", |_, [x, y, _]| Some((x + y) >> 1)),
        ("rhadd(x, y)", |_, [x, y, _]| Some((x + y + 1) >> 1)),
    ]),
    ("min_max_clamp", &[
        ("min(x, y)", |_, [x, y, _]| Some(x.min(y))),
        ("max(x, y)", |_, [x, y, _]| Some(x.max(y))),
        ("clamp(x, min(y, z), max(y, z))", |_, [x, y, z]| Some(x.clamp(y.min(z), y.max(z)))),
    ]),
    ("bit_counts", &[
        ("clz(x)", |k, [x, ..]| Some((k.unsigned().wrap(x).leading_zeros() + k.bits - 128).into())),
        ("popcount(x)", |k, [x, ..]| Some(k.unsigned().wrap(x).count_ones().into())),
    ]),
    ("high_product", &[
        ("mul_hi(x, y)", |k, [x, y, _]| Some(x.wrapping_mul(y) >> k.bits)),
        ("mad_hi(x, y, z)", |k, [x, y, z]| defined(k, k.wrap(x.wrapping_mul(y) >> k.bits) + z)),
    ]),
    ("rotate", &[("rotate(x, y)", |k, [x, y, _]| {
        let (x, by) = (k.unsigned().wrap(x), y.rem_euclid(k.bits.into()) as u32);
        Some(x << by | x >> (k.bits - by))
    })]),
    // A scalar narrower than int is promoted, and the count is taken modulo the promoted width.
    ("shift_count_wraps", &[
        ("x >> y", |k, [x, y, _]| Some(x >> y.rem_euclid(k.bits.max(32).into()))),
        ("x << y", |k, [x, y, _]| Some(x << y.rem_euclid(k.bits.max(32).into()))),
    ]),
    ("division", &[
        ("x / (y > 0 ? y : 3)", |_, [x, y, _]| Some(x / if y > 0 { y } else { 3 })),
        ("x % (y > 0 ? y : 3)", |_, [x, y, _]| Some(x % if y > 0 { y } else { 3 })),
        ("x / 7", |_, [x, ..]| Some(x / 7)),
    ]),
    ("selection", &[
        ("bitselect(x, y, z)", |_, [x, y, z]| Some(x & !z | y & z)),
        ("select(x, y, z)", |_, [x, y, z]| Some(if z != 0 { y } else { x })),
    ]),
];

/// Signed overflow has no specified result.
fn defined(kind: Integer, value: i128) -> Option<i128> {
    (!kind.signed || kind.saturate(value) == value).then_some(value)
}

pub fn tests() -> Vec<Test> {
    let tabled = TABLE.iter().map(|&(name, expressions)| {
        Test::new(name, move |t| compare(t, &rows(t, &Integer::all(t), expressions), identity))
    });
    let others = tests![
        trailing_zeros.since(2, 0),
        upsample,
        multiply_24,
        long_arithmetic.claims(&["__opencl_c_int64", "cles_khr_int64"]),
        bit_fields.claims(&["cl_khr_extended_bit_ops"]),
        dot_product.claims(&[
            "cl_khr_integer_dot_product",
            "__opencl_c_integer_dot_product_input_4x8bit_packed"
        ]),
    ];
    tabled.chain(others).collect()
}

fn rows(t: &Bench, kinds: &[Integer], expressions: &[(&str, Reference)]) -> Vec<Row> {
    let row = |kind: Integer, &(expression, reference): &(&str, Reference)| {
        Row::new(kind, kind, expression, kind.samples(t))
            .expecting(|operands| reference(kind, operands).map(|value| kind.wrap(value)))
    };
    kinds.iter().flat_map(|&kind| expressions.iter().map(move |entry| row(kind, entry))).collect()
}

fn trailing_zeros(t: &Bench) -> Result {
    let reference: Reference = |k, [x, ..]| Some(x.trailing_zeros().min(k.bits).into());
    compare(t, &rows(t, &Integer::all(t), &[("ctz(x)", reference)]), Source::modern)
}

fn upsample(t: &Bench) -> Result {
    let row = |wide: Integer| {
        let narrow = Integer { bits: wide.bits / 2, ..wide };
        Row::new(
            narrow,
            wide,
            &format!("upsample(x, ({})y)", narrow.unsigned().name()),
            narrow.samples(t),
        )
        .expecting(|[x, y, _]| Some(x << narrow.bits | narrow.unsigned().wrap(y)))
    };
    compare(
        t,
        &Integer::all(t).into_iter().filter(|wide| wide.bits > 8).map(row).collect::<Vec<_>>(),
        identity,
    )
}

fn multiply_24(t: &Bench) -> Result {
    let expressions: [(&str, Reference); 2] = [
        ("mul24(x >> 8, y >> 8)", |k, [x, y, _]| defined(k, (x >> 8) * (y >> 8))),
        ("mad24(x >> 8, y >> 8, z)", |k, [x, y, z]| {
            defined(k, defined(k, (x >> 8) * (y >> 8))? + z)
        }),
    ];
    compare(t, &rows(t, &[Integer::INT, Integer::UINT], &expressions), identity)
}

fn long_arithmetic(t: &Bench) -> Result {
    let expressions: [(&str, Reference); 2] = [
        ("x * y + z", |_, [x, y, z]| Some(x.wrapping_mul(y).wrapping_add(z))),
        ("x < y ? x - z : x ^ z", |_, [x, y, z]| Some(if x < y { x - z } else { x ^ z })),
    ];
    compare(t, &rows(t, &[Integer { bits: 64, signed: false }], &expressions), identity)
}

fn bit_fields(t: &Bench) -> Result {
    let expressions: [(&str, Reference); 4] = [
        ("bit_reverse(x)", |k, [x, ..]| Some(x.reverse_bits() >> (128 - k.bits))),
        ("bitfield_extract_unsigned(x, 2u, 5u)", |_, [x, ..]| Some(x >> 2 & 31)),
        ("bitfield_extract_signed(x, 2u, 5u)", |_, [x, ..]| Some(x << 121 >> 123)),
        ("bitfield_insert(x, y, 2u, 5u)", |_, [x, y, _]| Some(x & !(31 << 2) | (y & 31) << 2)),
    ];
    compare(t, &rows(t, &Integer::all(t), &expressions), identity)
}

fn dot_product(t: &Bench) -> Result {
    fn bytes(x: i128, y: i128, signed: bool) -> Option<i128> {
        let byte = Integer { bits: 8, signed };
        Some((0..4).map(|n| byte.wrap(x >> (8 * n)) * byte.wrap(y >> (8 * n))).sum())
    }
    let expressions: [(&str, Reference); 2] = [
        ("dot_4x8packed_uu_uint(x, y)", |_, [x, y, _]| bytes(x, y, false)),
        ("dot_4x8packed_ss_int(x, y)", |_, [x, y, _]| bytes(x, y, true)),
    ];
    compare(t, &rows(t, &[Integer::UINT], &expressions), Source::modern)
}
