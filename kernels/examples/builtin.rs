//! Runs the built-in suite on the first device that the loader shows, without the rest of `farm`.
//!
//! ```text
//! builtin list             the tests, with their claims
//! builtin probe LIBRARY    the driver's devices, as JSON
//! builtin canary LIBRARY
//! builtin run LIBRARY [NAME-OR-GROUP...]
//! ```
//!
//! `BUILTIN_DEVICE_INDEX` and `BUILTIN_DEVICE_NAME` pick another device, `BUILTIN_SEED` other inputs.

use farm_kernels::{Selection, canary, catalogue, probe, run};
use std::error::Error;

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match &arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["list"] => {
            for test in catalogue() {
                println!("{}\t{}", test.full_name(), test.claims.join(" "));
            }
        }
        ["probe", library] => println!("{}", serde_json::to_string_pretty(&probe(library)?)?),
        ["canary", library] => canary(&selection(library)?).result?,
        ["run", library, wanted @ ..] => {
            run(&selection(library)?, &expand(wanted), &mut std::io::stdout())?
        }
        _ => Err("usage: builtin list | probe LIBRARY | canary LIBRARY | run LIBRARY [TEST...]")?,
    }
    Ok(())
}

fn selection(library: &str) -> Result<Selection, Box<dyn Error>> {
    let first = probe(library)?.devices.into_iter().next().ok_or("the driver has no device")?;
    let number = |name| std::env::var(name).map_or(Ok(0), |text| text.parse());
    Ok(Selection {
        platform_index: first.platform_index,
        index: number("BUILTIN_DEVICE_INDEX")?,
        device_name: std::env::var("BUILTIN_DEVICE_NAME").unwrap_or(first.name),
        seed: number("BUILTIN_SEED")?,
    })
}

/// Replaces each group by its tests; nothing at all stands for the whole suite.
fn expand(wanted: &[&str]) -> Vec<String> {
    let tests = catalogue();
    if wanted.is_empty() {
        return tests.iter().map(|test| test.full_name()).collect();
    }
    let names = |word: &&str| {
        let group: Vec<_> =
            tests.iter().filter(|t| t.group == *word).map(|t| t.full_name()).collect();
        if group.is_empty() { vec![(*word).to_owned()] } else { group }
    };
    wanted.iter().flat_map(names).collect()
}
