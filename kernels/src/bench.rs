//! What a test works with: the device, a context, a fresh queue, seeded data, and a record of
//! what it measures.

use crate::check::{Result, Stop, elements};
use crate::cl::{Argument, Context, Device, Kernel, Memory, Program, Queue, Range, Version};
use crate::source::Source;
use bytemuck::Pod;
use farm_model::{DeviceInfo, Measurement, Reading, Subtest};
use opencl_sys::*;
use std::cell::RefCell;
use std::time::Instant;

/// Fills outputs before a kernel runs, so that an element that it never wrote shows.
pub const SENTINEL: u32 = 0xa5a5_a5a5;

pub struct Bench<'a> {
    pub device: Device,
    pub info: &'a DeviceInfo,
    pub version: Version,
    /// In order, with profiling.
    pub queue: Queue,
    pub context: Context,
    random: RefCell<fastrand::Rng>,
    record: &'a RefCell<Reading>,
}

impl<'a> Bench<'a> {
    /// Measurements and subtests go to `record`, which outlives a test that ends early.
    pub fn new(
        device: Device,
        context: Context,
        info: &'a DeviceInfo,
        seed: u32,
        record: &'a RefCell<Reading>,
    ) -> Result<Self> {
        let queue = Queue::new(&context, device, CL_QUEUE_PROFILING_ENABLE)?;
        let random = RefCell::new(fastrand::Rng::with_seed(seed.into()));
        Ok(Self { device, info, version: device.version()?, queue, context, random, record })
    }

    /// A second bench with a context of its own, which adds to the same record.
    pub fn on(&self, device: Device) -> Result<Self> {
        Self::new(device, device.context()?, self.info, self.random(1)[0], self.record)
    }

    pub fn is_embedded(&self) -> bool {
        self.info.profile == "EMBEDDED_PROFILE"
    }

    pub fn has_long(&self) -> bool {
        !self.is_embedded() || self.has("cles_khr_int64") || self.has("__opencl_c_int64")
    }

    pub fn address_bits(&self) -> Result<u32> {
        self.device.info(CL_DEVICE_ADDRESS_BITS).value()
    }

    /// Finishes and releases the queue, and hands the context back.
    pub fn close(self) -> Result<Context> {
        self.queue.finish()?;
        self.queue.release()?;
        Ok(self.context)
    }

    /// Whether the device advertises an extension or a feature.
    pub fn has(&self, name: &str) -> bool {
        crate::feature::advertised(self.info, name)
    }

    pub fn new_queue(&self, properties: u64) -> Result<Queue> {
        Queue::new(&self.context, self.device, properties)
    }

    /// Values of random bits, the same for the same seed.
    pub fn random<T: Pod>(&self, count: usize) -> Vec<T> {
        let mut values = vec![T::zeroed(); count];
        self.random.borrow_mut().fill(bytemuck::cast_slice_mut(&mut values));
        values
    }

    pub fn buffer<T: Pod>(&self, content: &[T]) -> Result<Memory> {
        self.context.buffer(CL_MEM_READ_WRITE, content)
    }

    /// A buffer for `count` results, filled with the sentinel.
    pub fn output<T: Pod>(&self, count: usize) -> Result<Memory> {
        self.buffer(&vec![SENTINEL as u8; count * size_of::<T>()])
    }

    /// Checks that a buffer begins with `expected`.
    pub fn expect<T: Pod + PartialEq + std::fmt::Debug>(
        &self,
        buffer: &Memory,
        expected: &[T],
    ) -> Result {
        elements(expected, &self.queue.read(buffer, 0, expected.len())?)
    }

    pub fn require_compiler(&self) -> Result {
        require!(self.has(crate::feature::COMPILER), "the device has no compiler");
        Ok(())
    }

    pub fn unbuilt(&self, source: &Source) -> Result<Program> {
        self.require_compiler()?;
        Program::from_source(&self.context, &source.text)
    }

    pub fn program(&self, source: &Source) -> Result<Program> {
        let options = match source.modern {
            true => format!("{} {}", self.modern_language()?, source.options),
            false => source.options.clone(),
        };
        let program = self.unbuilt(source)?;
        self.build(&program, options.trim())?;
        Ok(program)
    }

    pub fn kernel(&self, source: &Source) -> Result<Kernel> {
        self.program(source)?.kernel("test")
    }

