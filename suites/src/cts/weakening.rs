//! The arguments that make a binary's tests check less than they otherwise would.

use super::invocation::Invocation;
use super::options::IMAGE_BINARIES;

/// How many elements the harness gives each test, unless a last number says otherwise.
const DEFAULT_ELEMENTS: u32 = 0x4000;

impl Invocation {
    pub fn is_weakened(&self) -> bool {
        let letters = match self.binary() {
            "bruteforce" => "wldfgrcz123468",
            "contractions" if self.has("-z") => "z",
            "conversions" => "wldhz123468",
            "half" => "wd",
            "select" => "w",
            _ => "",
        };
        self.has_letter(letters)
            || self.arguments.iter().any(|word| weakens(self.binary(), word))
            || self.has_a_reducing_number()
    }

    fn has_a_reducing_number(&self) -> bool {
        let mut rest = self.sorted_arguments().rest;
        rest.pop_if(|word| *word == "randomize");
        match self.binary() {
            // Its numbers pick whole tests.
            "bruteforce" => false,
            // Its numbers pick a range of cases, all of which share one result.
            "conversions" => rest.iter().any(|word| word.parse::<u32>().is_ok()),
            _ => {
                let elements = rest.last().and_then(|word| word.parse().ok());
                elements.is_some_and(|count| (1..DEFAULT_ELEMENTS).contains(&count))
            }
        }
    }
}

fn weakens(binary: &str, word: &str) -> bool {
    if let Some(scenarios) = word.strip_prefix("--invalid-object-scenarios=") {
        return !scenarios.contains("nullptr");
    }
    match (binary, word) {
        (_, "-w" | "--wimpy")
        | ("allocations", "do_not_execute" | "do_not_force_fill")
        | ("c11_atomics", "-host" | "-oldAPI" | "-useHostPtr")
        | ("c11_atomics", "-noGlobalVariables" | "-noGenericAddressSpace")
        | ("c11_atomics", "-internalIterations" | "-maxDeviceThreads")
        | ("device_execution", "-kernelName")
        | ("image_streams", "read" | "write" | "read_write" | "no_offsets")
        | ("image_streams", "NORMALIZED" | "UNNORMALIZED")
        | ("thread_dimensions", "-n" | "-x")
        | ("vulkan", "--disableDeviceLocal") => true,
        ("allocations", _) => {
            word.strip_suffix('%').is_some_and(|share| share.parse().is_ok_and(|n: u32| n < 100))
        }
        _ => IMAGE_BINARIES.contains(&binary) && picks_formats(word),
    }
}

/// A data type, a channel type or order, or an address mode. The CTS's own lists name a filter, and
/// a memory flag changes how the same cases run.
fn picks_formats(word: &str) -> bool {
    let keeps_all = word.starts_with("CL_FILTER_") || word.starts_with("CL_MEM_");
    ["int", "uint", "float"].contains(&word) || (word.starts_with("CL_") && !keeps_all)
}
