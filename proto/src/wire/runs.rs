//! Conversions for `runs.proto`.

use super::Wire;
use crate::v1;
use farm_model::{DEFAULT_DEVICE_WAIT, DEFAULT_RETRIES, Labels, RunId, RunSpec, Tally};
use farm_results::{
    Age, Change, Flakiness, HistoryEntry, Past, Reference, Signature, Status, TestResult,
};

enumeration!(Expected {
    Pass,
    Fail,
    Crash,
    Timeout,
    AnyFailure,
    Missing,
    Warn,
    CrashAtExit,
    TimeoutAtExit
});
enumeration!(Change, Change { NoReference, Regression, Fix, Other, Unchanged });
enumeration!(RunState { Running, Finished, Cancelled });
enumeration!(Verdict {
    NotRun,
    Pass,
    Warn,
    Skip,
    Fail,
    Crash,
    Timeout,
    ExpectedFail,
    UnexpectedImprovement,
    Flake,
    KnownFlake
});
enumeration!(Purpose { Company, Scheduled, Confirm, Again, Alone, Twin, Beside });
enumeration!(Standing { Void, Valid, Superseded, Partial });

message!(ExpectationSet {
    target,
    baseline,
    skips,
    flakes,
    single_thread,
    skip_lines,
    flake_lines,
    baseline_notes,
    flake_notes,
    scope
});
message!(TestNames { tests, groups });
message!(SuiteEntry {
    origin, suite, list, prefix, include, fraction, fraction_start, timeout as timeout_us,
    expectations
});
message!(ImportedFile { name, device_name, tests });
message!(ImportedTest {
    suite, group, weakened, skipped_by_file, duration as duration_us, result, subtests, log
});
message!(ImportedResult { name, outcome, verdict, reason });
message!(Run {
    id,
    state,
    submitted_at,
    finished_at,
    suites,
    conformance,
    columns,
    notes,
    interrupted,
    labels,
    gate,
    base_for
});
message!(Labels { title, tags, submitter });
message!(Gate { base, is_driver, base_run, fault });
message!(ColumnId { run, number });
message!(Revision { name, digest, commit });
message!(BisectionStep { build, run, tries, failures, fault });
message!(Culprit { target, tests, first_bad, last_good, doubt });
message!(Column {
    name,
    target,
    driver_fingerprint,
    builds,
    devices,
    info,
    host,
    tests,
    skipped_by_file,
    tally,
    pushed,
    former_target,
    kernels,
    bottleneck,
    stands_for,
    variant,
    left_out,
    against,
    slowdown,
    imported
});
message!(Progress { column, tests, done, failed, time_left as time_left_us, waiting as waiting_us });
message!(Alert { column, test, verdict, reason });
message!(TestResult, v1::TestResult {
    suite, name, group, found_in, column, outcome, verdict, reason, duration as duration_us,
    weakened, claims, measurements, diagnosis, past, attempts, reference, sums_up, unconfirmed,
    signature, note
} |result| { change: result.cell().change().to_wire(), } |wire| {});
message!(Signature, v1::Signature { text, first_run, former, known_test, known_note });
boxed!(Signature, v1::Signature);
message!(Cluster {
    signature,
    tests,
    targets,
    failures,
    unexpected,
    regressions,
    new,
    first_run,
    note,
    shortest_test,
    shortest_target
});
message!(Attempt {
    id, device, purpose, standing, reading, started_at, duration as duration_us, slot, process,
    solo_arguments, crowded, usage
});
message!(Usage { cpu_time as cpu_time_us, peak_memory_bytes });
message!(Diagnosis { beside, alone, twin });
message!(farm_model::Count, v1::diagnosis::Count { unexpected, tries });
message!(HistoryEntry, v1::HistoryEntry {
    run, submitted_at, suite, column, driver_version, driver_fingerprint, outcome, verdict,
    duration as duration_us, weakened, measurements, driver_change
});
message!(Flakiness, v1::Flakiness { suite, test, target, flakes, results, last_flake });

by_hand!(
    Tally,
    Vec<v1::VerdictCount>,
    |tally| {
        let counts = tally.0.into_iter();
        counts.map(|(v, count)| v1::VerdictCount { verdict: v.to_wire(), count }).collect()
    },
    |wire| Tally(wire.into_iter().map(|c| (Wire::from_wire(c.verdict), c.count)).collect())
);

message!(Reference, v1::Reference { run, target } |reference| {
    outcome: reference.status.outcome.to_wire(),
    verdict: reference.status.verdict.to_wire(),
    weakened: reference.status.weakened,
    sums_up: !reference.status.counted,
    any_failure: reference.status.any_failure,
} |wire| {
    status: Status {
        outcome: Wire::from_wire(wire.outcome),
        verdict: Wire::from_wire(wire.verdict),
        weakened: wire.weakened,
        counted: !wire.sums_up,
        any_failure: wire.any_failure,
        ran: true,
        ..Status::default()
    }
});
boxed!(Reference, v1::Reference);

message!(Past, v1::Past { last_pass, changes } |past| {
    previous_run: past.previous.map(|(run, _)| run.0),
    previous_failed: past.previous.is_some_and(|(_, age)| age == Age::Old),
    previous_flaked: past.previous.is_some_and(|(_, age)| age == Age::Unknown),
} |wire| {
    previous: wire.previous_run.map(|run| match (wire.previous_failed, wire.previous_flaked) {
        (true, _) => (RunId(run), Age::Old),
        (_, true) => (RunId(run), Age::Unknown),
        _ => (RunId(run), Age::New),
    })
});

message!(RunSpec {
    listing, entries, tests, only, devices, each_device, timeout as timeout_us, max_fails, priority,
    seed, expectations, resumes, with_drivers, builds, picks, supersede, against, against_driver,
    budget as budget_us, variants
} |spec| {
    suites: spec.suites,
    retries: Some(spec.retries),
    repeat: spec.repeat,
    fraction: spec.fraction,
    device_wait_us: Some(spec.device_wait.to_wire()),
    labels: spec.labels.to_wire(),
} |wire| {
    suites: if wire.suites.is_empty() { RunSpec::default().suites } else { wire.suites },
    retries: wire.retries.unwrap_or(DEFAULT_RETRIES),
    repeat: wire.repeat.max(1),
    fraction: wire.fraction.max(1),
    device_wait: wire.device_wait_us.map_or(DEFAULT_DEVICE_WAIT, Wire::from_wire),
    labels: Labels { submitter: None, ..Wire::from_wire(wire.labels) },
    // The rest is for the coordinator alone to set.
    ..RunSpec::default()
});
