//! Allocations of shared virtual memory.

use super::*;
use bytemuck::Pod;

/// An allocation of `T`s, used through one queue.
pub struct Svm<'a, T> {
    context: &'a Context,
    queue: &'a Queue,
    start: *mut T,
    length: usize,
}

impl<'a, T: Pod> Svm<'a, T> {
    pub fn new(
        context: &'a Context,
        queue: &'a Queue,
        flags: cl_svm_mem_flags,
        length: usize,
        alignment: u32,
    ) -> Result<Self> {
        let size = length * size_of::<T>();
        let start = invoke!(clSVMAlloc(context.raw(), flags, size, alignment))?.cast::<T>();
        ensure!(!start.is_null(), "clSVMAlloc returned NULL for {size} bytes");
        ensure!(start.is_aligned(), "clSVMAlloc returned the misaligned pointer {start:p}");
        Ok(Self { context, queue, start, length })
    }

    /// The address of an element.
    pub fn at(&self, index: usize) -> *mut c_void {
        assert!(index < self.length);
        self.start.wrapping_add(index).cast()
    }

    /// Lends the content without mapping it. It must be fine-grained, and no command may be using it.
    pub fn unmapped<R>(&self, visit: impl FnOnce(&mut [T]) -> R) -> R {
        // SAFETY: the allocation has `length` aligned elements, and any bits are a valid `T`.
        visit(unsafe { std::slice::from_raw_parts_mut(self.start, self.length) })
    }

    pub fn map<R>(&self, flags: cl_map_flags, visit: impl FnOnce(&mut [T]) -> R) -> Result<R> {
        let size = self.length * size_of::<T>();
        enqueue!(clEnqueueSVMMap(self.queue.raw(), CL_BLOCKING, flags, self.at(0), size))?;
        let result = self.unmapped(visit);
        enqueue!(clEnqueueSVMUnmap(self.queue.raw(), self.at(0)))?.wait()?;
        Ok(result)
    }

    /// A buffer whose storage is this allocation. Drop it first.
    pub fn as_buffer(&self) -> Result<Memory> {
        let size = self.length * size_of::<T>();
        self.context.buffer_from(CL_MEM_USE_HOST_PTR, size, self.at(0))
    }
}

impl<T> Drop for Svm<'_, T> {
    fn drop(&mut self) {
        // clSVMFree does not wait for commands that still use the memory.
        let _ = self.queue.finish();
        let _ = invoke!(clSVMFree(self.context.raw(), self.start.cast()));
    }
}

impl Kernel {
    pub fn set_svm(&self, index: u32, pointer: *const c_void) -> Result {
        call!(clSetKernelArgSVMPointer(self.raw(), index, pointer))
    }

    /// Declares the pointers that the kernel reaches other than through its arguments.
    pub fn declare_svm(&self, pointers: &[*mut c_void]) -> Result {
        let list = if pointers.is_empty() { null() } else { pointers.as_ptr().cast() };
        let size = size_of_val(pointers);
        call!(clSetKernelExecInfo(self.raw(), CL_KERNEL_EXEC_INFO_SVM_PTRS, size, list))
    }
}
