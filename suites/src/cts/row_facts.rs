//! What clients need to know of a row, to read and write the CTS's own files.

use super::invocation::Invocation;
use super::list::ListRow;
use farm_model::CtsRow;

/// Options with a value that keep a row from being split, and so are not among its sorted ones.
const OTHER_VALUES: &[&str] =
    &["--num-worker-threads", "-kernelName", "-internalIterations", "-maxDeviceThreads"];

impl ListRow {
    pub fn facts(&self) -> CtsRow {
        let (mut options, picks) = self.invocation.options_and_picks();
        options.sort();
        CtsRow {
            name: self.name.clone(),
            binary: self.invocation.file_name().into(),
            options: options.join(" "),
            weakened: self.invocation.is_weakened(),
            picks: picks.join(" "),
        }
    }
}

impl Invocation {
    /// Each option with its value, spelled as the harness records it; and the words that pick tests.
    fn options_and_picks(&self) -> (Vec<String>, Vec<&str>) {
        let (mut options, mut picks) = (Vec::new(), Vec::new());
        let mut words = self.arguments.iter().map(String::as_str).peekable();
        while let Some(word) = words.next() {
            let is_value = |next: &&str| {
                OTHER_VALUES.contains(&word)
                    || super::options::takes_a_value(self.binary(), word, next)
            };
            match (word, words.next_if(is_value)) {
                (_, Some(value)) => options.push(format!("{word} {value}")),
                ("-w", _) => options.push("--wimpy".into()),
                ("-m", _) => options.push("--disable-threadpool".into()),
                ("all" | "randomize", _) => {}
                _ if word.starts_with('-') || super::options::is_flag(self.binary(), word) => {
                    options.push(word.into());
                }
                // It parses its cases itself, and records them as options.
                _ if self.binary() == "conversions" && word.parse::<u32>().is_err() => {
                    options.push(word.into());
                }
                _ => picks.push(word),
            }
        }
        (options, picks)
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn options_are_as_the_harness_records_them() {
        for (command, options, picks) in [
            ("test_allocations single 5 all", "5 single", ""),
            ("test_bruteforce exp -w -1", "--wimpy -1", "exp"),
            (
                "test_cl_copy_images small_images --num-worker-threads 2 1D",
                "--num-worker-threads 2 small_images",
                "1D",
            ),
            ("test_conversions uchar_char -w", "--wimpy uchar_char", ""),
            ("test_thread_dimensions full*", "", "full*"),
        ] {
            let (options_found, picks_found) = {
                let row: super::Invocation = command.parse().unwrap();
                let row =
                    super::ListRow { name: "Row".into(), only_for: None, invocation: row }.facts();
                (row.options, row.picks)
            };
            assert_eq!((&*options_found, &*picks_found), (options, picks));
        }
    }
}
