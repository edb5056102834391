//! Platforms, their devices, and contexts on them.

use super::*;
use opencl3::platform::Platform;

/// Major and minor.
pub type Version = (u32, u32);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Device {
    pub platform: cl_platform_id,
    pub id: cl_device_id,
}

pub fn platforms() -> Result<Vec<Platform>> {
    table()?;
    match opencl3::platform::get_platforms() {
        Err(error) if error.0 == CL_PLATFORM_NOT_FOUND_KHR => Ok(Vec::new()),
        other => other.map_err(|error| Stop::Refused { call: "clGetPlatformIDs", code: error.0 }),
    }
}

impl Device {
    /// The platform's devices of a type; none is no error.
    pub fn list(platform: cl_platform_id, kind: cl_device_type) -> Result<Vec<Self>> {
        let ids = Platform::new(platform)
            .get_devices(kind)
            .map_err(|error| Stop::Refused { call: "clGetDeviceIDs", code: error.0 })?;
        Ok(ids.into_iter().map(|id| Self { platform, id }).collect())
    }

    pub fn info(self, name: cl_device_info) -> Query<'static> {
        query!(clGetDeviceInfo(self.id, name))
    }

    pub fn platform_info(self, name: cl_platform_info) -> Query<'static> {
        query!(clGetPlatformInfo(self.platform, name))
    }

    pub fn version(self) -> Result<Version> {
        let text = self.info(CL_DEVICE_VERSION).text()?;
        Self::version_in(&text, "OpenCL ")
    }

    /// Reads a string of the form `<prefix><major>.<minor> <anything>`.
    pub fn version_in(text: &str, prefix: &str) -> Result<Version> {
        let parse = || {
            let (major, minor) = text.strip_prefix(prefix)?.split(' ').next()?.split_once('.')?;
            Some((major.parse().ok()?, minor.parse().ok()?))
        };
        parse().ok_or_else(|| Stop::Fail(format!("{text:?} is not \"{prefix}MAJOR.MINOR …\"")))
    }

    pub fn extension_function(self, name: &std::ffi::CStr) -> Result<*mut c_void> {
        let address =
            invoke!(clGetExtensionFunctionAddressForPlatform(self.platform, name.as_ptr()))?;
        ensure!(!address.is_null(), "the platform has no function {name:?}");
        Ok(address)
    }

    /// Splits the device into sub-devices of `units` compute units.
    pub fn partition(self, units: u32) -> Result<SubDevices> {
        let properties = [CL_DEVICE_PARTITION_EQUALLY, units as isize, 0];
        let ask = |room, ids, count| {
            call!(clCreateSubDevices(self.id, properties.as_ptr(), room, ids, count))
        };
        let mut count = 0;
        ask(0, null_mut(), &mut count)?;
        let mut ids = vec![null_mut(); count as usize];
        ask(count, ids.as_mut_ptr(), null_mut())?;
        Ok(SubDevices(ids.into_iter().map(|id| Self { id, ..self }).collect()))
    }

    pub fn context(self) -> Result<Context> {
        self.context_with(&[CL_CONTEXT_PLATFORM, self.platform as cl_context_properties, 0])
    }

    pub fn context_with(self, properties: &[cl_context_properties]) -> Result<Context> {
        assert_eq!(properties.last(), Some(&0));
        create!(clCreateContext(properties.as_ptr(), 1, &self.id, None, null_mut()))
            .map(Context::own)
    }
}

pub struct SubDevices(pub Vec<Device>);

impl Drop for SubDevices {
    fn drop(&mut self) {
        for device in &self.0 {
            let _ = call!(clReleaseDevice(device.id));
        }
    }
}
