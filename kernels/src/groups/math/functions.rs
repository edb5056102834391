//! The math functions: their expressions, their references, and the error that each may have.

use crate::numeric::{Float, Rounding};

/// The operands of one evaluation, and their type.
#[derive(Debug, Clone, Copy)]
pub struct At {
    pub x: f64,
    pub y: f64,
    pub z: f64,
    pub float: Float,
}

impl At {
    /// The integer operand, `N` in an expression: `y`, truncated and kept within ±300.
    pub fn n(self) -> i32 {
        (self.y as i32).clamp(-300, 300)
    }
}

/// `N` in OpenCL C. The comparisons keep a NaN from being converted.
pub const N: &str = "(y >= 300 ? 300 : y <= -300 ? -300 : y == y ? (int)y : 0)";

/// Allowed errors in ULP: full profile float, embedded float, double, full profile half, embedded
/// half. 0 stands for an exact or correctly rounded result.
pub type Limits = [f64; 5];

const EXACT: Limits = [0.0; 5];

#[derive(Clone, Copy)]
pub struct Function {
    pub name: &'static str,
    pub expression: &'static str,
    pub limits: Limits,
    /// The true result rounded to double; `None` where the specification leaves it open.
    pub reference: fn(At) -> Option<f64>,
    /// The specification prescribes no results at zeros and infinities, nor the sign of a zero.
    pub lax_edges: bool,
    /// Where a result of 0 or 1 at an edge is not prescribed, and has the usual allowance.
    pub unprescribed: fn(At) -> bool,
    /// The reference may be off by one more ULP of double than rounding explains.
    pub approximate: bool,
    /// In the embedded profile, a float result of zero may always be positive.
    pub basic_operation: bool,
}

macro_rules! function {
    ($name:ident(x), $limits:expr, $reference:path) => {
        function!($name, concat!(stringify!($name), "(x)"), $limits, |a| $reference(a.x))
    };
    ($name:ident(x, y), $limits:expr, $reference:path) => {
        function!($name, concat!(stringify!($name), "(x, y)"), $limits, |a| $reference(a.x, a.y))
    };
    ($name:ident, $expression:expr, $limits:expr, |$at:ident| $reference:expr) => {
        Function {
            name: stringify!($name),
            expression: $expression,
            limits: $limits,
            reference: |$at: At| Option::from($reference),
            lax_edges: false,
            unprescribed: |_| false,
            approximate: false,
            basic_operation: false,
        }
    };
}

impl Function {
    const fn lax(self) -> Self {
        Self { lax_edges: true, ..self }
    }

    const fn unprescribed(self, unprescribed: fn(At) -> bool) -> Self {
        Self { unprescribed, ..self }
    }

    const fn approximate(self) -> Self {
        Self { approximate: true, ..self }
    }

    const fn basic_operation(self) -> Self {
        Self { basic_operation: true, ..self }
    }
}

/// The same limit for float in both profiles and for double.
const fn ulp(limit: f64, half: f64, embedded_half: f64) -> Limits {
    [limit, limit, limit, half, embedded_half]
}

const EXP_LOG: Limits = [3.0, 4.0, 3.0, 2.0, 3.0];

