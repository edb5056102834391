//! Decides whether a result is one that the specification allows, and how far off it is.

use super::functions::{At, Function};
use crate::numeric::{Float, Rounding};
use opencl_sys::{CL_FP_DENORM, CL_FP_INF_NAN, CL_FP_ROUND_TO_NEAREST};

/// What a device promises of one floating-point type.
#[derive(Debug, Clone, Copy)]
pub struct Judge {
    pub float: Float,
    /// `CL_FP_…` bits.
    pub config: u64,
    pub embedded: bool,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Judgement {
    pub allowed: bool,
    /// Infinite where the result is not even the right kind of value.
    pub error: f64,
    pub expected: f64,
}

impl Judge {
    /// The specification's limit in ULP; 0 for a correctly rounded result.
    pub fn limit(&self, function: &Function) -> f64 {
        let limit = function.limits[match self.float {
            Float::Single => usize::from(self.embedded),
            Float::Double => 2,
            Float::Half => 3 + usize::from(self.embedded),
        }];
        // A device that rounds toward zero is correct within a whole ULP.
        if self.config & CL_FP_ROUND_TO_NEAREST == 0 { limit.max(1.0) } else { limit }
    }

    /// `None` where any result is allowed.
    pub fn judge(&self, function: &Function, at: At, actual: f64) -> Option<Judgement> {
        let strict = self.against(function, at, actual, false)?;
        if strict.allowed || self.config & CL_FP_DENORM != 0 {
            return Some(strict);
        }
        // Each subnormal operand may be kept, or flushed to a zero of either sign.
        let choices =
            |v: f64| if self.float.is_subnormal(v) { vec![v, 0.0, -0.0] } else { vec![v] };
        for x in choices(at.x) {
            for y in choices(at.y) {
                for z in choices(at.z) {
                    let flushed =
                        [x, y, z].map(f64::to_bits) != [at.x, at.y, at.z].map(f64::to_bits);
                    let other = self.against(function, At { x, y, z, ..at }, actual, flushed)?;
                    // So may a result, if any that is close enough is subnormal.
                    let margin = self.limit(function) * self.float.ulp(0.0);
                    let tiny = other.expected != 0.0
                        && other.expected.abs() < self.float.min_normal() + margin;
                    if other.allowed {
                        return Some(other);
                    } else if tiny && actual == 0.0 {
                        return Some(Judgement { allowed: true, error: 0.0, ..other });
                    }
                }
            }
        }
        Some(strict)
    }

    fn against(
        &self,
        function: &Function,
        at: At,
        actual: f64,
        flushed: bool,
    ) -> Option<Judgement> {
        let expected = (function.reference)(at)?;
        let nearest = self.float.round(expected, Rounding::Even);
        let finite = [at.x, at.y, at.z, nearest].iter().all(|value| value.is_finite());
        let overflows = expected.is_finite() && nearest.is_infinite();
        if !finite && self.config & CL_FP_INF_NAN == 0
            || overflows && self.config & CL_FP_ROUND_TO_NEAREST == 0
        {
            return None;
        }
        let error = self.error(expected, actual);
        let limit = self.limit(function);
        let edge = at.x == 0.0 || at.x.is_infinite();
        let prescribed = edge && expected.abs() == 1.0 || (edge || at.x == 1.0) && expected == 0.0;
        let lax = function.lax_edges || flushed || (function.unprescribed)(at);
        let allowed = if limit == 0.0 || prescribed && !lax {
            let may_be_positive =
                function.basic_operation && self.embedded && self.float == Float::Single;
            let same_sign = lax
                || actual.is_sign_negative() == nearest.is_sign_negative()
                || may_be_positive && actual.is_sign_positive();
            actual == nearest && same_sign || actual.is_nan() && nearest.is_nan()
        } else if self.float == Float::Double {
            // The reference is itself a double, and its error must not be held against the device.
            error <= limit + if function.approximate { 1.5 } else { 0.5 }
        } else {
            error <= limit + 1e-6
        };
        Some(Judgement { allowed, error, expected })
    }

