//! The architecture that a program or library is for.

use std::fs::File;
use std::io::Read;
use std::path::Path;

/// None for any other file, and for the ELF files of GPUs.
pub fn of_file(path: &Path) -> Option<&'static str> {
    let mut header = [0; 20];
    File::open(path).ok()?.read_exact(&mut header).ok()?;
    let [0x7f, b'E', b'L', b'F', class, order, .., kind_a, kind_b, machine_a, machine_b] = header
    else {
        return None;
    };
    let (wide, little) = (class == 2, order == 1);
    let number = if little { u16::from_le_bytes } else { u16::from_be_bytes };
    let is_linked = matches!(number([kind_a, kind_b]), 2 | 3);
    let name = match number([machine_a, machine_b]) {
        3 => "x86",
        21 if little => "ppc64le",
        21 => "ppc64",
        22 if wide => "s390x",
        40 => "arm",
        62 => "x86_64",
        183 => "aarch64",
        243 if wide => "riscv64",
        243 => "riscv32",
        258 => "loongarch64",
        _ => return None,
    };
    is_linked.then_some(name)
}
