//! Handles that own one reference to an OpenCL object.

use super::*;

macro_rules! objects {
    ($($name:ident: $retain:ident, $release:ident, $info:ident;)*) => {$(
        #[derive(Debug)]
        pub struct $name(*mut c_void);

        #[allow(dead_code, reason = "not every kind of object needs every method")]
        impl $name {
            pub fn own(handle: *mut c_void) -> Self {
                Self(handle)
            }

            pub fn raw(&self) -> *mut c_void {
                self.0
            }

            pub fn info(&self, name: u32) -> Query<'_> {
                query!($info(self.0, name))
            }

            pub fn retain(&self) -> Result<Self> {
                call!($retain(self.0)).map(|()| Self(self.0))
            }

            /// Unlike dropping, reports the driver's answer.
            pub fn release(self) -> Result {
                call!($release(std::mem::ManuallyDrop::new(self).0))
            }
        }

        // SAFETY: OpenCL's calls are thread-safe. The exception, setting a kernel's arguments, is
        // never done from two threads here.
        unsafe impl Send for $name {}
        // SAFETY: as above.
        unsafe impl Sync for $name {}

        impl Drop for $name {
            fn drop(&mut self) {
                // Tests of releasing call `release`; here an error has nowhere to go.
                let _ = call!($release(self.0));
            }
        }
    )*};
}

objects! {
    Context: clRetainContext, clReleaseContext, clGetContextInfo;
    Queue: clRetainCommandQueue, clReleaseCommandQueue, clGetCommandQueueInfo;
    Memory: clRetainMemObject, clReleaseMemObject, clGetMemObjectInfo;
    Sampler: clRetainSampler, clReleaseSampler, clGetSamplerInfo;
    Program: clRetainProgram, clReleaseProgram, clGetProgramInfo;
    Kernel: clRetainKernel, clReleaseKernel, clGetKernelInfo;
    Event: clRetainEvent, clReleaseEvent, clGetEventInfo;
}
