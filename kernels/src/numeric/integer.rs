//! The integer types. Their values are held as `i128`, which has room for all of them.

use super::{SAMPLES, Scalar};
use crate::bench::Bench;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Integer {
    pub bits: u32,
    pub signed: bool,
}

impl Integer {
    pub const INT: Self = Self { bits: 32, signed: true };
    pub const UINT: Self = Self::INT.unsigned();

    /// Those that the device has.
    pub fn all(t: &Bench) -> Vec<Self> {
        let widths = [8, 16, 32, 64].into_iter().filter(|&bits| bits < 64 || t.has_long());
        widths.flat_map(|bits| [true, false].map(|signed| Self { bits, signed })).collect()
    }

    pub const fn unsigned(self) -> Self {
        Self { signed: false, ..self }
    }

    pub fn name(self) -> &'static str {
        let names = [["uchar", "char"], ["ushort", "short"], ["uint", "int"], ["ulong", "long"]];
        names[self.bits.ilog2() as usize - 3][usize::from(self.signed)]
    }

    pub fn min(self) -> i128 {
        if self.signed { -(1 << (self.bits - 1)) } else { 0 }
    }

    pub fn max(self) -> i128 {
        self.min() + (1 << self.bits) - 1
    }

    pub fn wrap(self, value: i128) -> i128 {
        (value.wrapping_sub(self.min()) & ((1 << self.bits) - 1)) + self.min()
    }

    pub fn saturate(self, value: i128) -> i128 {
        value.clamp(self.min(), self.max())
    }

    /// Every triple of the type's edges, then seeded values of every magnitude.
    pub fn samples(self, t: &Bench) -> Vec<[i128; 3]> {
        let edges = [0, 1, -1, self.min(), self.max(), self.max() / 2 + 1, self.bits.into()];
        let triples =
            edges.iter().flat_map(|&x| edges.iter().flat_map(move |&y| edges.map(|z| [x, y, z])));
        let scaled = |[bits, shift]: [i64; 2]| {
            self.wrap(bits.into()) >> (shift as u32 % (2 * self.bits)).saturating_sub(self.bits)
        };
        let seeded =
            t.random::<[[i64; 2]; 3]>(SAMPLES).into_iter().map(|triple| triple.map(scaled));
        triples
            .map(|triple| triple.map(|value| self.wrap(value)))
            .chain(seeded)
            .take(SAMPLES)
            .collect()
    }
}

impl From<Integer> for Scalar {
    fn from(integer: Integer) -> Self {
        Self::Integer(integer)
    }
}
