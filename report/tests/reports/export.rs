//! The files of `--out`, read back by parsers of their formats.

use crate::sample::*;
use farm_model::*;
use farm_report::{Logs, write_all};
use farm_results::*;
use insta::assert_snapshot;
use proptest::prelude::*;
use pulldown_cmark::{Event, Options, Parser, Tag};
use serde_json::Value;
use std::fs;
use std::io::{self, ErrorKind, Write};
use tempfile::{TempDir, tempdir};

/// Gives every attempt the same log, or the same error.
struct Store(Result<Vec<u8>, ErrorKind>);

impl Logs for Store {
    fn copy_log(&mut self, _: AttemptId, out: &mut dyn Write) -> io::Result<()> {
        out.write_all(&self.0.clone()?)
    }

    fn process(&mut self, _: &Attempt) -> io::Result<Option<Process>> {
        let command = CommandLine { program: "/cts/test".into(), ..CommandLine::default() };
        Ok(Some(Process { command, ..Process::default() }))
    }
}

fn export(matrix: &Matrix, log: &[u8]) -> TempDir {
    let dir = tempdir().unwrap();
    write_all(matrix, &[], &mut Store(Ok(log.into())), dir.path()).unwrap();
    dir
}

fn read(dir: &TempDir, name: &str) -> String {
    fs::read_to_string(dir.path().join(name)).unwrap()
}

fn json(dir: &TempDir, name: &str) -> Value {
    serde_json::from_str(&read(dir, name)).unwrap()
}

#[test]
fn the_files_of_a_run() {
    let dir = export(&mixed(0), b"output\n");
    let files = [
        "summary.md",
        "matrix.csv",
        "junit.xml",
        "targets/pocl_amd-epyc/results.csv",
        "targets/pocl_amd-epyc/failures.csv",
        "targets/rusticl_llvmpipe/failures.csv",
    ];
    assert_snapshot!(files.map(|name| format!("==> {name}\n{}", read(&dir, name))).join("\n"));
    let results = json(&dir, "results.json");
    assert_eq!((&results["format"], &results["run"]["id"]), (&1.into(), &7.into()));
    assert_eq!(results["targets"][1]["devices"][0], "box1/pocl/0");
    assert_snapshot!("result", format!("{:#}", results["results"][1]));

    let trace = json(&dir, "trace.json");
    let events = trace["traceEvents"].as_array().unwrap();
    assert_eq!(events.iter().filter(|event| event["name"] == "thread_name").count(), 3);
    assert_eq!(events.iter().filter(|event| event["dur"] == 310_000).count(), 11);
}

#[test]
fn the_page_of_a_huge_run_keeps_what_failed() {
    let page = read(&export(&mixed(12_000), b"the log\n"), "index.html");
    assert!(page.contains("leaves out the 2,004 least urgent tests") && page.len() < 6 << 20);
    assert_eq!(page.matches("<article").count(), 6);
    assert_eq!(page.matches("href=\"#finding-").count(), 6);
    // All but the improvement, which has no failing attempt.
    assert_eq!(page.matches(">the log").count(), 5);
}

#[test]
fn a_cancelled_run_is_not_green() {
    let mut matrix = run(&["a/b"], vec![result("t", 0, Outcome::Pass)]);
    assert!(!read(&export(&matrix, b""), "junit.xml").contains("<error"));
    matrix.run.state = RunState::Cancelled;
    assert!(read(&export(&matrix, b""), "junit.xml").contains("<error"));
}

/// Looks into the folder while a file is being written, where a kill could come.
struct Onlooker<'a>(&'a std::path::Path);

impl Logs for Onlooker<'_> {
    fn copy_log(&mut self, attempt: AttemptId, out: &mut dyn Write) -> io::Result<()> {
        out.write_all(&[b'x'; 100_000])?;
        let name = format!("targets/a_b/logs/t-{attempt}.log");
        assert!(!self.0.join(name).exists());
        Ok(())
    }

    fn process(&mut self, _: &Attempt) -> io::Result<Option<Process>> {
        Ok(None)
    }
}

