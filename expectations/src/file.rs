//! A file's bytes, compressed or not.

use crate::Error;
use std::fs::{self, File, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

/// Of one file's text, once it is unpacked.
pub const MOST_BYTES: u64 = 32 << 20;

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
    read_up_to(path, MOST_BYTES)
}

/// Unpacks a file whose name ends in `.zst`, and refuses more than `most` bytes of content.
pub fn read_up_to(path: &Path, most: u64) -> Result<Vec<u8>, Error> {
    let file = File::open(path).map_err(Error::io("read", path))?;
    let (action, content): (_, Box<dyn Read>) = match is_compressed(path) {
        true => {
            ("decompress", Box::new(zstd::Decoder::new(file).map_err(Error::io("read", path))?))
        }
        false => ("read", Box::new(file)),
    };
    let mut bytes = Vec::new();
    content.take(most + 1).read_to_end(&mut bytes).map_err(Error::io(action, path))?;
    check_size(path, &bytes, most).map(|()| bytes)
}

pub fn check_size(path: &Path, bytes: &[u8], most: u64) -> Result<(), Error> {
    if bytes.len() as u64 > most {
        let limit = most >> 20;
        let cause = format!(
            "its text is larger than the limit of {limit} MiB; check that it is the right file, or split it"
        );
        return Err(Error::file(path, cause));
    }
    Ok(())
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
