//! Command queues, and launching kernels on them.

use super::*;

/// The work-items of a launch. An empty `local` or `offset` is passed as NULL.
#[derive(Debug, Clone, Default)]
pub struct Range {
    pub global: Vec<usize>,
    pub local: Vec<usize>,
    pub offset: Vec<usize>,
}

impl Range {
    /// One dimension, in work-groups that the driver chooses.
    pub fn items(count: usize) -> Self {
        Self { global: vec![count], ..Self::default() }
    }

    /// One dimension, in work-groups of `size`.
    pub fn grouped(count: usize, size: usize) -> Self {
        Self { local: vec![size], ..Self::items(count) }
    }
}

impl Queue {
    /// Uses the 1.x entry point, which every version has.
    pub fn new(context: &Context, device: Device, properties: u64) -> Result<Self> {
        create!(clCreateCommandQueue(context.raw(), device.id, properties)).map(Self::own)
    }

    pub fn flush(&self) -> Result {
        call!(clFlush(self.raw()))
    }

    pub fn finish(&self) -> Result {
        call!(clFinish(self.raw()))
    }

    pub fn marker(&self, after: &[&Event]) -> Result<Event> {
        enqueue!(clEnqueueMarkerWithWaitList(self.raw()), after)
    }

    pub fn launch(&self, kernel: &Kernel, range: &Range, after: &[&Event]) -> Result<Event> {
        let dimensions = range.global.len();
        let pointer = |sizes: &[usize]| {
            assert!(sizes.is_empty() || sizes.len() == dimensions);
            if sizes.is_empty() { null() } else { sizes.as_ptr() }
        };
        enqueue!(
            clEnqueueNDRangeKernel(
                self.raw(),
                kernel.raw(),
                dimensions as u32,
                pointer(&range.offset),
                pointer(&range.global),
                pointer(&range.local),
            ),
            after
        )
    }
}
