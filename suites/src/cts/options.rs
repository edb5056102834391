//! Tells a row's options from the words that select tests, as each binary's parser does.

use super::invocation::{Invocation, takes_a_path};
use regex::Regex;
use std::sync::LazyLock;

/// A row's arguments, each kind in its original order.
pub struct Arguments<'a> {
    /// Known to mean the same for a test alone as among the others.
    pub options: Vec<&'a str>,
    /// Names, wildcards, and whatever is not understood.
    pub rest: Vec<&'a str>,
}

const HARNESS_VALUES: &[&str] =
    &["--compilation-mode", "--compilation-cache-mode", "-t", "--num-threadpool-threads"];

const HARNESS_FLAGS: &str = "-w|--wimpy|-m|--disable-threadpool|--disable-spirv-validation\
                             |--invalid-object-scenarios=.+";

const IMAGE_FLAGS: &str = "small_images|max_images|use_pitches|test_mipmaps|debug_trace|u?int|float\
                           |read|write|read_write|rounding|no_offsets|local_samplers|extra_validate\
                           |(UN)?NORMALIZED|NEAREST|LINEAR|[A-Z]+_HOST_PTR|CL_[A-Z][A-Za-z0-9_]*";

/// Left out on purpose: what ties tests together (`bruteforce -s`, ranges of test numbers), and
/// what must stand last (`randomize`, an element count, the options of `c11_atomics`).
const OWN_FLAGS: &[(&[&str], &str)] = &[
    (&["allocations"], "single|multiple|[1-9][0-9]*|[0-9]+%|do_not_force_fill|do_not_execute"),
    (&["bruteforce"], r"-([abcdefglmrvwz12348]|16|\[[0-9]+\])+"),
    (&["computeinfo"], "-v"),
    (&["contractions"], "-z|-s[0-9]+"),
    (&["conversions"], r"-([almwz12348]|16|\[[0-9]+\])+"),
    (&["half", "select"], r"-([drw]|\[[0-9]+\])+"),
    (&["spirv_new"], "--skip-spirv-version-check"),
    (IMAGE_BINARIES, IMAGE_FLAGS),
];

pub const IMAGE_BINARIES: &[&str] = &[
    "cl_copy_images",
    "cl_fill_images",
    "cl_get_info",
    "cl_read_write_images",
    "image_streams",
    "kernel_image_methods",
    "samplerless_reads",
];

fn whole_word(pattern: &str) -> Regex {
    Regex::new(&format!("^({pattern})$")).expect("valid")
}

/// Whether the binary takes this word for itself, so that it cannot name a test.
pub fn is_flag(binary: &str, word: &str) -> bool {
    static HARNESS: LazyLock<Regex> = LazyLock::new(|| whole_word(HARNESS_FLAGS));
    static OWN: LazyLock<Vec<Regex>> =
        LazyLock::new(|| OWN_FLAGS.iter().map(|(_, pattern)| whole_word(pattern)).collect());
    let own = OWN_FLAGS.iter().position(|(binaries, _)| binaries.contains(&binary));
    (word.starts_with('-') && HARNESS.is_match(word)) || own.is_some_and(|i| OWN[i].is_match(word))
}

pub fn takes_a_value(binary: &str, word: &str, next: &str) -> bool {
    // In older builds, `-t` is a plain switch of these two, so a test's name may follow it.
    let is_switch =
        word == "-t" && ["half", "conversions"].contains(&binary) && next.parse::<u32>().is_err();
    (HARNESS_VALUES.contains(&word) && !is_switch)
        || takes_a_path(word)
        || (binary == "thread_dimensions" && ["-n", "-b", "-x"].contains(&word))
}

impl Invocation {
    pub fn sorted_arguments(&self) -> Arguments<'_> {
        let mut sorted = Arguments { options: Vec::new(), rest: Vec::new() };
        let mut words = self.arguments.iter().map(String::as_str).peekable();
        while let Some(word) = words.next() {
            if let Some(value) = words.next_if(|next| takes_a_value(self.binary(), word, next)) {
                sorted.options.extend([word, value]);
            } else if is_flag(self.binary(), word) {
                sorted.options.push(word);
            } else {
                sorted.rest.push(word);
            }
        }
        sorted
    }

    /// Whether one of these letters stands in a group of switches, such as `-vw` or `-[8]w`.
    pub fn has_letter(&self, letters: &str) -> bool {
        let groups = self.arguments.iter().filter_map(|word| word.strip_prefix('-'));
        let groups = groups.filter(|group| !group.starts_with('-'));
        let mut outside_brackets = groups.flat_map(|group| group.split(['[', ']']).step_by(2));
        outside_brackets.any(|switches| switches.contains(|letter| letters.contains(letter)))
    }

    /// Whether the harness finds `all` where it looks for a device type.
    pub fn ends_in_all(&self) -> bool {
        let mut rest = self.sorted_arguments().rest;
        if self.binary() == "conversions" {
            // It puts an `all` of its own in front of its cases.
            return rest.iter().all(|word| word.starts_with(|c: char| c == '-' || c.is_numeric()));
        }
        rest.pop_if(|word| *word == "randomize");
        rest.pop_if(|word| word.parse::<i64>().is_ok());
        rest.last() == Some(&"all")
    }
}
