//! The built-in suite and the device probe: the only code that loads OpenCL.