#[rustfmt::skip]
pub const FAMILIES: &[(&str, &[Function])] = &[
    ("arithmetic", &[
        function!(add, "x + y", EXACT, |a| a.x + a.y).basic_operation(),
        function!(subtract, "x - y", EXACT, |a| a.x - a.y).basic_operation(),
        function!(multiply, "x * y", EXACT, |a| a.x * a.y).basic_operation(),
        function!(divide, "x / y", [2.5, 3.0, 0.0, 1.0, 1.0], |a| a.x / a.y),
        function!(reciprocal, "(T)1 / x", [2.5, 3.0, 0.0, 1.0, 1.0], |a| 1.0 / a.x),
        function!(fma, "fma(x, y, z)", EXACT, |a| fused(a)),
    ]),
    ("roots", &[
        function!(sqrt(x), [3.0, 4.0, 0.0, 1.5, 1.5], f64::sqrt),
        function!(rsqrt(x), [2.0, 4.0, 2.0, 1.0, 1.0], pxfm::f_rsqrt).lax(),
        function!(cbrt(x), [2.0, 4.0, 2.0, 2.0, 2.0], pxfm::f_cbrt),
        function!(hypot(x, y), ulp(4.0, 2.0, 3.0), pxfm::f_hypot),
    ]),
    ("trigonometric", &[
        function!(sin(x), ulp(4.0, 2.0, 2.0), pxfm::f_sin),
        function!(cos(x), ulp(4.0, 2.0, 2.0), pxfm::f_cos),
        function!(tan(x), ulp(5.0, 2.5, 3.0), pxfm::f_tan),
        function!(sincos_sine, "sincos(x, &whole)", ulp(4.0, 2.0, 2.0), |a| pxfm::f_sin(a.x)),
        function!(sincos_cosine, "sincos(x, &whole), whole", ulp(4.0, 2.0, 2.0), |a| pxfm::f_cos(a.x)),
    ]),
    ("inverse_trigonometric", &[
        function!(asin(x), ulp(4.0, 2.0, 3.0), pxfm::f_asin),
        function!(acos(x), ulp(4.0, 2.0, 3.0), pxfm::f_acos),
        function!(atan(x), ulp(5.0, 2.0, 3.0), pxfm::f_atan),
        function!(atan2(x, y), ulp(6.0, 2.0, 3.0), pxfm::f_atan2),
    ]),
    ("multiples_of_pi", &[
        function!(sinpi(x), ulp(4.0, 2.0, 2.0), pxfm::f_sinpi),
        function!(cospi(x), ulp(4.0, 2.0, 2.0), pxfm::f_cospi),
        function!(tanpi(x), ulp(6.0, 2.0, 3.0), pxfm::f_tanpi),
        function!(asinpi(x), ulp(5.0, 2.0, 3.0), pxfm::f_asinpi),
        function!(acospi(x), ulp(5.0, 2.0, 3.0), pxfm::f_acospi),
        function!(atanpi(x), ulp(5.0, 2.0, 3.0), pxfm::f_atanpi),
        function!(atan2pi(x, y), ulp(6.0, 2.0, 3.0), pxfm::f_atan2pi),
    ]),
    ("hyperbolic", &[
        function!(sinh(x), ulp(4.0, 2.0, 3.0), pxfm::f_sinh),
        function!(cosh(x), ulp(4.0, 2.0, 3.0), pxfm::f_cosh),
        function!(tanh(x), ulp(5.0, 2.0, 3.0), pxfm::f_tanh),
        function!(asinh(x), ulp(4.0, 2.0, 3.0), pxfm::f_asinh),
        function!(acosh(x), ulp(4.0, 2.0, 3.0), pxfm::f_acosh),
        function!(atanh(x), ulp(5.0, 2.0, 3.0), pxfm::f_atanh),
    ]),
    ("exponential", &[
        function!(exp(x), EXP_LOG, pxfm::f_exp),
        function!(exp2(x), EXP_LOG, pxfm::f_exp2),
        function!(exp10(x), EXP_LOG, pxfm::f_exp10).unprescribed(|a| a.x == 0.0),
        function!(expm1(x), EXP_LOG, pxfm::f_expm1),
        function!(log(x), EXP_LOG, pxfm::f_log),
        function!(log2(x), EXP_LOG, pxfm::f_log2),
        function!(log10(x), EXP_LOG, pxfm::f_log10),
        function!(log1p(x), [2.0, 4.0, 2.0, 2.0, 3.0], pxfm::f_log1p),
    ]),
    ("power", &[
        function!(pow(x, y), ulp(16.0, 4.0, 5.0), pxfm::f_pow),
        function!(powr(x, y), ulp(16.0, 4.0, 5.0), powr).unprescribed(|a| a.x.is_infinite()),
        function!(pown, "pown(x, N)", ulp(16.0, 4.0, 5.0), |a| pxfm::f_pow(a.x, a.n().into())).unprescribed(|a| a.x.is_infinite() && a.n() != 0),
        function!(rootn, "rootn(x, N)", ulp(16.0, 4.0, 5.0), |a| rootn(a.x, a.n())).approximate().unprescribed(|a| a.x.is_infinite()),
    ]),
    ("special", &[
        function!(erf(x), ulp(16.0, 4.0, 4.0), pxfm::f_erf),
        function!(erfc(x), ulp(16.0, 4.0, 4.0), pxfm::f_erfc).unprescribed(|a| a.x == 0.0),
        function!(tgamma(x), ulp(16.0, 4.0, 4.0), pxfm::f_tgamma),
    ]),
    ("rounding", &[
        function!(ceil(x), EXACT, f64::ceil),
        function!(floor(x), EXACT, f64::floor),
        function!(trunc(x), EXACT, f64::trunc),
        function!(round(x), EXACT, f64::round),
        function!(rint(x), EXACT, f64::round_ties_even),
        function!(fract, "fract(x, &whole)", EXACT, |a| fract(a)).lax(),
        function!(modf_fraction, "modf(x, &whole)", EXACT, |a| libm::modf(a.x).0),
        function!(modf_whole, "modf(x, &whole), whole", EXACT, |a| a.x.trunc()),
    ]),
    ("remainder", &[
        function!(fmod(x, y), EXACT, libm::fmod),
        function!(remainder(x, y), EXACT, libm::remainder),
        function!(remquo, "remquo(x, y, &part)", EXACT, |a| libm::remainder(a.x, a.y)),
    ]),
    ("representation", &[
        function!(fabs(x), EXACT, f64::abs),
        function!(copysign, "copysign(x, y)", EXACT, |a| (!a.y.is_nan()).then(|| a.x.copysign(a.y))),
        function!(ldexp, "ldexp(x, N)", EXACT, |a| libm::scalbn(a.x, a.n())),
        function!(frexp_fraction, "frexp(x, &part)", EXACT, |a| libm::frexp(a.x).0),
        function!(frexp_exponent, "frexp(x, &part), part", EXACT, |a| f64::from(libm::frexp(a.x).1)),
        function!(ilogb, "ilogb(x)", EXACT, |a| Some(logb(a.x)).filter(|e| e.is_finite() && !a.float.is_subnormal(a.x))),
        function!(logb(x), EXACT, logb),
        function!(nextafter, "nextafter(x, y)", EXACT, |a| next_after(a)).lax(),
    ]),
    ("comparison", &[
        function!(fmin(x, y), EXACT, f64::min).lax(),
        function!(fmax(x, y), EXACT, f64::max).lax(),
        function!(fdim(x, y), EXACT, libm::fdim),
        function!(maxmag, "maxmag(x, y)", EXACT, |a| by_magnitude(a, a.x, a.y, a.x.max(a.y))).lax(),
        function!(minmag, "minmag(x, y)", EXACT, |a| by_magnitude(a, a.y, a.x, a.x.min(a.y))).lax(),
        function!(isless, "isless(x, y)", EXACT, |a| truth(a.x < a.y)),
        function!(isnotequal, "isnotequal(x, y)", EXACT, |a| truth(a.x != a.y)),
        function!(isunordered, "isunordered(x, y)", EXACT, |a| truth(a.x.is_nan() || a.y.is_nan())),
        function!(isfinite, "isfinite(x)", EXACT, |a| truth(a.x.is_finite())),
        function!(isnormal, "isnormal(x)", EXACT, |a| truth(a.x.is_normal() && !a.float.is_subnormal(a.x))),
        function!(signbit, "signbit(x)", EXACT, |a| (!a.x.is_nan()).then(|| truth(a.x.is_sign_negative()))),
    ]),
    ("common", &[
        function!(degrees, "degrees(x)", ulp(2.0, 2.0, 2.0), |a| times(a.x, 57.29577951308232, -1.9878495670576283e-15)).lax().approximate(),
        function!(radians, "radians(x)", ulp(2.0, 2.0, 2.0), |a| times(a.x, 0.017453292519943295, 2.9486522708701687e-19)).lax().approximate(),
        function!(sign, "sign(x)", EXACT, |a| if a.x.is_nan() { 0.0 } else if a.x == 0.0 { a.x } else { a.x.signum() }).lax(),
        function!(step, "step(x, y)", EXACT, |a| (a.x + a.y).is_finite().then(|| truth(a.y >= a.x))),
        function!(clamp, "clamp(x, y, z)", EXACT, |a| (a.y <= a.z && (a.x + a.y + a.z).is_finite()).then(|| a.x.clamp(a.y, a.z))).lax(),
    ]),
];

