//! The tests, one module for each group, with its kernels in a `.cl` file beside it.

mod counter;
mod flush;
mod profiling;
mod svm;

pub use counter::canary;

use crate::catalogue::Test;

/// What every group uses.
mod prelude {
    pub use crate::bench::{Bench, SENTINEL};
    pub(crate) use crate::catalogue::Test;
    pub use crate::check::*;
    pub use crate::cl::*;
    pub(crate) use crate::feature;
    pub use crate::source::Source;
    pub use std::time::Duration;
}

pub fn all() -> Vec<(&'static str, Vec<Test>)> {
    vec![("flush", flush::tests()), ("svm", svm::tests()), ("profiling", profiling::tests())]
}
