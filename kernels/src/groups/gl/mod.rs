//! `clGetGLContextInfoKHR`, asked about a real OpenGL context.

mod egl;

use super::prelude::*;
use egl::GlContext;
use std::ffi::c_void;

/// Some drivers resolve the function without advertising this, and then crash in it.
const SHARING: &[&str] = &["cl_khr_gl_sharing"];

pub fn tests() -> Vec<Test> {
    tests![
        properties_read_back.claims(SHARING),
        devices_belong_to_platform.claims(SHARING),
        sizes_agree.claims(SHARING),
        current_device.claims(SHARING),
        unknown_query.claims(SHARING),
    ]
}

type GetInfo = unsafe extern "C" fn(*const isize, u32, usize, *mut c_void, *mut usize) -> i32;

/// An OpenCL context that shares with an OpenGL one, which must outlive it.
struct Shared {
    _context: Context,
    _gl: GlContext,
    given: Vec<isize>,
    read_back: Vec<isize>,
    get_info: GetInfo,
}

impl Shared {
    /// Prefers an OpenGL context that the driver places on the device under test.
    fn new(t: &Bench) -> Result<Self> {
        let mut best = Err(Stop::NotRun(
            "EGL makes no OpenGL context here: install the EGL driver of this GPU".into(),
        ));
        for gl in egl::displays()?.into_iter().filter_map(GlContext::new) {
            let display = gl.display;
            match Self::with(t, gl) {
                Ok(shared) if shared.current().is_ok_and(|id| id == [t.device.id as usize]) => {
                    return Ok(shared);
                }
                Ok(_) => best = Ok(display),
                Err(_) if matches!(best, Ok(_) | Err(Stop::Fail(_) | Stop::Refused { .. })) => {}
                // A driver need not share through EGL, nor with another vendor's context.
                Err(
                    refusal @ Stop::Refused {
                        code: CL_INVALID_GL_SHAREGROUP_REFERENCE_KHR | CL_INVALID_OPERATION,
                        ..
                    },
                ) => {
                    best = Err(Stop::Skip(format!(
                        "the device shares with no EGL context here: {refusal}"
                    )));
                }
                Err(other) => best = Err(other),
            }
        }
        let gl = GlContext::new(best?).ok_or(Stop::NotRun("EGL makes no second context".into()))?;
        Self::with(t, gl)
    }

    fn with(t: &Bench, gl: GlContext) -> Result<Self> {
        let address = t.device.extension_function(c"clGetGLContextInfoKHR")?;
        // SAFETY: the extension gives the function this type.
        let get_info = unsafe { std::mem::transmute::<*mut c_void, GetInfo>(address) };
        let given = vec![
            CL_CONTEXT_PLATFORM,
            t.device.platform as isize,
            CL_GL_CONTEXT_KHR,
            gl.context.as_ptr() as isize,
            CL_EGL_DISPLAY_KHR,
            gl.display.as_ptr() as isize,
            0,
        ];
        let context = t.device.context_with(&given)?;
        let read_back = context.info(CL_CONTEXT_PROPERTIES).list()?;
        let ends = read_back.len() % 2 == 1 && read_back.last() == Some(&0);
        ensure!(ends, "the shared context's properties are no terminated list: {read_back:x?}");
        Ok(Self { _context: context, _gl: gl, given, read_back, get_info })
    }

    fn info(&self, name: u32) -> Query<'_> {
        Query::new(move |size, value, size_out| {
            // SAFETY: the list is terminated, and `Query` passes room of the size that it names.
            let code =
                unsafe { (self.get_info)(self.read_back.as_ptr(), name, size, value, size_out) };
            status("clGetGLContextInfoKHR", code)
        })
    }

    fn current(&self) -> Result<Vec<usize>> {
        self.info(CL_CURRENT_DEVICE_FOR_GL_CONTEXT_KHR).list()
    }
}

fn properties_read_back(t: &Bench) -> Result {
    let shared = Shared::new(t)?;
    elements(&shared.given, &shared.read_back)
}

fn devices_belong_to_platform(t: &Bench) -> Result {
    let listed: Vec<usize> = Shared::new(t)?.info(CL_DEVICES_FOR_GL_CONTEXT_KHR).list()?;
    let known = Device::list(t.device.platform, CL_DEVICE_TYPE_ALL)?;
    for &id in &listed {
        ensure!(known.iter().any(|d| d.id as usize == id), "the platform has no device {id:#x}");
    }
    ensure!(listed.contains(&(t.device.id as usize)), "the device that shares is not listed");
    Ok(())
}

fn sizes_agree(t: &Bench) -> Result {
    let shared = Shared::new(t)?;
    for name in [CL_DEVICES_FOR_GL_CONTEXT_KHR, CL_CURRENT_DEVICE_FOR_GL_CONTEXT_KHR] {
        let query = shared.info(name);
        let announced = query.size()?;
        let count = query.list::<usize>()?.len();
        let filled = query.fill(&mut vec![0usize; count + 2])?;
        equal(format!("size of query {name:#x} with room for its value"), announced, filled)?;
    }
    Ok(())
}

fn current_device(t: &Bench) -> Result {
    let current = Shared::new(t)?.current()?;
    // A device may share with a context that runs on another, as a CPU does with its GPU's.
    let peers = Device::list(t.device.platform, CL_DEVICE_TYPE_ALL)?;
    require!(
        !peers.iter().any(|peer| *peer != t.device && current == [peer.id as usize]),
        "the OpenGL contexts here run on another of the platform's devices"
    );
    equal("the current device", vec![t.device.id as usize], current)
}

fn unknown_query(t: &Bench) -> Result {
    refused("an unknown query", Shared::new(t)?.info(CL_DEVICE_NAME).size(), CL_INVALID_VALUE)
}
