//! Manifests, vaults and working copies, on real folders.

use farm_builds::{
    Digest, Entry, Error, Manifest, PIECE_BYTES, Piece, Unpacked, Vault, Watch, pieces_of, scan,
};
use farm_model::BuildRole;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;
use tempfile::TempDir;

fn suite() -> BuildRole {
    BuildRole::Suite { kind: "cts".into() }
}

fn checked(
    entries: impl IntoIterator<Item = (impl Into<String>, Entry)>,
) -> farm_builds::Result<Manifest> {
    let entries = entries.into_iter().map(|(path, entry)| (path.into(), entry)).collect();
    Manifest::parse(&Manifest { role: suite(), entries }.to_bytes())
}

fn link(target: &str) -> Entry {
    Entry::Link { target: target.into() }
}

fn file(mode: u32) -> Entry {
    Entry::File { mode, size: 1, digest: Digest::of(b"x") }
}

const FOLDER: Entry = Entry::Folder { mode: 0o755 };

#[test]
fn a_manifest_cannot_reach_outside_its_folder() {
    for entries in [
        vec![("../x", file(0o644))],
        vec![("/x", file(0o644))],
        vec![("a", FOLDER), ("a/../../x", file(0o644))],
        vec![("", FOLDER)],
        vec![("a", link("/etc"))],
        vec![("a", link(".."))],
        vec![("a", link(""))],
        vec![("a", link(".")), ("b", link("a/.."))],
        vec![("a", FOLDER), ("b", link("a")), ("b/x", file(0o644))],
        vec![("a", link(".")), ("a/b", link(".."))],
        vec![("x", file(0o4755))],
    ] {
        assert!(matches!(checked(entries.clone()), Err(Error::Refused(_))), "{entries:?}");
    }
    checked([("a", FOLDER), ("a/up", link("../x")), ("x", file(0o755))]).unwrap();
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn whatever_is_accepted_leads_nowhere_else(
        links in prop::collection::btree_map("(d/|d/d/|a/|\\.\\./)?[ab]", "/?(\\.\\./){0,3}((a|b|d|\\.|\\.\\.)/){0,2}(a|b|d|\\.\\.)", 1..3),
    ) {
        let links = links.into_iter().map(|(path, target)| (path, link(&target)));
        let Ok(manifest) = checked(links.chain(["d", "d/d"].map(|path| (path.into(), FOLDER)))) else { return Ok(()) };
        let folder = TempDir::new().unwrap();
        let root = folder.path().canonicalize().unwrap().join("d/d/d");
        Unpacked::restore(&root, &manifest, &Vault::cache(folder.path().join("vault"))).unwrap();
        for end in manifest.entries.keys().flat_map(|path| root.join(path).canonicalize()) {
            prop_assert!(end.starts_with(&root), "{end:?}");
        }
    }
}

/// A file of two and a half pieces.
fn pieces(folder: &Path) -> (Digest, Vec<Piece>) {
    let content: Vec<_> = (0..PIECE_BYTES * 5 / 2).map(|place| (place % 251) as u8).collect();
    fs::write(folder.join("file"), &content).unwrap();
    let digest = Digest::of(&content);
    let pieces = pieces_of(&folder.join("file"), digest, content.len() as u64, 0)
        .unwrap()
        .map(Result::unwrap)
        .collect();
    (digest, pieces)
}

#[test]
fn a_transfer_goes_on_from_wherever_a_crash_has_torn_the_file() {
    let folder = TempDir::new().unwrap();
    let (digest, pieces) = pieces(folder.path());
    let stored: u64 = pieces[..2].iter().map(|piece| piece.data.len() as u64 + 12).sum();
    for length in [0, 5, 20, stored / 2 + 7, stored - 1, stored] {
        let root = folder.path().join(length.to_string());
        let vault = Vault::durable(root.clone());
        let mut receiver = vault.receiver(u64::MAX);
        pieces[..2].iter().for_each(|piece| receiver.take(piece).unwrap());
        drop(receiver);
        let partial = fs::File::options().write(true).open(root.join(format!("partial/{digest}")));
        partial.unwrap().set_len(length).unwrap();
        let (from, mut receiver) = (vault.lacks(digest).unwrap(), vault.receiver(u64::MAX));
        assert_eq!(from, if length > stored / 2 { PIECE_BYTES } else { 0 }, "{length}");
        pieces
            .iter()
            .filter(|piece| piece.offset >= from)
            .for_each(|piece| receiver.take(piece).unwrap());
        vault.verify(digest).unwrap();
    }
}

