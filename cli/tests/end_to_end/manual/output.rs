//! Compares what a command prints with what a guide shows, apart from what differs each time.

use crate::lab::Lab;
use regex::Regex;
use std::sync::LazyLock;

/// In a guide, this stands for any text.
pub const ELLIPSIS: char = '…';

type Rules = LazyLock<Vec<(Regex, &'static str)>>;

fn compile(rules: &[(&str, &'static str)]) -> Vec<(Regex, &'static str)> {
    rules.iter().map(|(pattern, new)| (Regex::new(pattern).unwrap(), *new)).collect()
}

fn apply(rules: &Rules, text: &str) -> String {
    rules.iter().fold(text.into(), |text, (pattern, new)| pattern.replace_all(&text, *new).into())
}

/// What the guides leave out, since it comes in any order or only at times.
static PASSING_REMARKS: Rules = LazyLock::new(|| {
    compile(&[
        (r"\r", ""),
        (r"(?m)^(base: )?\S+: \d+/\d+ done, .*\n", ""),
        (r"(?m)^(fail|crash|timeout|unexpected_improvement): .*\n", ""),
        (r"(?m)^\S+ ended last\.(.+\n)+", ""),
        (r"/(\S+/)?OpenCL-CTS/test_conformance", "/home/me/OpenCL-CTS/test_conformance"),
        (r"(?m)^.*: retries were cut short .*\n", ""),
        (r"(?m)^waiting for .*\n", ""),
        (r"(?m) +$", ""),
        (r"\n\n\n+", "\n\n"),
    ])
});

/// What the guides show, but is another on each machine or in each run.
static VARYING: Rules = LazyLock::new(|| {
    compile(&[
        (r"\s+", " "),
        (r"(\b[A-Z][a-z]{2} )?\d{4}-\d\d-\d\d[ T][\d:.]+(Z| CES?T)?|just now|\w+ ago", "DATE"),
        (r"\b(0x[0-9a-f]+|[0-9a-f]{12,})\b", "HEX"),
        (r"\b(\d+(\.\d+)?(ms|s|m|h))+\b", "TIME"),
        (r"\b[\d.]+ ?[KkMG]?i?B\b", "SIZE"),
        (r"time s [\d.]+", "time s MEASURED"),
        (r"\d+\.\d[\w.+-]*", "VERSION"),
        (r"\S+/(\w+)(@HEX)?/0", "HOST/$1/0"),
        (r"\S+: farm VERSION", "HOST: farm VERSION"),
        (r"\d+ (ready|tests? at once)", "JOBS"),
        (r"(consistent|too few tries to name a cause): it happened", "CAUSE"),
        (
            r"(,? and|,)? in (its one try|both tries|all \d+ tries) (together with other tests|with the device to itself|on another device of the same kind)",
            "",
        ),
        (r"farm (log|repro) (\d+) \S+ --target \S+", "farm $1 $2 QUICKEST"),
        (r"https?://\S+", "URL"),
        (r"\bpocl([/_])[a-z][a-z0-9-]*", "pocl${1}CPU"),
        (r"(test pocl/( rusticl/)?) \S+", "$1 CPU"),
    ])
});

/// As a guide would show it.
pub fn presentable(printed: &str, lab: &Lab) -> String {
    let home = lab.path("");
    let printed = printed.replace(home.to_str().unwrap().trim_end_matches('/'), "/home/me");
    let printed = apply(&PASSING_REMARKS, &printed);
    printed.trim_matches('\n').lines().flat_map(|line| [line, "\n"]).collect()
}

/// Where lines break makes no difference.
pub fn agrees(shown: &str, printed: &str) -> bool {
    let steady = |text: &str| apply(&VARYING, text).replace(' ', "");
    let parts = Vec::from_iter(shown.split(ELLIPSIS).map(|part| regex::escape(&steady(part))));
    Regex::new(&format!("^{}$", parts.join(".*"))).unwrap().is_match(&steady(printed))
}

#[test]
fn only_what_varies_may_differ() {
    let shown = "Run 1 took 2.1s\npocl/amd-epyc: 9 pass\n…\n3 failures\n";
    let printed = "Run 1 took 1m03s pocl/intel-xeon: 9 pass\nmore\n3 failures";
    assert!(agrees(shown, printed));
    for (right, wrong) in [("9 pass", "8 pass"), ("Run 1", "Run 2"), ("failures", "failures!")] {
        assert!(!agrees(shown, &printed.replace(right, wrong)), "{wrong}");
    }
    assert!(!agrees("", "error"));
}
