//! Conversions for `types.proto` and `lab.proto`.

use super::Wire;
use crate::v1;
use farm_model::CommandLine;
use std::collections::BTreeSet;

enumeration!(Outcome { NotRun, Pass, Warn, Skip, Fail, Crash, Timeout });
enumeration!(DeviceType { Custom, Cpu, Gpu, Accelerator });
enumeration!(Isolation { Process, None, Hardware });
enumeration!(Role { Viewer, Submitter, Pusher, Agent, Admin });

message!(DeviceInfo {
    platform_index,
    index,
    index_in_type,
    device_type,
    name,
    vendor,
    version,
    c_version,
    driver_version,
    profile,
    platform_name,
    platform_version,
    platform_profile,
    uuid,
    pci_address,
    extensions,
    features,
    limits,
    libraries,
    modules
});
message!(Device {
    id,
    driver,
    driver_fingerprint,
    target,
    hardware,
    slots,
    device_slots,
    info,
    out_of_service,
    build,
    stands_for,
    former_target,
    variant,
    out_since as out_since_at,
    holds
});
enumeration!(HoldKind { Drain, Reservation });
message!(DeviceHold { kind, name, by, reason, since as since_at, until as until_at });
message!(Variant { name, env, wrapper });
message!(Host { os, kernel, arch, cpu });
message!(Inventory {
    agent,
    farm_version,
    host,
    labels,
    suites,
    devices,
    driver_faults,
    allows_pushed,
    builds,
    borrowed,
    capacity,
    allow_env,
    variants,
    wrappers
});
message!(Capacity { cores, memory_mib });
message!(Needs { host_bound, threaded, cpu_percent, memory_mib, device_memory_mib });
message!(BuildId { name, arch, digest });
message!(HeldBuild { id, ready, fault });
message!(AgentStatus { inventory, online, last_seen as last_seen_at, power_cycles });
message!(PowerCycle { last_seen as last_seen_at, number, most_tries, started_at, ended_at, fault });
message!(Token { name, role, created_at });
message!(TestSpec {
    name, group, command, case, isolation, time_limit as time_limit_us,
    typical_duration as typical_duration_us, weakened, claims, obstacle, needs, pieces, coverage
});
message!(TestList { file_name, text });
message!(ListRequest { list, conformance });
message!(AttemptId { lease, position });
message!(Reading { outcome, reason, subtests, measurements, clue, backtrace, files });
message!(KeptFile { name, size });
message!(Backtrace { program, threads, missing });
boxed!(farm_model::Backtrace, v1::Backtrace);
message!(Thread { frames, count });
message!(Frame { function, module, offset, file, line });
message!(LogPart { offset, data });
message!(Subtest { name, outcome, reason });
message!(Measurement { name, value, detail, unit, higher_is_better });

by_hand!(Vec<String>, v1::Words, |words| v1::Words { words }, |wire| wire.words);
by_hand!(BTreeSet<String>, v1::Words, |set| v1::Words { words: set.to_wire() }, |wire| {
    Wire::from_wire(wire.words)
});

message!(Process {
    number, wall_time as wall_time_us, cpu_time as cpu_time_us, peak_memory_bytes
} |process| {
    program: process.command.program,
    arguments: process.command.arguments,
    directory: process.command.directory,
    environment: process.command.environment,
} |wire| {
    command: CommandLine {
        program: wire.program,
        arguments: wire.arguments,
        directory: wire.directory,
        environment: wire.environment,
    }
});