    /// Counts the time that `work` takes as compile time.
    pub fn compiling<R>(&self, work: impl FnOnce() -> R) -> R {
        let start = Instant::now();
        let result = work();
        self.add_seconds(Measurement::COMPILE_SECONDS, start.elapsed().as_secs_f64());
        result
    }

    /// Builds, adds to the compile time, and on failure prints the log and quotes its first error.
    pub fn build(&self, program: &Program, options: &str) -> Result {
        let built = self.compiling(|| program.build(self.device, options));
        let Err(refusal @ Stop::Refused { .. }) = built else { return built };
        let log = program.build_info(self.device, CL_PROGRAM_BUILD_LOG).text().unwrap_or_default();
        let source = program.info(CL_PROGRAM_SOURCE).text().unwrap_or_default();
        eprintln!("options: {options}\nsource:\n{source}\nbuild log:\n{log}");
        let error = log.lines().find(|line| line.to_lowercase().contains("error"));
        let quote = error.or(log.lines().next()).unwrap_or("the log is empty");
        Err(Stop::Fail(format!("{refusal}: {}", quote.trim())))
    }

    /// The option that selects OpenCL C 2.0 or later.
    pub fn modern_language(&self) -> Result<&'static str> {
        if self.version >= (3, 0) {
            return Ok("-cl-std=CL3.0");
        }
        let language = Device::version_in(&self.info.c_version, "OpenCL C ")?;
        require!(language >= (2, 0), "needs OpenCL C 2.0");
        Ok("-cl-std=CL2.0")
    }

    /// The largest one-dimensional work-group that the kernel allows, up to 256.
    pub fn group_size(&self, kernel: &Kernel) -> Result<usize> {
        let most: usize = kernel.group_info(self.device, CL_KERNEL_WORK_GROUP_SIZE).value()?;
        let sides: Vec<usize> = self.device.info(CL_DEVICE_MAX_WORK_ITEM_SIZES).list()?;
        let size = most.min(sides.first().copied().unwrap_or(0)).min(256);
        ensure!(size > 0, "the largest work-group is said to be empty");
        Ok(size)
    }

    /// Runs a kernel to its end, and adds to the device time.
    pub fn launch(&self, kernel: &Kernel, range: &Range) -> Result {
        let event = self.queue.launch(kernel, range, &[])?;
        event.wait()?;
        // Broken counters are for the profiling tests to report.
        if let (Ok(start), Ok(end)) =
            (event.time(CL_PROFILING_COMMAND_START), event.time(CL_PROFILING_COMMAND_END))
            && start <= end
        {
            self.add_seconds(Measurement::DEVICE_SECONDS, (end - start) as f64 / 1e9);
        }
        Ok(())
    }

    /// Runs a kernel whose first argument takes `count` results and whose others are `arguments`.
    pub fn compute<T: Pod>(
        &self,
        kernel: &Kernel,
        range: &Range,
        arguments: &[&dyn Argument],
        count: usize,
    ) -> Result<Vec<T>> {
        let output = self.output::<T>(count)?;
        kernel.set_all(&[&[&output as &dyn Argument], arguments].concat())?;
        self.launch(kernel, range)?;
        self.queue.read(&output, 0, count)
    }

    /// Like `compute`, and compares the results with `expected`.
    pub fn verify<T: Pod + PartialEq + std::fmt::Debug>(
        &self,
        kernel: &Kernel,
        range: &Range,
        arguments: &[&dyn Argument],
        expected: &[T],
    ) -> Result {
        elements(expected, &self.compute(kernel, range, arguments, expected.len())?)
    }

    pub fn measure(&self, name: &str, value: f64, detail: Option<String>) {
        assert!(value.is_finite());
        let measurement = Measurement { detail, ..Measurement::new(name, value) };
        self.record.borrow_mut().measurements.push(measurement);
    }

    /// Records one part of a test under its own name, and passes its result on.
    pub fn subtest(&self, name: &str, result: Result) -> Result {
        let (outcome, reason) = crate::check::conclusion(&result);
        self.record.borrow_mut().subtests.push(Subtest { name: name.into(), outcome, reason });
        result
    }

    fn add_seconds(&self, name: &str, seconds: f64) {
        let measurements = &mut self.record.borrow_mut().measurements;
        match measurements.iter_mut().find(|known| known.name == name) {
            Some(total) => total.value += seconds,
            None => measurements.push(Measurement::new(name, seconds)),
        }
    }
}
