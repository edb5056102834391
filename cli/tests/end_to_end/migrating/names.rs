//! A CTS test has one name with `--list` and another without.

use crate::lab::Lab;

#[test]
fn a_name_of_the_other_kind_is_explained() {
    let lab = Lab::with("a: fail");
    lab.write("list.csv", "API,api/test_api");
    lab.run("--test API@a").exits(3).says("this run has api@a, so use such names or add --list");
    lab.run("--list list.csv --test api@a").exits(3).says("api@a is API@a here");
    lab.write("fails.txt", "API@a,Fail");
    lab.run("--baseline fails.txt --retries 0").exits(1).says("API@a. With --list a CTS test");
    lab.write("fails.txt", "api@a,Fail");
    lab.run("--baseline fails.txt --retries 0 --list list.csv").exits(1).says("drop --list");
    assert!(!lab.run("--test api@gone").exits(3).stderr.contains("--list"));
}
