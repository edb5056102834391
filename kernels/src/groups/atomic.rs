//! Atomic operations under contention.

use super::prelude::*;
use crate::numeric::Integer;

const KERNELS: &str = include_str!("atomic.cl");
const ITEMS: usize = 2048;
const DEVICE_SCOPE: &[&str] = &["__opencl_c_atomic_scope_device"];

/// A statement on the word at `P`, and what it makes of that word and `x`.
type Operation = (&'static str, fn(i128, i128) -> i128);

const BASE: &[Operation] = &[
    ("ATOM(add)(P, x)", |word, x| word + x),
    ("ATOM(sub)(P, x)", |word, x| word - x),
    ("ATOM(inc)(P)", |word, _| word + 1),
    ("ATOM(dec)(P)", |word, _| word - 1),
    (
        "for (T old = 0, seen; (seen = ATOM(cmpxchg)(P, old, old ^ x)) != old;) old = seen",
        |word, x| word ^ x,
    ),
];

const EXTENDED: &[Operation] = &[
    ("ATOM(min)(P, x)", i128::min),
    ("ATOM(max)(P, x)", i128::max),
    ("ATOM(and)(P, x | 0x0ff0)", |word, x| word & (x | 0x0ff0)),
    ("ATOM(or)(P, x & 0x0ff0)", |word, x| word | x & 0x0ff0),
    ("ATOM(xor)(P, x)", |word, x| word ^ x),
];

pub fn tests() -> Vec<Test> {
    let mut tests = tests![
        core_functions => |t| core(t, Integer::UINT, &[BASE, EXTENDED].concat()),
        signed_extremes => |t| core(t, Integer::INT, &EXTENDED[..2]),
        increment_returns_old_value => |t| core_tickets(t, "atomic_inc(word)"),
        exchange_loses_nothing => |t| core_tickets(t, "atomic_xchg(word, me + 1)"),
        explicit_relaxed.since(2, 0) => |t| fetch_add(t, "relaxed", "work_group"),
        explicit_compare_exchange.since(2, 0),
        device_scope.claims(DEVICE_SCOPE) => |t| fetch_add(t, "relaxed", "device"),
        all_devices_scope.claims(&["__opencl_c_atomic_scope_all_devices"]) =>
            |t| fetch_add(t, "relaxed", "all_svm_devices"),
        acquire_release.claims(&["__opencl_c_atomic_order_acq_rel"]) =>
            |t| fetch_add(t, "acq_rel", "work_group"),
        sequentially_consistent.claims(&["__opencl_c_atomic_order_seq_cst"]) =>
            |t| fetch_add(t, "seq_cst", "work_group"),
        float_add.claims(&["__opencl_c_ext_fp32_global_atomic_add"]),
    ];
    let extensions: [(_, _, &[bool], _); 6] = [
        ("cl_khr_global_int32_base_atomics", 32, &[false], BASE),
        ("cl_khr_global_int32_extended_atomics", 32, &[false], EXTENDED),
        ("cl_khr_local_int32_base_atomics", 32, &[true], BASE),
        ("cl_khr_local_int32_extended_atomics", 32, &[true], EXTENDED),
        ("cl_khr_int64_base_atomics", 64, &[false, true], BASE),
        ("cl_khr_int64_extended_atomics", 64, &[false, true], EXTENDED),
    ];
    for (extension, bits, spaces, operations) in extensions {
        let name = extension.trim_start_matches("cl_khr_").trim_end_matches("_atomics");
        let body = move |t: &Bench| {
            let source = Source::section(KERNELS, "operations")
                .define("ATOM(name)", "atom_##name")
                .enable(extension);
            let kind = Integer { bits, signed: false };
            spaces.iter().try_for_each(|&local| contend(t, source.clone(), kind, local, operations))
        };
        tests.push(Test::new(name, body).claims(&[extension]));
    }
    tests
}

fn contend(
    t: &Bench,
    source: Source,
    kind: Integer,
    local: bool,
    operations: &[Operation],
) -> Result {
    let statements = (0..)
        .zip(operations)
        .map(|(n, (text, _))| format!("{};", text.replace("(P", &format!("(p + {n}"))));
    let source = source
        .define("T", kind.name())
        .define("COUNT", operations.len())
        .define("OPERATIONS", statements.collect::<String>());
    let kernel = t.kernel(&if local { source.define("LOCAL", 1) } else { source })?;
    let size = t.group_size(&kernel)?;
    let items = if local { size } else { 8 * size };
    let bytes = kind.bits as usize / 8;
    let values = |memory: &[u8]| -> Vec<i128> {
        let value = |word: &[u8]| match bytes {
            4 => bytemuck::pod_read_unaligned::<u32>(word).into(),
            _ => bytemuck::pod_read_unaligned::<u64>(word).into(),
        };
        memory.chunks(bytes).map(|word| kind.wrap(value(word))).collect()
    };
    let (input, seeds) = (t.random::<u8>(items * bytes), t.random::<u8>(operations.len() * bytes));
    let buffers = [t.buffer(&seeds)?, t.buffer(&input)?, t.buffer(&seeds)?];
    kernel.set_all(&[&buffers[0], &buffers[1], &buffers[2]])?;
    t.launch(&kernel, &Range::grouped(items, size))?;
    let results = values(&t.queue.read(&buffers[0], 0, seeds.len())?);
    for (((text, apply), seed), actual) in operations.iter().zip(values(&seeds)).zip(results) {
        let expected = values(&input).into_iter().fold(seed, |word, x| kind.wrap(apply(word, x)));
        equal(
            format!("{text} in {} memory", if local { "local" } else { "global" }),
            expected,
            actual,
        )?;
    }
    Ok(())
}

fn core(t: &Bench, kind: Integer, operations: &[Operation]) -> Result {
    has_core(t)?;
    let source = Source::section(KERNELS, "operations").define("ATOM(name)", "atomic_##name");
    contend(t, source, kind, false, operations)
}

/// 32-bit atomics are optional in the embedded profile before 2.0.
fn has_core(t: &Bench) -> Result {
    require!(
        !t.is_embedded() || t.has("cl_khr_global_int32_extended_atomics"),
        "the device has no 32-bit atomics"
    );
    Ok(())
}

/// Every value that the word ever holds, 0 up to the number of work-items, must be seen once.
fn tickets(t: &Bench, source: Source, one_group: bool) -> Result {
    let kernel = t.kernel(&source)?;
    let size = t.group_size(&kernel)?;
    let items = if one_group { size } else { ITEMS.next_multiple_of(size) };
    let word = t.buffer(&[0u32])?;
    let mut seen: Vec<u32> = t.compute(&kernel, &Range::grouped(items, size), &[&word], items)?;
    seen.extend(t.queue.read::<u32>(&word, 0, 1)?);
    seen.sort_unstable();
    within(
        "the values that the word held, sorted",
        elements(&(0..=items as u32).collect::<Vec<_>>(), &seen),
    )
}

fn ticket(word: &str, take: &str) -> Source {
    Source::section(KERNELS, "ticket").define("WORD", word).define("TAKE", take)
}

fn core_tickets(t: &Bench, take: &str) -> Result {
    has_core(t)?;
    tickets(t, ticket("uint", take), false)
}

fn fetch_add(t: &Bench, order: &str, scope: &str) -> Result {
    let take =
        format!("atomic_fetch_add_explicit(word, 1, memory_order_{order}, memory_scope_{scope})");
    tickets(t, ticket("atomic_uint", &take).modern(), scope == "work_group")
}

fn explicit_compare_exchange(t: &Bench) -> Result {
    let take = "0; uint old = 0; while (!atomic_compare_exchange_weak_explicit(word, &old, old + 1, \
                memory_order_relaxed, memory_order_relaxed, memory_scope_work_group)); out[me] = old";
    tickets(t, ticket("atomic_uint", take).modern(), true)
}

fn float_add(t: &Bench) -> Result {
    let kernel = t.kernel(&Source::section(KERNELS, "float_add").modern())?;
    let (size, sum) = (t.group_size(&kernel)?, t.buffer(&[1f32])?);
    kernel.set(0, &sum)?;
    t.launch(&kernel, &Range::grouped(size, size))?;
    t.expect(&sum, &[1.0 + size as f32 / 2.0])
}
