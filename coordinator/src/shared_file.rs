//! A file that is made once, by whichever of several coordinators comes first.

use std::io::{self, Write};
use std::path::Path;

/// Every caller gets the same content. The file has mode 0600.
pub fn get_or_make(path: &Path, make: impl FnOnce() -> io::Result<String>) -> io::Result<String> {
    let folder = path.parent().unwrap_or(Path::new("."));
    let get_or_make = || {
        if !path.try_exists()? {
            let mut file = tempfile::NamedTempFile::new_in(folder)?;
            file.write_all(make()?.as_bytes())?;
            file.as_file().sync_all()?;
            match file.persist_noclobber(path) {
                Err(lost) if lost.error.kind() != io::ErrorKind::AlreadyExists => Err(lost.error)?,
                _ => std::fs::File::open(folder)?.sync_all()?,
            }
        }
        std::fs::read_to_string(path)
    };
    get_or_make().map_err(farm_state::cannot("use", path))
}
