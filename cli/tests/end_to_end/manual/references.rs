//! What the manual's pages refer to exists: files, headings, commands and options.

use super::{page, root};
use crate::lab::FARM;
use pulldown_cmark::{Event, Parser, Tag, TagEnd};
use regex::Regex;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::process::Command;

/// The Markdown files at the top of the tree, of its folders, and of the guides.
fn pages() -> Vec<PathBuf> {
    let inside = |folder: &Path| folder.read_dir().into_iter().flatten().map(|e| e.unwrap().path());
    let folders = inside(&root()).chain([root(), root().join("docs/guides")]);
    let files = folders.flat_map(|folder| inside(&folder));
    let pages = Vec::from_iter(files.filter(|file| file.extension().is_some_and(|e| e == "md")));
    assert!(pages.len() > 20, "{pages:?}");
    pages
}

/// As GitHub makes them of headings.
fn anchors(text: &str) -> Vec<String> {
    let (mut anchors, mut heading) = (Vec::new(), String::new());
    for event in Parser::new(text) {
        match event {
            Event::Start(Tag::Heading { .. }) => heading.clear(),
            Event::Text(part) | Event::Code(part) => heading += &part.to_lowercase(),
            Event::End(TagEnd::Heading(_)) => {
                heading.retain(|c| c.is_alphanumeric() || " -_".contains(c));
                anchors.push(heading.replace(' ', "-"));
            }
            _ => {}
        }
    }
    anchors
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let mut broken = Vec::new();
    for path in pages() {
        for event in Parser::new(&page(&path)) {
            let Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) = event
            else {
                continue;
            };
            let (file, anchor) = dest_url.split_once('#').unwrap_or((&dest_url, ""));
            let file = if file.is_empty() { path.clone() } else { path.with_file_name(file) };
            let has_anchor = || anchor.is_empty() || anchors(&page(&file)).contains(&anchor.into());
            if !(dest_url.starts_with("https://") || file.exists() && has_anchor()) {
                broken.push(format!("{}: {dest_url}", path.display()));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}

#[test]
fn the_readme_lists_every_page() {
    let readme = page(&root().join("README.md"));
    let names = pages().into_iter().map(|path| path.strip_prefix(root()).unwrap().to_owned());
    let names = names.filter(|name| name.starts_with("docs"));
    let unlisted = Vec::from_iter(names.filter(|name| !readme.contains(name.to_str().unwrap())));
    assert!(unlisted.is_empty(), "{unlisted:?}");
}

/// This covers the commands that no guide runs, such as those in sentences.
#[test]
fn every_command_has_the_options_that_the_manual_gives_it() {
    let mention = Regex::new(r"(?m)(?:^|`)farm ([a-z]+(?: [a-z]+)?)([^`#|\n]*)").unwrap();
    let (mut helps, mut wrong) = (HashMap::new(), Vec::new());
    for path in pages() {
        for found in mention.captures_iter(&page(&path)) {
            let help = helps.entry(found[1].to_owned()).or_insert_with_key(|words| {
                let output = Command::new(FARM).args(words.split(' ')).arg("--help").output();
                String::from_utf8(output.unwrap().stdout).unwrap()
            });
            let known = |word: &str| help.split([' ', '[', '\n']).any(|known| known == word);
            let words = found[2].split([' ', '=']);
            if help.is_empty() || words.filter(|w| w.starts_with("--")).any(|w| !known(w)) {
                wrong.push(format!("{}: {}", path.display(), &found[0]));
            }
        }
    }
    assert!(wrong.is_empty() && helps.len() > 30, "{wrong:#?}");
}
