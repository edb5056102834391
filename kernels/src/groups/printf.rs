//! A kernel's `printf`, caught on this process's standard output.

use super::prelude::*;
use std::io::{Read, Seek};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};

/// A test's name, the format, the arguments, and the line that they print.
#[rustfmt::skip]
const TABLE: &[[&str; 4]] = &[
    ["integers", "%d %i %u %x %X %o", "-seven, seven, seven, 6 * seven, 6 * seven, 2 * seven", "-7 7 7 2a 2A 16"],
    ["flags_and_widths", "%5d|%-5d|%05d|%+d|%#x|%.3d", "seven, seven, seven, seven, seven, seven", "    7|7    |00007|+7|0x7|007"],
    ["floats", "%f %.2f %e %g", "seven * 0.5f, seven * 0.25f, seven * 128.0f, seven * 0.125f", "3.500000 1.75 8.960000e+02 0.875"],
    ["characters_and_strings", "%c %s %5s %.2s 100%%", "'A' + seven, \"text\", \"ab\", \"xyz\"", "H text    ab xy 100%"],
    ["integer_vector", "%v4hld", "(int4)(1, 2, 3, seven)", "1,2,3,7"],
    ["byte_vector", "%v2hhx", "(uchar2)(255, seven)", "ff,7"],
    ["float_vector", "%.1v2hlf", "(float2)(0.5f, seven)", "0.5,7.0"],
];

/// Tells the kernel's lines from whatever else the driver prints.
const PREFIX: &str = "printed: ";

pub fn tests() -> Vec<Test> {
    let tabled = TABLE.iter().map(|&[name, format, arguments, line]| {
        Test::new(name, move |t| {
            equal("output", vec![line.to_owned()], lines(&print(t, format, arguments, 1)?.0)?)
        })
    });
    tabled.chain(tests![every_work_item, returns_zero]).collect()
}

/// Returns what was printed, and what each call returned.
fn print(t: &Bench, format: &str, arguments: &str, items: usize) -> Result<(String, Vec<i32>)> {
    let source = Source::section(include_str!("printf.cl"), "print");
    let kernel =
        t.kernel(&source.define("ARGUMENTS", format!("\"{PREFIX}{format}\\n\", {arguments}")))?;
    let run = || {
        let returned = t.compute(&kernel, &Range::items(items), &[&7i32], items)?;
        t.queue.finish().map(|()| returned)
    };
    let (returned, output) = capture(run)
        .map_err(|error| Stop::NotRun(format!("standard output cannot be captured: {error}")))?;
    Ok((output, returned?))
}

fn lines(output: &str) -> Result<Vec<String>> {
    let lines = output.lines().filter_map(|line| Some(line.split_once(PREFIX)?.1.to_owned()));
    let lines: Vec<_> = lines.collect();
    ensure!(!lines.is_empty(), "no line starts with {PREFIX:?}; the output is {output:?}");
    Ok(lines)
}

fn every_work_item(t: &Bench) -> Result {
    each_once(&print(t, "%d", "me + 10", 32)?.0, (10..42).map(|n| n.to_string()).collect())
}

/// Work-items print in any order, and may even print into each other's lines.
fn each_once(output: &str, expected: Vec<String>) -> Result {
    let sorted = |text: &str| {
        let mut bytes = text.as_bytes().to_vec();
        bytes.sort_unstable();
        bytes
    };
    let whole: String = expected.iter().map(|line| format!("{PREFIX}{line}\n")).collect();
    if sorted(output) == sorted(&whole) {
        return Ok(());
    }
    let mut lines = lines(output)?;
    lines.sort();
    elements(&expected, &lines)
}

fn returns_zero(t: &Bench) -> Result {
    let (output, returned) = print(t, "%d", "seven", 1)?;
    lines(&output)?;
    equal("what printf returned", vec![0], returned)
}

fn capture<R>(run: impl FnOnce() -> R) -> std::io::Result<(R, String)> {
    /// Puts standard output back even after a panic, since the markers go there.
    struct Restore(OwnedFd);
    impl Drop for Restore {
        fn drop(&mut self) {
            let _ = redirect(self.0.as_fd());
        }
    }
    let mut file = tempfile::tempfile()?;
    let restore = Restore(std::io::stdout().as_fd().try_clone_to_owned()?);
    redirect(file.as_fd())?;
    let result = run();
    drop(restore);
    let mut output = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut output)?;
    Ok((result, String::from_utf8_lossy(&output).into()))
}

/// Makes `target` standard output, after flushing what C has buffered for the old one.
fn redirect(target: BorrowedFd) -> std::io::Result<()> {
    // SAFETY: fflush(NULL) flushes all streams, and both descriptors are open.
    let duplicated = unsafe {
        libc::fflush(null_mut());
        libc::dup2(target.as_raw_fd(), libc::STDOUT_FILENO)
    };
    if duplicated < 0 { Err(std::io::Error::last_os_error()) } else { Ok(()) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_may_be_mixed_but_not_lost() {
        let allowed = |output| each_once(output, vec!["1".into(), "2".into()]).is_ok();
        assert!(allowed("printed: printed: 21\n\n"));
        assert!(allowed("a driver's remark\nprinted: 2\nprinted: 1\n"));
        assert!(!allowed("printed: 1\n"));
        assert!(!allowed("printed: 1\nprinted: 1\n"));
    }
}
