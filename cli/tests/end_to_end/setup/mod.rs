//! Setting a machine up: the doctor, borrowed nodes, and the files that a package installs.

mod doctor;
mod idle;
mod reach;

use crate::lab::Lab;

#[test]
fn every_command_has_a_manual_page_and_is_completed() {
    let lab = Lab::new();
    lab.farm("man --out man").exits(0);
    assert!(lab.read("man/farm-token-create.1").contains(r"\-\-role"));
    assert!(lab.read("man/farm.1").contains(".nf\n\\&Examples:\n\\&  farm run"));
    for shell in ["bash", "zsh", "fish"] {
        lab.farm(&format!("completions {shell}")).exits(0).says("exit-when-idle");
    }
}
