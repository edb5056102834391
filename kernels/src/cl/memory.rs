//! Buffers, and transfers to and from them. Offsets and lengths count elements.

use super::*;
use bytemuck::Pod;

impl Context {
    /// A buffer of `size` bytes, which does with `host` what the flags say.
    pub fn buffer_from(&self, flags: u64, size: usize, host: *mut c_void) -> Result<Memory> {
        create!(clCreateBuffer(self.raw(), flags, size, host)).map(Memory::own)
    }

    /// A buffer of `size` bytes, with undefined content.
    pub fn allocate(&self, flags: cl_mem_flags, size: usize) -> Result<Memory> {
        self.buffer_from(flags, size, null_mut())
    }

    pub fn buffer<T: Pod>(&self, flags: cl_mem_flags, content: &[T]) -> Result<Memory> {
        let host = content.as_ptr().cast_mut().cast();
        self.buffer_from(flags | CL_MEM_COPY_HOST_PTR, size_of_val(content), host)
    }
}

impl Memory {
    /// `origin` and `size` count bytes.
    pub fn sub_buffer(&self, flags: cl_mem_flags, origin: usize, size: usize) -> Result<Self> {
        let region = cl_buffer_region { origin, size };
        let region = std::ptr::from_ref(&region).cast();
        create!(clCreateSubBuffer(self.raw(), flags, CL_BUFFER_CREATE_TYPE_REGION, region))
            .map(Self::own)
    }
}

impl Queue {
    /// The offsets and the size count bytes.
    pub fn copy(
        &self,
        from: &Memory,
        to: &Memory,
        from_offset: usize,
        to_offset: usize,
        size: usize,
    ) -> Result<Event> {
        enqueue!(clEnqueueCopyBuffer(
            self.raw(),
            from.raw(),
            to.raw(),
            from_offset,
            to_offset,
            size
        ))
    }

    pub fn fill<T: Pod>(
        &self,
        buffer: &Memory,
        pattern: &[T],
        region: std::ops::Range<usize>,
        after: &[&Event],
    ) -> Result<Event> {
        let (offset, size) = (region.start * size_of::<T>(), region.len() * size_of::<T>());
        let (bytes, pattern) = (size_of_val(pattern), pattern.as_ptr().cast());
        enqueue!(clEnqueueFillBuffer(self.raw(), buffer.raw(), pattern, bytes, offset, size), after)
    }

    pub fn read<T: Pod>(&self, buffer: &Memory, offset: usize, length: usize) -> Result<Vec<T>> {
        let mut content = unwritten::<T>(length);
        enqueue!(clEnqueueReadBuffer(
            self.raw(),
            buffer.raw(),
            CL_BLOCKING,
            offset * size_of::<T>(),
            length * size_of::<T>(),
            content.as_mut_ptr().cast(),
        ))?;
        Ok(content)
    }

    pub fn write<T: Pod>(&self, buffer: &Memory, offset: usize, content: &[T]) -> Result<Event> {
        enqueue!(clEnqueueWriteBuffer(
            self.raw(),
            buffer.raw(),
            CL_BLOCKING,
            offset * size_of::<T>(),
            size_of_val(content),
            content.as_ptr().cast(),
        ))
    }

    /// Maps a region, lends it to `visit`, and waits until it is unmapped again.
    pub fn map<T: Pod, R>(
        &self,
        buffer: &Memory,
        flags: cl_map_flags,
        region: std::ops::Range<usize>,
        visit: impl FnOnce(&mut [T]) -> R,
    ) -> Result<R> {
        let mapped = create!(clEnqueueMapBuffer(
            self.raw(),
            buffer.raw(),
            CL_BLOCKING,
            flags,
            region.start * size_of::<T>(),
            region.len() * size_of::<T>(),
            0,
            null(),
            null_mut(),
        ))?;
        ensure!(mapped.cast::<T>().is_aligned(), "the mapped pointer {mapped:p} is misaligned");
        // SAFETY: the blocking map lends the host this many elements until the unmap below.
        let result = visit(unsafe { std::slice::from_raw_parts_mut(mapped.cast(), region.len()) });
        enqueue!(clEnqueueUnmapMemObject(self.raw(), buffer.raw(), mapped))?.wait()?;
        Ok(result)
    }
}
