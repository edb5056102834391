//! Shared virtual memory, above all pointers that a kernel finds in memory.

use super::prelude::*;
use crate::feature::{SVM_ATOMICS, SVM_COARSE, SVM_FINE, SVM_SYSTEM};
use std::sync::atomic::{AtomicU32, Ordering};

const KERNELS: &str = include_str!("svm.cl");
const LENGTH: usize = 256;

pub fn tests() -> Vec<Test> {
    tests![
        indirect_pointers.claims(&[SVM_COARSE]) =>
            |t| Indirect::new(t)?.run(&mut Array::three(t)?, 0),
        indirect_pointers_through_buffers.claims(&[SVM_COARSE]),
        indirect_set_replaced.claims(&[SVM_COARSE]),
        indirect_interior_pointers.claims(&[SVM_COARSE]) =>
            |t| Indirect::new(t)?.run(&mut Array::three(t)?, 96),
        indirect_set_cleared.claims(&[SVM_COARSE]),
        argument_with_offset.claims(&[SVM_COARSE]),
        same_address_on_device.claims(&[SVM_COARSE]),
        copy.claims(&[SVM_COARSE]),
        fill.claims(&[SVM_COARSE]),
        alignment.claims(&[SVM_COARSE]),
        migrate.claims(&[SVM_COARSE]).since(2, 1),
        fine_grain_buffer.claims(&[SVM_FINE]),
        fine_grain_system.claims(&[SVM_SYSTEM]),
        atomics
            .claims(&[SVM_ATOMICS])
            .needs(&[SVM_FINE])
            .needs(&["__opencl_c_atomic_scope_all_devices"]),
    ]
}

fn allocate<'a, T: bytemuck::Pod>(t: &'a Bench, flags: u64, length: usize) -> Result<Svm<'a, T>> {
    Svm::new(&t.context, &t.queue, CL_MEM_READ_WRITE | flags, length, 0)
}

/// A coarse-grained allocation, with what it should hold.
struct Array<'a> {
    svm: Svm<'a, u32>,
    expected: Vec<u32>,
}

impl<'a> Array<'a> {
    fn new(t: &'a Bench) -> Result<Self> {
        let (svm, expected) = (allocate(t, 0, LENGTH)?, t.random(LENGTH));
        svm.map(CL_MAP_WRITE, |content| content.copy_from_slice(&expected))?;
        Ok(Self { svm, expected })
    }

    fn three(t: &'a Bench) -> Result<[Self; 3]> {
        Ok([Self::new(t)?, Self::new(t)?, Self::new(t)?])
    }

    fn check(&self) -> Result {
        self.svm.map(CL_MAP_READ, |content| elements(&self.expected, content))?
    }
}

fn increment(values: &mut [u32]) {
    values.iter_mut().for_each(|value| *value = value.wrapping_add(1));
}

fn check_all(arrays: &[Array]) -> Result {
    (0..).zip(arrays).try_for_each(|(n, array)| within(format!("pointer {n}"), array.check()))
}

/// A kernel that increments three arrays, which it finds through a struct.
struct Indirect<'a> {
    t: &'a Bench<'a>,
    kernel: Kernel,
    pointers: Svm<'a, usize>,
}

impl<'a> Indirect<'a> {
    fn new(t: &'a Bench) -> Result<Self> {
        let bits = t.address_bits()?;
        require!(bits == usize::BITS, "the device's pointers have {bits} bits, unlike the host's");
        let kernel = t.kernel(&Source::section(KERNELS, "indirect").modern())?;
        Ok(Self { t, kernel, pointers: allocate(t, 0, 3)? })
    }

