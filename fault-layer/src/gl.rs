//! Gives a driver the context queries of `cl_khr_gl_sharing`: correct ones, unless a `gl_…` fault
//! is chosen too.

use crate::answers::answer;
use crate::fault::chosen;
use opencl_sys::cl_icd::cl_icd_dispatch;
use opencl_sys::*;
use std::ffi::{CStr, c_char, c_void};
use std::ptr::{null, null_mut};
use std::sync::Mutex;

/// The newest shared context, its properties and its device.
static SHARED: Mutex<(usize, Vec<isize>, usize)> = Mutex::new((0, Vec::new(), 0));

pub fn install(table: &mut cl_icd_dispatch) {
    if chosen("gl_sharing") {
        table.clCreateContext = Some(create_context);
        table.clGetContextInfo = Some(context_info);
        table.clGetExtensionFunctionAddressForPlatform = Some(function_address);
    }
}

/// Reads a terminated list of properties.
unsafe fn pairs(list: *const isize) -> Vec<[isize; 2]> {
    // SAFETY: each name before the terminator has a value.
    let pair = |n: usize| unsafe {
        (!list.is_null() && *list.add(2 * n) != 0).then(|| *list.add(2 * n).cast())
    };
    (0..).map_while(pair).collect()
}

fn property(pairs: &[[isize; 2]], name: isize) -> Option<isize> {
    pairs.iter().find(|pair| pair[0] == name).map(|pair| pair[1])
}

/// Asks EGL itself, so that a test cannot get by with made-up handles.
fn is_real(pairs: &[[isize; 2]]) -> bool {
    // SAFETY: both of EGL's getters take nothing and return a handle.
    let current = |getter: &CStr| unsafe {
        let egl = libloading::Library::new("libEGL.so.1").ok()?;
        Some(egl.get::<extern "C" fn() -> isize>(getter.to_bytes()).ok()?())
    };
    let matches = |name, getter| {
        property(pairs, name).is_some_and(|handle| handle != 0 && Some(handle) == current(getter))
    };
    matches(CL_GL_CONTEXT_KHR, c"eglGetCurrentContext")
        && matches(CL_EGL_DISPLAY_KHR, c"eglGetCurrentDisplay")
}

unsafe extern "C" fn create_context(
    properties: *const isize,
    count: u32,
    devices: *const cl_device_id,
    callback: Option<unsafe extern "C" fn(*const c_char, *const c_void, usize, *mut c_void)>,
    data: *mut c_void,
    code: *mut i32,
) -> cl_context {
    // SAFETY: the arguments are the caller's; the driver takes no properties as well as it takes some.
    unsafe {
        let given = pairs(properties);
        let shares = property(&given, CL_GL_CONTEXT_KHR).is_some();
        let context = next!(clCreateContext(
            if shares { null() } else { properties },
            count,
            devices,
            callback,
            data,
            code
        ));
        let mut shared = SHARED.lock().expect("no holder panics");
        if shares {
            *shared = (context as usize, [given.as_flattened(), &[0]].concat(), *devices as usize);
        } else if shared.0 == context as usize {
            shared.0 = 0;
        }
        context
    }
}

unsafe extern "C" fn context_info(
    context: cl_context,
    name: u32,
    size: usize,
    out: *mut c_void,
    size_out: *mut usize,
) -> i32 {
    let (shared, properties, _) = &*SHARED.lock().expect("no holder panics");
    // SAFETY: the arguments are the caller's.
    unsafe {
        match name == CL_CONTEXT_PROPERTIES && context as usize == *shared {
            true if chosen("gl_drop_properties") => {
                answer(&[properties[0], properties[1], 0], size, out, size_out)
            }
            true => answer(properties, size, out, size_out),
            false => next!(clGetContextInfo(context, name, size, out, size_out)),
        }
    }
}

unsafe extern "C" fn function_address(
    platform: cl_platform_id,
    name: *const c_char,
) -> *mut c_void {
    // SAFETY: the arguments are the caller's.
    unsafe {
        match CStr::from_ptr(name) == c"clGetGLContextInfoKHR" {
            true if chosen("gl_no_function") => null_mut(),
            true => gl_context_info as *mut c_void,
            false => next!(clGetExtensionFunctionAddressForPlatform(platform, name)),
        }
    }
}

fn second_device(platform: cl_platform_id) -> usize {
    let mut devices = [null_mut(); 2];
    // SAFETY: the loader checks the platform, and there is room for two devices.
    unsafe {
        next!(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 2, devices.as_mut_ptr(), null_mut()))
    };
    devices[1] as usize
}

unsafe extern "C" fn gl_context_info(
    properties: *const isize,
    name: u32,
    size: usize,
    out: *mut c_void,
    size_out: *mut usize,
) -> i32 {
    // SAFETY: the list is the caller's.
    let given = unsafe { pairs(properties) };
    let Some(platform) = property(&given, CL_CONTEXT_PLATFORM) else { return CL_INVALID_PLATFORM };
    if !is_real(&given) {
        return CL_INVALID_GL_SHAREGROUP_REFERENCE_KHR;
    }
    let device = SHARED.lock().expect("no holder panics").2;
    let devices = match name {
        CL_CURRENT_DEVICE_FOR_GL_CONTEXT_KHR if chosen("gl_no_current_device") => vec![],
        CL_CURRENT_DEVICE_FOR_GL_CONTEXT_KHR if chosen("gl_on_other_device") => {
            vec![second_device(platform as cl_platform_id)]
        }
        CL_DEVICES_FOR_GL_CONTEXT_KHR if chosen("gl_foreign_device") => vec![device, device + 8],
        CL_DEVICES_FOR_GL_CONTEXT_KHR if chosen("gl_wrong_size") && out.is_null() => {
            vec![device; 2]
        }
        CL_CURRENT_DEVICE_FOR_GL_CONTEXT_KHR | CL_DEVICES_FOR_GL_CONTEXT_KHR => vec![device],
        _ => return crate::answers::garble(CL_INVALID_VALUE),
    };
    // SAFETY: the pointers are the caller's.
    unsafe { answer(&devices, size, out, size_out) }
}
