//! Programs, their kernels, and kernel arguments.

use super::*;
use std::ffi::CString;

impl Program {
    pub fn from_source(context: &Context, text: &str) -> Result<Self> {
        let text = CString::new(text).expect("a source has no NUL");
        create!(clCreateProgramWithSource(context.raw(), 1, &text.as_ptr(), null())).map(Self::own)
    }

    pub fn build(&self, device: Device, options: &str) -> Result {
        let options = CString::new(options).expect("options have no NUL");
        call!(clBuildProgram(self.raw(), 1, &device.id, options.as_ptr(), None, null_mut()))
    }

    pub fn build_info(&self, device: Device, name: cl_program_build_info) -> Query<'_> {
        query!(clGetProgramBuildInfo(self.raw(), device.id, name))
    }

    pub fn kernel(&self, name: &str) -> Result<Kernel> {
        let name = CString::new(name).expect("a name has no NUL");
        create!(clCreateKernel(self.raw(), name.as_ptr())).map(Kernel::own)
    }
}

/// What can be passed to a kernel.
pub trait Argument {
    fn set(&self, kernel: &Kernel, index: u32) -> Result;
}

/// This many bytes of local memory.
pub struct Local(pub usize);

impl Argument for Local {
    fn set(&self, kernel: &Kernel, index: u32) -> Result {
        call!(clSetKernelArg(kernel.raw(), index, self.0, null()))
    }
}

impl Argument for Memory {
    fn set(&self, kernel: &Kernel, index: u32) -> Result {
        (self.raw() as usize).set(kernel, index)
    }
}

impl Argument for Sampler {
    fn set(&self, kernel: &Kernel, index: u32) -> Result {
        (self.raw() as usize).set(kernel, index)
    }
}

impl<T: bytemuck::Pod> Argument for T {
    fn set(&self, kernel: &Kernel, index: u32) -> Result {
        call!(clSetKernelArg(kernel.raw(), index, size_of::<T>(), std::ptr::from_ref(self).cast()))
    }
}

impl Kernel {
    pub fn set(&self, index: u32, argument: &dyn Argument) -> Result {
        argument.set(self, index)
    }

    pub fn set_all(&self, arguments: &[&dyn Argument]) -> Result {
        (0..).zip(arguments).try_for_each(|(index, argument)| argument.set(self, index))
    }

    pub fn argument_info(&self, index: u32, name: cl_kernel_arg_info) -> Query<'_> {
        query!(clGetKernelArgInfo(self.raw(), index, name))
    }

    pub fn group_info(&self, device: Device, name: cl_kernel_work_group_info) -> Query<'_> {
        query!(clGetKernelWorkGroupInfo(self.raw(), device.id, name))
    }
}