/// Vector forms, each read at a lane that a scalar fallback would get wrong.
#[rustfmt::skip]
pub const VECTORS: &[Function] = &[
    function!(sin2, "sin((float2)(y, x)).y", ulp(4.0, 0.0, 0.0), |a| pxfm::f_sin(a.x)),
    function!(exp3, "exp((float3)(y, z, x)).z", EXP_LOG, |a| pxfm::f_exp(a.x)),
    function!(fmax4, "fmax((float4)(z, z, z, x), y).w", EXACT, |a| a.x.max(a.y)).lax(),
    function!(log8, "log((float8)((float4)y, z, z, x, y)).s6", EXP_LOG, |a| pxfm::f_log(a.x)),
    function!(floor16, "floor((float16)((float8)y, (float4)z, y, x, y, z)).sd", EXACT, |a| a.x.floor()),
];

/// The `half_` functions, within the domains that they have.
#[rustfmt::skip]
pub const REDUCED: &[Function] = &[
    function!(half_sin, "half_sin(x)", [8192.0; 5], |a| (a.x.abs() <= 65536.0).then(|| pxfm::f_sin(a.x))),
    function!(half_exp(x), [8192.0; 5], pxfm::f_exp),
    function!(half_log(x), [8192.0; 5], pxfm::f_log),
    function!(half_sqrt(x), [8192.0; 5], f64::sqrt),
];