    /// Increments each array from `start` on, and declares the pointers to that element.
    fn run(&self, arrays: &mut [Array; 3], start: usize) -> Result {
        let pointers = arrays.each_ref().map(|array| array.svm.at(start));
        self.pointers.map(CL_MAP_WRITE, |s| s.copy_from_slice(&pointers.map(|p| p as usize)))?;
        self.kernel.set_svm(0, self.pointers.at(0))?;
        self.kernel.declare_svm(&pointers)?;
        self.t.launch(&self.kernel, &Range::items(LENGTH - start))?;
        arrays.iter_mut().for_each(|array| increment(&mut array.expected[start..]));
        check_all(arrays)
    }
}

fn indirect_pointers_through_buffers(t: &Bench) -> Result {
    let Indirect { kernel, pointers, .. } = Indirect::new(t)?;
    let arrays = [(); 3].map(|()| allocate::<u32>(t, 0, LENGTH)).into_iter();
    let arrays = arrays.collect::<Result<Vec<_>>>()?;
    let buffers = arrays.iter().map(Svm::as_buffer).collect::<Result<Vec<_>>>()?;
    let mut values = t.random::<u32>(3 * LENGTH);
    for (buffer, values) in buffers.iter().zip(values.chunks(LENGTH)) {
        t.queue.map(buffer, CL_MAP_WRITE, 0..LENGTH, |content| content.copy_from_slice(values))?;
    }
    let addresses: Vec<_> = arrays.iter().map(|array| array.at(0)).collect();
    let holder = pointers.as_buffer()?;
    t.queue.map(&holder, CL_MAP_WRITE, 0..3, |content: &mut [usize]| {
        content.iter_mut().zip(&addresses).for_each(|(slot, &address)| *slot = address as usize)
    })?;
    kernel.set_svm(0, pointers.at(0))?;
    kernel.declare_svm(&addresses)?;
    t.launch(&kernel, &Range::items(LENGTH))?;
    increment(&mut values);
    for (n, (buffer, values)) in buffers.iter().zip(values.chunks(LENGTH)).enumerate() {
        let compared = t.queue.map(buffer, CL_MAP_READ, 0..LENGTH, |c| elements(values, c))?;
        within(format!("pointer {n}"), compared)?;
    }
    Ok(())
}

fn indirect_set_replaced(t: &Bench) -> Result {
    let indirect = Indirect::new(t)?;
    let (mut first, mut second) = (Array::three(t)?, Array::three(t)?);
    within("first set", indirect.run(&mut first, 0))?;
    within("second set", indirect.run(&mut second, 0))?;
    within("first set, once replaced", check_all(&first))?;
    // A driver that added to the set, and did not replace it, now holds freed pointers.
    drop(first);
    within("second set, with the first freed", indirect.run(&mut second, 0))
}

fn indirect_set_cleared(t: &Bench) -> Result {
    let kernel = t.kernel(&Source::section(KERNELS, "increment").modern())?;
    let (mut direct, declared) = (Array::new(t)?, Array::new(t)?);
    kernel.declare_svm(&[declared.svm.at(0)])?;
    within("clearing the set with size 0 and NULL", kernel.declare_svm(&[]))?;
    drop(declared);
    kernel.set_svm(0, direct.svm.at(0))?;
    t.launch(&kernel, &Range::items(LENGTH))?;
    increment(&mut direct.expected);
    direct.check()
}

fn increment_on_device(t: &Bench, pointer: *const std::ffi::c_void, count: usize) -> Result {
    let kernel = t.kernel(&Source::section(KERNELS, "increment").modern())?;
    kernel.set_svm(0, pointer)?;
    t.launch(&kernel, &Range::items(count))
}

fn argument_with_offset(t: &Bench) -> Result {
    let mut array = Array::new(t)?;
    increment_on_device(t, array.svm.at(33), 100)?;
    increment(&mut array.expected[33..133]);
    array.check()
}

fn same_address_on_device(t: &Bench) -> Result {
    let array = Array::new(t)?;
    require!(t.has_long(), "the device has no 64-bit integers");
    let kernel = t.kernel(&Source::section(KERNELS, "address").modern())?;
    kernel.set_svm(1, array.svm.at(0))?;
    let expected: Vec<_> = (0..LENGTH).map(|i| array.svm.at(i) as u64).collect();
    t.verify(&kernel, &Range::items(LENGTH), &[], &expected)
}