    fn error(&self, expected: f64, actual: f64) -> f64 {
        let ulp = || self.float.ulp(expected);
        if expected.is_nan() && actual.is_nan() || expected == actual {
            0.0
        } else if !expected.is_finite() || actual.is_nan() {
            f64::INFINITY
        } else if actual.is_infinite() {
            // An infinity counts as the value after the largest.
            ((self.float.max() - expected * actual.signum()) / ulp() + 1.0).max(0.0)
        } else {
            (actual - expected).abs() / ulp()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::functions::FAMILIES;
    use super::*;

    const FULL: u64 = CL_FP_DENORM | CL_FP_INF_NAN | CL_FP_ROUND_TO_NEAREST;

    fn allowed(name: &str, config: u64, operands: [f32; 2], actual: f32) -> bool {
        allowed_by(Judge { float: Float::Single, config, embedded: false }, name, operands, actual)
    }

    fn allowed_by(judge: Judge, name: &str, [x, y]: [f32; 2], actual: f32) -> bool {
        let mut functions = FAMILIES.iter().flat_map(|(_, functions)| *functions);
        let function = functions.find(|function| function.name == name).unwrap();
        let at = At { x: x.into(), y: y.into(), z: 0.0, float: Float::Single };
        judge.judge(function, at, actual.into()).unwrap().allowed
    }

    #[test]
    fn the_limit_is_the_specifications() {
        let off = |steps| f32::from_bits(3f32.to_bits() + steps);
        assert!(allowed("sqrt", FULL, [9.0, 0.0], off(3)));
        assert!(!allowed("sqrt", FULL, [9.0, 0.0], off(4)));
        assert!(!allowed("add", FULL, [1.0, 2.0], off(1)));
        assert!(!allowed("sqrt", FULL, [9.0, 0.0], f32::NAN));
        assert!(!allowed("sqrt", FULL, [9.0, 0.0], f32::INFINITY));
        assert!(allowed("exp", FULL, [100.0, 0.0], f32::INFINITY));
        assert!(!allowed("exp", FULL, [100.0, 0.0], f32::MAX));
        assert!(!allowed("exp", FULL, [100.0, 0.0], f32::NEG_INFINITY));
    }

    #[test]
    fn edge_cases_are_exact() {
        assert!(allowed("sin", FULL, [-0.0, 0.0], -0.0));
        assert!(!allowed("sin", FULL, [-0.0, 0.0], 0.0));
        assert!(!allowed("cos", FULL, [0.0, 0.0], 1f32.next_down()));
        assert!(allowed("erfc", FULL, [0.0, 0.0], 1f32.next_down()));
        assert!(!allowed("erfc", FULL, [f32::INFINITY, 0.0], -0.0));
        assert!(allowed("fmax", FULL, [0.0, -0.0], -0.0));
    }

    #[test]
    fn an_embedded_devices_basic_operations_may_give_a_positive_zero() {
        assert!(!allowed("multiply", FULL, [-0.0, 2.0], 0.0));
        for config in [FULL, CL_FP_INF_NAN] {
            let embedded = Judge { float: Float::Single, config, embedded: true };
            assert!(allowed_by(embedded, "multiply", [-0.0, 2.0], 0.0));
            assert!(allowed_by(embedded, "add", [-0.0, -0.0], 0.0));
            assert!(!allowed_by(embedded, "multiply", [0.0, 2.0], -0.0));
            assert!(!allowed_by(embedded, "sin", [-0.0, 0.0], 0.0));
        }
    }

    #[test]
    fn a_nan_is_no_flushed_operand() {
        assert!(!allowed("sin", FULL & !CL_FP_DENORM, [-0.0, f32::NAN], 0.0));
    }

    #[test]
    fn only_a_device_without_denormals_may_flush() {
        for (name, operands, flushed) in
            [("multiply", [1e-20, 1e-20], 0.0), ("log", [1e-40, 0.0], f32::NEG_INFINITY)]
        {
            assert!(allowed(name, FULL & !CL_FP_DENORM, operands, flushed));
            assert!(!allowed(name, FULL, operands, flushed));
        }
        assert!(!allowed("multiply", FULL & !CL_FP_DENORM, [1e-10, 1e-10], 0.0));
    }
}
