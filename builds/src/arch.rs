//! The architecture that a program or library is for.

use object::Endianness;
use object::elf::{self, FileHeader32};
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

/// As `uname -m` has it, or else the number of its ELF machine. None for any other kind of file.
pub fn architecture(path: &Path) -> io::Result<Option<Result<&'static str, u16>>> {
    let mut bytes = Vec::new();
    File::open(path)?.take(size_of::<FileHeader32<Endianness>>() as u64).read_to_end(&mut bytes)?;
    // The fields that matter here are in the same places in a 64-bit header.
    let Ok((header, _)) = object::from_bytes::<FileHeader32<Endianness>>(&bytes) else {
        return Ok(None);
    };
    let ident = header.e_ident;
    let (wide, little) = (ident.class == elf::ELFCLASS64, ident.data == elf::ELFDATA2LSB);
    let order = if little { Endianness::Little } else { Endianness::Big };
    let name = match header.e_machine.get(order) {
        elf::EM_386 => Ok("x86"),
        elf::EM_PPC64 => Ok(if little { "ppc64le" } else { "ppc64" }),
        elf::EM_S390 if wide => Ok("s390x"),
        elf::EM_ARM => Ok("arm"),
        elf::EM_X86_64 => Ok("x86_64"),
        elf::EM_AARCH64 => Ok("aarch64"),
        elf::EM_RISCV => Ok(if wide { "riscv64" } else { "riscv32" }),
        elf::EM_LOONGARCH => Ok("loongarch64"),
        other => Err(other.0),
    };
    let is_linked = matches!(header.e_type.get(order), elf::ET_EXEC | elf::ET_DYN);
    Ok((ident.magic == elf::ELFMAG && is_linked).then_some(name))
}
