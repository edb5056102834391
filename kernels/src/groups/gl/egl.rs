//! Real OpenGL contexts, made through EGL without a window.

use crate::check::{Result, Stop};
use khronos_egl as egl;
use std::ffi::c_void;
use std::sync::OnceLock;

type Library = egl::DynamicInstance<egl::EGL1_5>;

const PLATFORM_DEVICE: egl::Enum = 0x313f;
const PLATFORM_SURFACELESS: egl::Enum = 0x31dd;

/// A context, current on this thread until it is dropped.
pub struct GlContext {
    library: &'static Library,
    pub display: egl::Display,
    pub context: egl::Context,
}

/// Stays loaded, since drivers keep pointers into it.
fn library() -> Result<&'static Library> {
    static LIBRARY: OnceLock<std::result::Result<Library, String>> = OnceLock::new();
    // SAFETY: the system's libEGL implements EGL.
    let load = || unsafe { Library::load_required() }.map_err(|error| error.to_string());
    LIBRARY.get_or_init(load).as_ref().map_err(|error| {
        Stop::NotRun(format!("no EGL 1.5 ({error}): install it, such as Debian's libegl1"))
    })
}

/// One display for each EGL device, since only one of them may be the device under test; then
/// Mesa's surfaceless one.
pub fn displays() -> Result<Vec<egl::Display>> {
    type QueryDevices = unsafe extern "system" fn(i32, *mut *mut c_void, *mut i32) -> u32;
    let library = library()?;
    let (mut devices, mut count) = ([std::ptr::null_mut(); 64], 0);
    if let Some(address) = library.get_proc_address("eglQueryDevicesEXT") {
        // SAFETY: EGL_EXT_device_enumeration gives the function this type, and the array has room.
        unsafe {
            let query = std::mem::transmute::<extern "system" fn(), QueryDevices>(address);
            query(devices.len() as i32, devices.as_mut_ptr(), &mut count);
        }
    }
    let natives = devices[..count as usize].iter().map(|&device| (PLATFORM_DEVICE, device));
    let display = |(platform, native)| {
        // SAFETY: each native display is a device that EGL listed, or the default.
        unsafe { library.get_platform_display(platform, native, &[egl::ATTRIB_NONE]) }.ok()
    };
    Ok(natives.chain([(PLATFORM_SURFACELESS, egl::DEFAULT_DISPLAY)]).filter_map(display).collect())
}

impl GlContext {
    pub fn new(display: egl::Display) -> Option<Self> {
        let library = library().ok()?;
        library.initialize(display).ok()?;
        library.bind_api(egl::OPENGL_API).ok()?;
        let wanted =
            [egl::SURFACE_TYPE, egl::PBUFFER_BIT, egl::RENDERABLE_TYPE, egl::OPENGL_BIT, egl::NONE];
        let config = library.choose_first_config(display, &wanted).ok()??;
        let context = library.create_context(display, config, None, &[egl::NONE]).ok()?;
        let made = Self { library, display, context };
        library.make_current(display, None, None, Some(context)).ok()?;
        Some(made)
    }
}

impl Drop for GlContext {
    fn drop(&mut self) {
        // EGL is not under test, so its errors here say nothing.
        let _ = self.library.make_current(self.display, None, None, None);
        let _ = self.library.destroy_context(self.display, self.context);
    }
}
