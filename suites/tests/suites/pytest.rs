//! Python tests, under the real pytest.

use crate::fixture::{Fixture, POCL, Readings, outcomes};
use farm_suites::Exit;

fn suite(source: &str) -> Fixture {
    let fixture = Fixture::new("pytest");
    fixture.write("test_a.py", format!("import os, pytest\n{source}"));
    fixture
}

/// Runs these tests of `test_a.py` in one process.
fn run(fixture: &Fixture, functions: &str) -> Readings {
    let names: Vec<_> =
        functions.split(' ').map(|name| format!("test_a.py::test_{name}")).collect();
    fixture.run("test_a.py", &names.iter().map(String::as_str).collect::<Vec<_>>())
}

#[test]
fn one_process_gives_every_outcome_whatever_the_projects_options() {
    let fixture = suite(
        r#"
@pytest.fixture
def bad_setup(): raise OSError("no queue")
@pytest.fixture
def bad_teardown():
    yield
    raise OSError("leak")
def test_fails(): assert 1 == 2
def test_passes(capfd): print("FAILED", end="")
def test_skips(): pytest.skip("no fp64")
@pytest.mark.xfail(reason="bug 7")
def test_xfails(): assert False
@pytest.mark.xfail
def test_xpasses(): pass
@pytest.mark.xfail(strict=True)
def test_strict(): pass
def test_setup(bad_setup): pass
def test_teardown(bad_teardown): pass
def test_unwanted(): os.abort()
def test_crashes(): os.abort()
def test_later(): pass
"#,
    );
    fixture.write("pytest.ini", "[pytest]\naddopts = -x -n 2 --capture=fd");
    let read =
        run(&fixture, "later passes fails skips xfails xpasses strict setup teardown crashes");
    assert_eq!(read.summary(10), "- pass fail skip skip pass fail fail fail crash");
    for (position, part) in [
        (2, "assert 1 == 2"),
        (3, "no fp64"),
        (4, "expected to fail: bug 7"),
        (6, "XPASS(strict)"),
        (7, "its setup failed: OSError: no queue"),
        (8, "its teardown failed: OSError: leak"),
        (9, "SIGABRT before its result: test_a.py, line 21 in test_crashes"),
    ] {
        assert!(read.reason(position).contains(part), "{}", read.reason(position));
    }
}

#[test]
fn names_are_the_same_on_every_device_and_broken_files_are_named() {
    let mut fixture = suite(
        r#"
@pytest.mark.parametrize("x", [
    "<context factory for <pyopencl.Device 'A (TM)' on 'B'>>-1",
    "<pyopencl.Platform 'B'>-<pyopencl.Device 'A' on 'B' at 0x55d0>",
    "pthread-Card", "device", "pthread-Cardinal"])
def test_x(x): assert (x, os.environ["POCL_DEVICES"]) == ("device", "pthread")
"#,
    );
    fixture.write("sub/test_broken.py", "import no_such_module");
    fixture.write("test_off.py", "import pytest\npytest.importorskip('no_such_module')");
    fixture.write("setup.py", "");
    fixture.add_equal_card(POCL);
    let tests = fixture.list(None);
    let names: Vec<_> =
        tests.iter().map(|test| test.name.replace("test_a.py::test_x", "")).collect();
    assert_eq!(
        names.join(" "),
        "sub/test_broken.py [device-1] [device] [device]#2 [platform-device] [pthread-Cardinal] \
         test_off.py"
    );
    assert!(tests[0].obstacle.as_ref().unwrap().contains("No module named 'no_such_module'"));
    assert_eq!(run(&fixture, "x[device] x[device]#2").summary(2), "fail pass");
    assert_eq!(fixture.run_test(&tests[6]).summary(1), "skip");
    assert!(fixture.launch("setup.py", &[&tests[1].case]).is_err());

    fixture.add_equal_card("Unknown");
    assert!(fixture.ask(None, false).unwrap_err().to_string().contains("cannot hide the others"));
}

#[test]
fn a_test_runs_under_the_configuration_of_the_suites_folder() {
    let fixture = Fixture::new("pytest");
    fixture.write("pytest.ini", "[pytest]\nxfail_strict = true\naddopts = sub");
    fixture.write("sub/pytest.ini", "[pytest]");
    fixture.write("sub/test_a.py", "import pytest\n@pytest.mark.xfail\ndef test(): pass");
    assert_eq!(outcomes(&fixture.run_each()), "sub/test_a.py::test=fail");
}

#[test]
fn a_test_passes_only_by_its_own_mark() {
    let fixture = suite("def test_a(): pytest.exit('enough', returncode=0)");
    assert_eq!(run(&fixture, "a").summary(1), "crash");
    let passed = r#"@@farm-pytest {"ended": ["test_a.py::test_a", {"outcome": "pass"}]}"#;
    let whole = format!("@@farm-pytest {{\"started\": \"test_a.py::test_a\"}}\n{passed}");
    let read = |output, exit| fixture.replay("test_a.py", &["test_a.py::test_a"], output, exit);
    assert_eq!(read(passed, Exit::Code(0)).summary(1), "not_run");
    assert_eq!(read(&whole, Exit::Signal(11)).summary(1), "pass +crash");
}

#[test]
fn a_malformed_configuration_is_refused_with_its_line() {
    let fixture = suite("def test_a(): pass");
    fixture.write("pytest.ini", "[pytest]\nnonsense");
    let error = fixture.ask(None, false).unwrap_err().to_string();
    assert!(error.contains("pytest.ini:2"), "{error}");
    assert!(Fixture::new("pytest").open().is_err());
}

#[test]
fn the_build_covers_sources_but_no_environment_or_output() {
    let fixture = suite("");
    fixture.write("venv/pyvenv.cfg", "");
    fixture.assert_build_covers(&["sub/b.py", "k.cl"], &["venv/c.py", "out.txt"]);
}
