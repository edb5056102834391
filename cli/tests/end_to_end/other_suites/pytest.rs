//! Python tests, under pytest.

use super::{EQUAL_CARDS, SEES_ONE};
use crate::lab::{Lab, POCL};

#[test]
fn tests_outlive_a_crash_and_are_reproduced_and_kept_in_a_baseline() {
    let lab = Lab::new();
    lab.write(
        "suite/test_a.py",
        r#"import os, pytest
def test_a(): os.abort()
@pytest.mark.parametrize("x", ["1, 2", "3"])
def test_b(x): print("got", x); assert x == "3"
@pytest.mark.xfail
def test_c(): assert False"#,
    );
    let verdicts = |list: &str| list.replace('~', "test_a.py::test_");
    let run = format!("run {POCL} --suite pytest=suite --retries 0");
    let done = lab.farm(&run).exits(1);
    done.verdicts(&verdicts("~a=crash ~b[1, 2]=fail ~b[3]=pass ~c=skip"));
    let output = lab.reproduce("test_a.py::test_b[1,·2]");
    assert!(output.contains("got 1, 2") && output.contains("1 failed"), "{output}");
    lab.write("expect/fails.txt", "");
    lab.farm("baseline latest --expectations expect").exits(0);
    let done = lab.farm(&format!("{run} --expectations expect --test test_b")).exits(0);
    done.verdicts(&verdicts("~b[1, 2]=expected_fail ~b[3]=pass"));
}

#[test]
fn pushed_tests_run_and_each_of_two_devices_is_seen_alone() {
    let lab = Lab::new();
    lab.write(
        "suite/test_a.py",
        format!("import os\ndef test(): assert not os.system({SEES_ONE:?})"),
    );
    let both = lab.farm(&format!("run {POCL} {EQUAL_CARDS} --suite pytest=suite"));
    both.exits(0).verdicts("test_a.py::test=pass test_a.py::test=pass");
    lab.run_pushed("pytest").exits(0).verdicts("test_a.py::test=pass");
}
