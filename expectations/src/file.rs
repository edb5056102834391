//! A file's bytes, compressed or not.

use crate::Error;
use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

/// The file that a name stands for: as in deqp-runner, `x.txt` also means `x.txt.zst`.
pub fn resolve(path: &Path) -> Result<PathBuf, Error> {
    let compressed = path.with_added_extension("zst");
    if !compressed.is_file() {
        return Ok(path.into());
    }
    if path.exists() && read(path)? != read(&compressed)? {
        return Err(Error::file(path, "a .zst file beside it has other content; remove one"));
    }
    Ok(compressed)
}

pub fn read(path: &Path) -> Result<Vec<u8>, Error> {
    let bytes = fs::read(path).map_err(Error::io("read", path))?;
    if !is_compressed(path) {
        return Ok(bytes);
    }
    zstd::decode_all(&*bytes).map_err(Error::io("decompress", path))
}

/// Replaces a file in one step. A link stays a link, and permissions stay as they are.
pub fn replace(path: &Path, bytes: &[u8]) -> Result<(), Error> {
    let write = || -> io::Result<()> {
        let real = identity(path);
        let folder = real.parent().unwrap_or(Path::new("."));
        fs::create_dir_all(folder)?;
        let mut draft = tempfile::Builder::new()
            .permissions(Permissions::from_mode(0o666))
            .tempfile_in(folder)?;
        if let Ok(old) = fs::metadata(&real) {
            draft.as_file().set_permissions(old.permissions())?;
        }
        if is_compressed(path) {
            zstd::stream::copy_encode(bytes, &mut draft, 0)?;
        } else {
            draft.write_all(bytes)?;
        }
        draft.as_file().sync_all()?;
        draft.persist(real)?;
        Ok(())
    };
    write().map_err(Error::io("write", path))?;
    // A plain copy left behind would now contradict the compressed file.
    let plain = path.with_extension("");
    if is_compressed(path) && plain.is_file() { replace(&plain, bytes) } else { Ok(()) }
}

/// The same for every path to one file.
pub fn identity(path: &Path) -> PathBuf {
    fs::canonicalize(path).unwrap_or_else(|_| path.into())
}

fn is_compressed(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "zst")
}
