//! OpenCL C's scalar types on the host, and a way to evaluate expressions of them on the device.

mod float;
mod integer;
mod table;

pub use float::{Float, Rounding};
pub use integer::Integer;
pub use table::{Row, SAMPLES, Scalar, compare, evaluate};
