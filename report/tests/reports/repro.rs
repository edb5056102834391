//! Commands, as a real shell reads them.

use crate::sample::*;
use farm_model::{Attempt, CommandLine, Process, text};
use farm_report::repro;
use proptest::prelude::*;
use std::os::unix::fs::symlink;
use std::process::Command;

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn the_program_gets_exactly_what_it_got(said in AWKWARD, program in "sh|s=h") {
        let dir = tempfile::tempdir().unwrap();
        symlink("/bin/sh", dir.path().join(&program)).unwrap();
        let print = r#"printf '[%s|%s|%s]' "$0" "$V" "${OCL_ICD_FILENAMES-unset}""#;
        let arguments = |word: &str| vec!["-c".into(), print.into(), word.into()];
        let command = CommandLine {
            program: format!("./{program}"),
            arguments: arguments("batch"),
            directory: dir.path().to_str().unwrap().into(),
            environment: [("V".into(), said.clone())].into(),
        };
        let result = &saying(&said).results[0];
        let attempt = Attempt { solo_arguments: Some(arguments(&said)), ..result.attempts[0].clone() };
        let script = repro(&Default::default(), result, &attempt, &Process { command, ..Process::default() });
        prop_assert_eq!(text::printable_lines(&script), &*script);

        let output = Command::new("sh").args(["-c", &script]).env("OCL_ICD_FILENAMES", "x").output().unwrap();
        prop_assert_eq!(String::from_utf8_lossy(&output.stderr), "");
        let expected = format!("[{said}|{said}|unset][batch|{said}|unset]");
        prop_assert_eq!(String::from_utf8(output.stdout).unwrap(), expected);
    }
}
