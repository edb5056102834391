//! A small piece of work whose result shows which launches ran, and in what order.

use super::prelude::*;

pub const LENGTH: usize = 64;

pub fn source() -> Source {
    Source::section(include_str!("counter.cl"), "step")
}

pub struct Counter {
    pub kernel: Kernel,
    pub buffer: Memory,
    start: Vec<u32>,
}

impl Counter {
    pub fn new(t: &Bench) -> Result<Self> {
        Self::with_kernel(t, t.kernel(&source())?)
    }

    /// For a kernel that was made from `source` in some other way.
    pub fn with_kernel(t: &Bench, kernel: Kernel) -> Result<Self> {
        let start = t.random(LENGTH);
        let buffer = t.buffer(&start)?;
        kernel.set_all(&[&buffer, &0u32])?;
        Ok(Self { kernel, buffer, start })
    }

    /// Has run once already, since drivers finish compiling at the first launch.
    pub fn warm(t: &Bench) -> Result<Self> {
        let mut counter = Self::new(t)?;
        t.launch(&counter.kernel, &Range::items(LENGTH))?;
        counter.start = counter.after(&[0]);
        Ok(counter)
    }

    pub fn step(&self, queue: &Queue, addend: u32, after: &[&Event]) -> Result<Event> {
        self.kernel.set(1, &addend)?;
        queue.launch(&self.kernel, &Range::items(LENGTH), after)
    }

    /// The buffer's content after these steps.
    pub fn after(&self, addends: &[u32]) -> Vec<u32> {
        let step = |value: u32, addend: &u32| value.wrapping_mul(3).wrapping_add(*addend);
        self.start.iter().map(|&value| addends.iter().fold(value, step)).collect()
    }

    pub fn expect(&self, t: &Bench, addends: &[u32]) -> Result {
        t.expect(&self.buffer, &self.after(addends))
    }

    /// Takes one step and checks it.
    pub fn works(&self, t: &Bench) -> Result {
        self.step(&t.queue, 7, &[])?.wait()?;
        self.expect(t, &[7])
    }
}

/// Checks a built program that is `source` in another form.
pub fn steps(t: &Bench, program: &Program) -> Result {
    Counter::with_kernel(t, program.kernel("test")?)?.works(t)
}

pub fn canary(t: &Bench) -> Result {
    if t.has(feature::COMPILER) {
        return Counter::new(t)?.works(t);
    }
    let content = t.random::<u32>(LENGTH);
    let buffer = t.output::<u32>(LENGTH)?;
    t.queue.write(&buffer, 0, &content)?;
    t.expect(&buffer, &content)
}
