//! A faulty compiler, played by redefining built-in functions ahead of each source.

use crate::fault::{chosen, value};
use opencl_sys::cl_icd::cl_icd_dispatch;
use opencl_sys::*;
use std::ffi::{CStr, c_char, c_void};
use std::ptr::null;

pub fn install(table: &mut cl_icd_dispatch) {
    if !preamble().is_empty() {
        table.clCreateProgramWithSource = Some(create);
    }
    if chosen("drop_options") {
        table.clBuildProgram = Some(build_without_options);
    }
}

fn preamble() -> String {
    let redefine = |name: &str, body: &str| format!("#undef {name}\n#define {name}{body}\n");
    let mut text = String::new();
    if chosen("skip_barrier") {
        text += &redefine("barrier", "(fence) (void)0");
        // The suite's only inline PTX is `bar.sync`.
        text += &redefine("asm", " if (0) __asm__");
    }
    if chosen("racy_atomics") {
        // Every 64th work-item loses its update, as in a race, but on every run.
        text += &redefine("atomic_inc", "(p) atomic_add(p, get_global_id(0) % 64 != 63)");
    }
    if chosen("sub_groups") {
        text.extend(crate::sub_group::functions().map(|(name, body)| redefine(name, body)));
    }
    if chosen("mute_printf") {
        text += &redefine("printf", "(...) 0");
    }
    if let Some(steps) = value("ulp") {
        text += &format!(
            "float off(float x) {{ x = sqrt(x); return isnormal(x) ? as_float(as_int(x) + {steps}) : x; }}\n"
        );
        text += &redefine("sqrt", " off");
    }
    text
}

unsafe extern "C" fn create(
    context: cl_context,
    count: u32,
    strings: *mut *const c_char,
    lengths: *const usize,
    code: *mut i32,
) -> cl_program {
    let mut text = preamble().into_bytes();
    // SAFETY: there are `count` strings, each of its given length or else terminated.
    unsafe {
        for n in 0..count as usize {
            let (string, length) =
                (*strings.add(n), if lengths.is_null() { 0 } else { *lengths.add(n) });
            text.extend(match length {
                0 => CStr::from_ptr(string).to_bytes(),
                _ => std::slice::from_raw_parts(string.cast(), length),
            });
        }
        next!(clCreateProgramWithSource(context, 1, &mut text.as_ptr().cast(), &text.len(), code))
    }
}

unsafe extern "C" fn build_without_options(
    program: cl_program,
    count: u32,
    devices: *const cl_device_id,
    _: *const c_char,
    callback: Option<unsafe extern "C" fn(cl_program, *mut c_void)>,
    data: *mut c_void,
) -> i32 {
    // SAFETY: the arguments are the caller's, and options may be null.
    unsafe { next!(clBuildProgram(program, count, devices, null(), callback, data)) }
}
