//! Plays a binary of the Khronos CTS, and its faults, from a script: for tests and benchmarks.
//!
//! Link or copy it to `api/test_api`, say, and write `api/test_api.script`. It follows the
//! harness's rules for arguments, prints its lines, and buffers them as C does for a pipe.
//!
//! # The script
//! One test a line, in the order in which they run: a name, a colon, and actions with `;` between
//! them. A test passes unless an action says otherwise. `#` starts a line of comment.
//!
//! ```text
//! @start: device Stand-in GPU
//! plain
//! slow: sleep 200
//! flaky: fail wrong sum if every 2 flaky.count
//! second_card: crash if env CL_DEVICE_INDEX=1 and not exists repaired
//! ```
//!
//! Three names are no tests, and may stand on several lines: `@start` acts before the arguments
//! are read (so in listings too), `@init` after the header, and `@exit` after the summary. In
//! `@init`, `skip` and `fail` end the whole binary. A relative FILE is relative to the script.
//!
//! | action | what it does |
//! |---|---|
//! | `pass`, `fail [TEXT]`, `skip [TEXT]` | sets the result; the last one wins |
//! | `crash`, `hang`, `exit CODE` | at once; the first two lose what is buffered |
//! | `status CODE` | the exit status, whatever the results: `fail; status 0` |
//! | `crash-on-release`, `finish-fails` | after the result line: a crash, or `clFinish failed` |
//! | `crash-at-exit`, `hang-at-exit` | after the summary |
//! | `sleep MS`, `await FILE` | waits for a time, or until the file exists |
//! | `touch FILE`, `remove FILE` | creates or removes the file |
//! | `pid FILE` | writes the process's id to the file |
//! | `record FILE` | appends `TEST PID CL_DEVICE_INDEX` to the file |
//! | `say TEXT`, `print BYTES`, `print-line BYTES` | a line; that much in short lines; or in one |
//! | `flush` | lets out what is buffered |
//! | `invalid-utf8`, `escapes`, `environment` | bad bytes; terminal escapes; `NAME=VALUE` lines |
//! | `child [FILE]`, `daemon [FILE]` | leaves a process that holds the pipe, and writes its id; `daemon` has its own session |
//! | `scratch NAME` | creates the file in `TMPDIR`, and fails if it was there |
//! | `write MB` | leaves a file that large in `TMPDIR`, and fails without a cause if it cannot |
//! | `allocate MB` | fills that much memory, and keeps it |
//! | `usage` | prints the usage and exits 0; in `@init`, listing still works |
//! | `device NAME` | in `@start`: the header's device, in place of asking OpenCL |
//! | `old`, `unlisted` | in `@start`: no `--list` and no device type `all`; `unlisted` has no names in the usage either |
//!
//! An action may end in `if CONDITION`, with `and` between several and `not` before any.
//!
//! | condition | holds |
//! |---|---|
//! | `every N FILE` | each Nth time that it is asked, counted in the file |
//! | `first N FILE` | the first N times |
//! | `after TEST` | if that test has run in this process |
//! | `beside TEST [MS]` | if that test of this script is running elsewhere, or starts within MS |
//! | `env NAME[=VALUE]` | if the variable is set, or has that value |
//! | `driver NAME` | if an agent runs it on its driver of this name |
//! | `exists FILE` | if the file exists |

mod actions;
mod conditions;
mod harness;
mod script;

fn main() {
    let mut arguments = std::env::args();
    let program = arguments.next().unwrap_or_default();
    let outcome = script::Script::beside(&program).and_then(|script| {
        harness::run(&mut actions::StandIn::new(&script), &program, arguments.collect())
    });
    std::process::exit(outcome.unwrap_or_else(|error| {
        eprintln!("ERROR: stand-in {program}: {error}");
        99
    }));
}

type Fallible<T = ()> = Result<T, Box<dyn std::error::Error>>;