fn copy(t: &Bench) -> Result {
    let (from, mut to) = (Array::new(t)?, Array::new(t)?);
    enqueue!(clEnqueueSVMMemcpy(t.queue.raw(), CL_BLOCKING, to.svm.at(9), from.svm.at(40), 400))?;
    to.expected[9..109].copy_from_slice(&from.expected[40..140]);
    to.check()
}

fn fill(t: &Bench) -> Result {
    let mut array = Array::new(t)?;
    let pattern = t.random::<u32>(4);
    enqueue!(clEnqueueSVMMemFill(
        t.queue.raw(),
        array.svm.at(8),
        pattern.as_ptr().cast(),
        16,
        320
    ))?;
    array.expected[8..88].copy_from_slice(&pattern.repeat(20));
    array.check()
}

fn alignment(t: &Bench) -> Result {
    let largest = if t.is_embedded() { 64 } else { 128 };
    let mut held = Vec::new();
    for asked in [0, 4, 16, 64, 0, 32] {
        let svm = Svm::<u8>::new(&t.context, &t.queue, CL_MEM_READ_WRITE, 5, asked)?;
        let needed = if asked == 0 { largest } else { asked as usize };
        let address = svm.at(0) as usize;
        ensure!(address.is_multiple_of(needed), "alignment {asked} gave the address {address:#x}");
        held.push(svm);
    }
    Ok(())
}

fn migrate(t: &Bench) -> Result {
    let array = Array::new(t)?;
    let pointers = [array.svm.at(0).cast_const()];
    for flags in [0, CL_MIGRATE_MEM_OBJECT_HOST] {
        enqueue!(clEnqueueSVMMigrateMem(t.queue.raw(), 1, pointers.as_ptr(), null(), flags))?
            .wait()?;
    }
    array.check()
}

fn fine_grain_buffer(t: &Bench) -> Result {
    let svm = allocate(t, CL_MEM_SVM_FINE_GRAIN_BUFFER, LENGTH)?;
    let mut expected = t.random(LENGTH);
    svm.unmapped(|content| content.copy_from_slice(&expected));
    increment_on_device(t, svm.at(0), LENGTH)?;
    increment(&mut expected);
    svm.unmapped(|content| elements(&expected, content))
}

fn fine_grain_system(t: &Bench) -> Result {
    let mut expected = t.random::<u32>(LENGTH);
    let mut ordinary = expected.clone();
    increment_on_device(t, ordinary.as_mut_ptr().cast(), LENGTH)?;
    increment(&mut expected);
    elements(&expected, &ordinary)
}

fn atomics(t: &Bench) -> Result {
    const ITEMS: u32 = 1 << 16;
    let svm = allocate::<u32>(t, CL_MEM_SVM_FINE_GRAIN_BUFFER | CL_MEM_SVM_ATOMICS, 1)?;
    // SAFETY: the allocation is aligned, outlives the reference, and is only accessed atomically.
    let count = unsafe { AtomicU32::from_ptr(svm.at(0).cast()) };
    count.store(0, Ordering::SeqCst);
    let kernel = t.kernel(&Source::section(KERNELS, "count").modern())?;
    kernel.set_svm(0, svm.at(0))?;
    let event = t.queue.launch(&kernel, &Range::items(ITEMS as usize), &[])?;
    t.queue.flush()?;
    // The host joins in once the device has begun, so that the two contend.
    let begun = || Ok(count.load(Ordering::Relaxed) > 0 || event.status()? <= CL_COMPLETE);
    eventually(Duration::from_secs(5), Duration::from_micros(50), begun)?;
    for _ in 0..ITEMS {
        count.fetch_add(1, Ordering::Relaxed);
    }
    event.wait()?;
    equal("increments by host and device", 2 * ITEMS, count.load(Ordering::SeqCst))
}
