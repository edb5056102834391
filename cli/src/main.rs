//! The `farm` command.

mod args;
mod client;
mod commands;
mod earlier_reports;
mod exit;
mod pipeline;
mod progress;
mod session;
mod signals;
mod terminal;

use args::Cli;
use clap::FromArgMatches;
use exit::{Exit, Failure};
use std::process::ExitCode;

/// The coordinator frees on one thread much of what it allocates on another, which glibc's
/// allocator is slow at.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    // Before any thread or parser: these run once for each test process.
    if std::env::args_os().nth(1).is_some_and(|word| word == "internal") {
        return farm_agent::run_internal(&std::env::args().skip(2).collect::<Vec<_>>());
    }
    let parsed = args::command().try_get_matches().and_then(|all| Cli::from_arg_matches(&all));
    if !parsed.as_ref().is_err_and(|error| !error.use_stderr())
        && let Err(failure) = earlier_reports::remove(&Vec::from_iter(std::env::args_os()))
    {
        return failure.report().into();
    }
    let cli = match parsed {
        Ok(cli) => cli,
        Err(error) => {
            let _ = error.print();
            return if error.use_stderr() { Exit::Usage } else { Exit::Success }.into();
        }
    };
    terminal::set_log_format(cli.place.log_format);
    let run = || {
        // The work is in other processes; more threads would only cost an idle agent memory.
        let threads = std::thread::available_parallelism().map_or(2, |cores| cores.get().min(4));
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(threads)
            .enable_all()
            .build()?;
        let exit = runtime.block_on(commands::execute(cli));
        runtime.shutdown_background();
        exit
    };
    run().unwrap_or_else(Failure::report).into()
}