#[test]
fn a_file_appears_only_once_it_is_whole() {
    let (dir, matrix) = (tempdir().unwrap(), run(&["a/b"], vec![result("t", 0, Outcome::Fail)]));
    write_all(&matrix, &[], &mut Onlooker(dir.path()), dir.path()).unwrap();
    assert_eq!(read(&dir, "targets/a_b/logs/t-1.0.log").len(), 100_000);
}

#[test]
fn a_second_export_removes_our_files_and_keeps_the_users() {
    let dir = export(&mixed(0), b"output");
    fs::write(dir.path().join("targets/pocl_amd-epyc/mine"), "mine").unwrap();
    fs::write(dir.path().join("summary.md"), "edited").unwrap();
    write_all(&run(&["a/b"], vec![]), &[], &mut Store(Ok(vec![])), dir.path()).unwrap();
    assert!(!dir.path().join("targets/nvidia_h100-80gb-hbm3").exists());
    assert_eq!(fs::read_dir(dir.path().join("targets/pocl_amd-epyc")).unwrap().count(), 1);
    assert_eq!(read(&dir, "summary.md.1.saved"), "edited");
}

#[test]
fn results_are_written_even_if_logs_cannot_be_had() {
    for (kind, succeeds) in [(ErrorKind::NotFound, true), (ErrorKind::ConnectionReset, false)] {
        let dir = tempdir().unwrap();
        assert_eq!(write_all(&mixed(0), &[], &mut Store(Err(kind)), dir.path()).is_ok(), succeeds);
        assert_eq!(json(&dir, "results.json")["results"].as_array().unwrap().len(), 11);
    }
}

#[test]
fn a_submission_has_every_row_in_order_or_no_log() {
    let mut matrix =
        run(&["a/b"], vec![result("Basic", 0, Outcome::Pass), result("API", 0, Outcome::Fail)]);
    matrix.run.conformance = true;
    let dir = export(&matrix, b"output\n");
    let files = ["conformance.log", "submission_details.txt"];
    assert_snapshot!(files.map(|name| read(&dir, &format!("targets/a_b/{name}"))).join("\n"));
    assert!(write_all(&matrix, &[], &mut Store(Err(ErrorKind::NotFound)), dir.path()).is_err());
    assert!(!dir.path().join("targets/a_b/conformance.log").exists());
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn text_stays_text(said in AWKWARD, mut log in any::<Vec<u8>>()) {
        log.extend(said.as_bytes());
        let dir = export(&saying(&said), &log);

        let result = &json(&dir, "results.json")["results"][0];
        prop_assert_eq!(&result["test"], &said);
        let saved = result["attempts"][0]["log"].as_str().unwrap();
        prop_assert!(!saved.contains(".."));
        prop_assert_eq!(fs::read(dir.path().join(saved)).unwrap(), log);

        let page = read(&dir, "index.html");
        let body = page.split_once("<body>").unwrap().1;
        prop_assert_eq!(body.find(['\x1b', '\x07', '\u{202e}']), None);
        prop_assert!(!body.split_once("<article").unwrap().1.split_once("</article>").unwrap().0.contains("<b>"));

        let xml = read(&dir, "junit.xml");
        let xml = roxmltree::Document::parse(&xml).unwrap();
        prop_assert_eq!(xml.descendants().filter(|node| node.has_tag_name("failure")).count(), 1);

        let table = read(&dir, "matrix.csv");
        for delimiter in [b',', b';'] {
            let mut reader = csv::ReaderBuilder::new();
            reader.delimiter(delimiter).has_headers(false).flexible(true);
            for record in reader.from_reader(table.as_bytes()).records() {
                prop_assert!(!record.unwrap().iter().any(|cell| cell.trim().starts_with(['=', '-', '@'])));
            }
        }

        for event in Parser::new_ext(&read(&dir, "summary.md"), Options::ENABLE_TABLES) {
            match event {
                Event::Text(text) => prop_assert!(!text.contains(['@', '`', '#', '<', '$', '|']), "{}", text),
                Event::Html(_) | Event::InlineHtml(_) | Event::Start(Tag::Emphasis | Tag::CodeBlock(_)) => {
                    prop_assert!(false, "{:?}", event)
                }
                _ => {}
            }
        }
    }
}
