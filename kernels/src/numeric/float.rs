//! The floating-point types. Their values are held as `f64`, which represents all of them exactly.

use super::Scalar;
use crate::bench::Bench;
use crate::check::Result;
use half::f16;
use opencl_sys::{
    CL_DEVICE_DOUBLE_FP_CONFIG, CL_DEVICE_HALF_FP_CONFIG, CL_DEVICE_SINGLE_FP_CONFIG,
};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Float {
    Half,
    Single,
    Double,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Rounding {
    Even,
    Zero,
    Up,
    Down,
}

impl Rounding {
    pub const ALL: [Self; 4] = [Self::Even, Self::Zero, Self::Up, Self::Down];

    pub fn suffix(self) -> &'static str {
        ["_rte", "_rtz", "_rtp", "_rtn"][self as usize]
    }

    pub fn to_integer(self, value: f64) -> f64 {
        [f64::round_ties_even, f64::trunc, f64::ceil, f64::floor][self as usize](value)
    }
}

impl Float {
    pub fn name(self) -> &'static str {
        ["half", "float", "double"][self as usize]
    }

    pub fn bits(self) -> u32 {
        [16, 32, 64][self as usize]
    }

    /// Bits of the significand, the implicit one included.
    pub fn precision(self) -> i32 {
        [11, 24, 53][self as usize]
    }

    pub fn max_exponent(self) -> i32 {
        [15, 127, 1023][self as usize]
    }

    pub fn max(self) -> f64 {
        [f16::MAX.to_f64(), f32::MAX.into(), f64::MAX][self as usize]
    }

    pub fn min_normal(self) -> f64 {
        libm::scalbn(1.0, 1 - self.max_exponent())
    }

    pub fn is_subnormal(self, value: f64) -> bool {
        value != 0.0 && value.abs() < self.min_normal()
    }

    /// The device's `CL_FP_…` bits for this type.
    pub fn config(self, t: &Bench) -> Result<u64> {
        let queries =
            [CL_DEVICE_HALF_FP_CONFIG, CL_DEVICE_SINGLE_FP_CONFIG, CL_DEVICE_DOUBLE_FP_CONFIG];
        t.device.info(queries[self as usize]).value()
    }

    /// The spacing of this type's values around `value`.
    pub fn ulp(self, value: f64) -> f64 {
        let exponent = libm::ilogb(value.abs().clamp(self.min_normal(), self.max()));
        libm::scalbn(1.0, exponent + 1 - self.precision())
    }

    pub fn round(self, value: f64, mode: Rounding) -> f64 {
        if !value.is_finite() || self == Self::Double {
            return value;
        }
        let ulp = self.ulp(value);
        let rounded = mode.to_integer(value / ulp) * ulp;
        if rounded.abs() <= self.max() {
            return rounded;
        }
        let outward = if value > 0.0 { Rounding::Up } else { Rounding::Down };
        let overflows = mode == Rounding::Even || mode == outward;
        if overflows { f64::INFINITY } else { self.max() }.copysign(value)
    }

    /// Rounds once, even an integer that `f64` cannot hold.
    pub fn round_integer(self, value: i128, mode: Rounding) -> f64 {
        let length = 128 - value.unsigned_abs().leading_zeros() as i32;
        let step = 1 << (length - self.precision()).max(0);
        let (below, rest) = (value.div_euclid(step), value.rem_euclid(step));
        let up = match mode {
            Rounding::Even => 2 * rest > step || 2 * rest == step && below & 1 == 1,
            Rounding::Zero => rest > 0 && value < 0,
            Rounding::Up => rest > 0,
            Rounding::Down => false,
        };
        self.round(((below + i128::from(up)) * step) as f64, mode)
    }

    /// The bits of the nearest value.
    pub fn encode(self, value: f64) -> i128 {
        match self {
            Self::Half => f16::from_f64(self.round(value, Rounding::Even)).to_bits().into(),
            Self::Single => (value as f32).to_bits().into(),
            Self::Double => value.to_bits().into(),
        }
    }

    pub fn decode(self, bits: i128) -> f64 {
        match self {
            Self::Half => f16::from_bits(bits as u16).to_f64(),
            Self::Single => f32::from_bits(bits as u32).into(),
            Self::Double => f64::from_bits(bits as u64),
        }
    }

    /// Every pair of the special values, then seeded ones: arbitrary bits, and the ranges in which
    /// the math functions neither overflow nor go flat.
    pub fn samples(self, t: &Bench, count: usize) -> Vec<[f64; 3]> {
        let (normal, tiny, epsilon) = (self.min_normal(), self.ulp(0.0), self.ulp(1.0));
        let magnitudes = [
            0.0,
            tiny,
            normal - tiny,
            normal,
            0.5,
            1.0 - epsilon / 2.0,
            1.0,
            1.0 + epsilon,
            1.5,
            2.0,
            2.5,
            3.0,
            std::f64::consts::PI,
            1.0 / epsilon,
            self.max(),
            f64::INFINITY,
        ];
        let special: Vec<f64> =
            magnitudes.iter().flat_map(|&m| [m, -m]).chain([f64::NAN]).collect();
        let n = special.len();
        let pairs =
            (0..n * n).map(|i| [special[i % n], special[i / n], special[(i + i / n * 7) % n]]);
        let draw = |[bits, kind]: [i64; 2]| {
            let unit = bits as f64 / i64::MAX as f64;
            match kind.rem_euclid(8) {
                0 | 1 => self.decode(bits.into()),
                2 => 1.0 + unit / 16.0,
                3 | 4 => unit,
                5 | 6 => unit * 10.0,
                _ => unit * f64::from(self.max_exponent()),
            }
        };
        // Signalling NaNs are outside what OpenCL promises.
        let quiet =
            |value: f64| if value.is_nan() { f64::NAN } else { self.round(value, Rounding::Even) };
        let seeded = t.random::<[[i64; 2]; 3]>(count).into_iter().map(|triple| triple.map(draw));
        pairs.chain(seeded).take(count).map(|triple| triple.map(quiet)).collect()
    }
}

impl From<Float> for Scalar {
    fn from(float: Float) -> Self {
        Self::Float(float)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounding_agrees_with_the_hosts_own() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let value = libm::scalbn(random.f64() - 0.5, random.i32(-160..140));
            let [even, zero, up, down] = Rounding::ALL.map(|mode| Float::Single.round(value, mode));
            assert_eq!(even, f64::from(value as f32));
            assert!(
                down <= value && value <= up && (down as f32).next_up() >= up as f32,
                "{value}"
            );
            assert_eq!(zero, if value < 0.0 { up } else { down });
            let integer = i128::from(random.i64(..) >> random.u32(..64));
            assert_eq!(
                Float::Single.round_integer(integer, Rounding::Even),
                f64::from(integer as f32)
            );
            assert_eq!(Float::Double.round_integer(integer, Rounding::Even), integer as f64);
        }
    }
}