/// Under `-cl-fp32-correctly-rounded-divide-sqrt`.
pub const EXACT_DIVIDE_SQRT: &[Function] =
    &[function!(divide, "x / y", EXACT, |a| a.x / a.y), function!(sqrt(x), EXACT, f64::sqrt)];

fn truth(holds: bool) -> f64 {
    f64::from(u8::from(holds))
}

/// Through double, a float's result would be rounded twice.
fn fused(At { x, y, z, float }: At) -> f64 {
    let wide = libm::fma(x, y, z);
    let in_range = float == Float::Single && !float.is_subnormal(wide);
    if in_range { libm::fmaf(x as f32, y as f32, z as f32).into() } else { wide }
}

fn powr(x: f64, y: f64) -> f64 {
    let indeterminate = y == 0.0 && (x == 0.0 || x.is_infinite()) || x == 1.0 && y.is_infinite();
    if x < 0.0 || x.is_nan() || y.is_nan() || indeterminate {
        f64::NAN
    } else {
        pxfm::f_pow(x.abs(), y)
    }
}

fn rootn(x: f64, n: i32) -> f64 {
    if n == 0 || x < 0.0 && n % 2 == 0 {
        return f64::NAN;
    }
    let exponent = 1.0 / f64::from(n);
    let mut root = pxfm::f_pow(x.abs(), exponent);
    if root.is_finite() && root != 0.0 {
        // Makes up for the rounding of 1/n, which the logarithm magnifies.
        let lost = libm::fma(-exponent, n.into(), 1.0) / f64::from(n);
        root = libm::fma(root, lost * pxfm::f_log(x.abs()), root);
    }
    if n % 2 == 0 { root } else { root.copysign(x) }
}

fn fract(At { x, float, .. }: At) -> f64 {
    match x {
        _ if x.is_nan() => x,
        _ if x.is_infinite() => 0.0,
        _ => float.round(x - x.floor(), Rounding::Even).min(1.0 - float.ulp(0.5)),
    }
}

fn logb(x: f64) -> f64 {
    match x {
        0.0 => f64::NEG_INFINITY,
        _ if !x.is_finite() => x.abs(),
        _ => libm::ilogb(x).into(),
    }
}

/// Open around zero, where a device that flushes has rules of its own.
fn next_after(At { x, y, float, .. }: At) -> Option<f64> {
    let mode = if y > x { Rounding::Up } else { Rounding::Down };
    let next = libm::nextafter(x, y);
    (x.abs() > float.min_normal() || x.is_nan()).then(|| float.round(next, mode))
}

fn by_magnitude(at: At, x_larger: f64, y_larger: f64, neither: f64) -> f64 {
    match at.x.abs().partial_cmp(&at.y.abs()) {
        Some(std::cmp::Ordering::Greater) => x_larger,
        Some(std::cmp::Ordering::Less) => y_larger,
        _ => neither,
    }
}

/// Multiplies by a constant that is given in two parts.
fn times(x: f64, high: f64, low: f64) -> f64 {
    if x.is_finite() { libm::fma(x, high, x * low) } else { x }
}