#[test]
fn a_vault_takes_no_false_oversized_or_contended_file() {
    let folder = TempDir::new().unwrap();
    let ((digest, pieces), vault) =
        (pieces(folder.path()), Vault::cache(folder.path().join("vault")));
    let all = |digest, most_bytes| {
        let mut receiver = vault.receiver(most_bytes);
        pieces.iter().try_for_each(|piece| receiver.take(&Piece { digest, ..piece.clone() }))
    };
    assert!(matches!(all(Digest::of(b"other"), u64::MAX), Err(Error::Damaged(_))));
    assert_eq!(vault.lacks(Digest::of(b"other")), Some(0));
    assert!(matches!(all(digest, PIECE_BYTES), Err(Error::Refused(_))));
    let bomb = Piece {
        data: zstd::bulk::compress(&vec![0; 10 << 20], 1).unwrap(),
        last: true,
        ..pieces[0].clone()
    };
    assert!(matches!(vault.receiver(u64::MAX).take(&bomb), Err(Error::Damaged(_))));
    let mut rival = vault.receiver(u64::MAX);
    rival.take(&pieces[0]).unwrap();
    assert!(matches!(all(digest, u64::MAX), Err(Error::Contended(_))));
    drop(rival);
    all(digest, u64::MAX).unwrap();
    let kept = folder.path().join(format!("vault/files/{}/{digest}", &digest.to_string()[..2]));
    assert_eq!(Digest::of(&zstd::decode_all(fs::File::open(kept).unwrap()).unwrap()), digest);
}

#[test]
fn restoring_undoes_all_that_tests_can_do() {
    let folder = TempDir::new().unwrap();
    let [source, root, outside] =
        ["source", "copy", "outside"].map(|name| folder.path().join(name));
    let vault = Vault::cache(folder.path().join("vault"));
    for (path, content) in [("bin/program", "code"), ("data/input", "data"), ("empty file", "")] {
        fs::create_dir_all(source.join(path).parent().unwrap()).unwrap();
        fs::write(source.join(path), content).unwrap();
        vault.put(content.as_bytes()).unwrap();
    }
    fs::create_dir_all(source.join("empty")).unwrap();
    fs::create_dir(&outside).unwrap();
    fs::set_permissions(source.join("bin/program"), PermissionsExt::from_mode(0o750)).unwrap();
    symlink("../data/../bin/program", source.join("data/link")).unwrap();
    let read = |folder| scan(folder, suite(), |_| false, |_| ()).unwrap().manifest;
    let manifest = read(&source);
    let copy = Unpacked::restore(&root, &manifest, &vault).unwrap();
    assert_eq!((read(&root), copy.changed(Watch::All)), (manifest.clone(), None));

    fs::remove_dir_all(root.join("data")).unwrap();
    symlink(&outside, root.join("data")).unwrap();
    fs::create_dir_all(root.join("made/locked")).unwrap();
    fs::set_permissions(root.join("made"), PermissionsExt::from_mode(0o0)).unwrap();
    assert_eq!((copy.changed(Watch::Code), copy.changed(Watch::All)), (None, Some("data/input")));
    fs::write(root.join("bin/program"), "edoc").unwrap();
    Unpacked::restore(&root, &manifest, &vault).unwrap();
    assert_eq!((read(&root), fs::read_dir(&outside).unwrap().count()), (manifest, 0));
}

#[test]
fn the_architecture_comes_from_programs_and_libraries() {
    let folder = TempDir::new().unwrap();
    let add = |name: &str, kind: u8, machine: u8| {
        let header =
            [b"\x7fELF\x02\x01".as_slice(), &[0; 10], &[kind, 0, machine, 0], &[0; 44]].concat();
        fs::write(folder.path().join(name), header).unwrap();
        scan(folder.path(), suite(), |_| false, |_| ())
            .unwrap()
            .arch()
            .map_err(|error| error.to_string())
    };
    assert_eq!(add("kernel.hsaco", 3, 224), Ok("any"));
    assert_eq!(add("test_api", 3, 183), Ok("aarch64"));
    assert_eq!(add("object", 1, 62), Ok("aarch64"));
    assert!(
        add("tool", 2, 62).unwrap_err().starts_with("test_api is for aarch64, and tool for x86_64")
    );
}
