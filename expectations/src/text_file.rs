//! A text file as lines, edited without disturbing the lines that stay.

use crate::{Error, field, file};
use farm_model::text;
use regex::regex;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

const ENDINGS: [char; 2] = ['\r', '\n'];
const NOTE_CHARACTERS: usize = 1000;

pub struct TextFile {
    pub path: PathBuf,
    /// With their endings. An edit never moves a line: it empties it, or makes it several.
    lines: Vec<String>,
    ending: String,
    byte_order_mark: bool,
    /// Some bytes were not text, and would be lost by saving.
    lossy: bool,
    edited: bool,
}

impl TextFile {
    pub fn read(path: &Path) -> Result<Self, Error> {
        let path = file::resolve(path)?;
        Self::from_bytes(&path, &file::read(&path)?)
    }

    pub fn read_or_empty(path: &Path) -> Result<Self, Error> {
        if file::resolve(path)?.exists() { Self::read(path) } else { Self::from_bytes(path, b"") }
    }

    pub fn from_bytes(path: &Path, bytes: &[u8]) -> Result<Self, Error> {
        let text = text::decode(bytes);
        let with_ending = regex!(r"[^\r\n]*(?:\r\n|\n|\r)|[^\r\n]+");
        let lines: Vec<String> =
            with_ending.find_iter(&text).map(|line| line.as_str().into()).collect();
        if let Some(index) = lines.iter().position(|line| line.contains('\0')) {
            return Err(Error::line(path, index, "this is not text; save the file as UTF-8"));
        }
        let first_ending = lines.first().map(|line| ending(line)).filter(|end| !end.is_empty());
        Ok(Self {
            path: path.into(),
            ending: first_ending.unwrap_or("\n").into(),
            byte_order_mark: matches!(
                bytes,
                [0xef, 0xbb, 0xbf, ..] | [0xff, 0xfe, ..] | [0xfe, 0xff, ..]
            ),
            lossy: text.contains(char::REPLACEMENT_CHARACTER) && str::from_utf8(bytes).is_err(),
            lines,
            edited: false,
        })
    }

    /// Each line's index, and its text without the ending.
    pub fn lines(&self) -> impl Iterator<Item = (usize, &str)> {
        self.lines.iter().map(|line| line.trim_end_matches(ENDINGS)).enumerate()
    }

    /// By index, the comment above each line that has one. It speaks of all lines up to the next
    /// empty one or the next comment.
    pub fn notes(&self) -> BTreeMap<usize, String> {
        let (mut notes, mut note, mut is_used) = (BTreeMap::new(), String::new(), false);
        for (index, line) in self.lines() {
            if field::comment(line).is_none() && !field::says_nothing(line) {
                let text = text::shorten(note.trim(), NOTE_CHARACTERS);
                notes.extend((!text.is_empty()).then(|| (index, text.into())));
                is_used = true;
                continue;
            }
            let comment = field::comment(line);
            if std::mem::take(&mut is_used) || comment.is_none() {
                note.clear();
            }
            note.extend(
                comment.iter().filter(|text| !text.is_empty()).flat_map(|text| [" ", text]),
            );
        }
        notes
    }

    pub fn line(&self, index: usize) -> &str {
        self.lines[index].trim_end_matches(ENDINGS)
    }

    /// Puts any number of lines in the place of one.
    pub fn replace(&mut self, index: usize, lines: &[String]) {
        let end = Some(ending(&self.lines[index])).filter(|end| !end.is_empty());
        let end = end.unwrap_or(&self.ending);
        self.lines[index] = lines.iter().map(|line| format!("{line}{end}")).collect();
        self.edited = true;
    }

    pub fn append(&mut self, lines: &[String]) {
        if lines.is_empty() {
            return;
        }
        let mut kept = self.lines.iter_mut().rev().filter(|line| !line.is_empty());
        if let Some(last) = kept.next().filter(|last| ending(last).is_empty()) {
            last.push_str(&self.ending);
        }
        // Directly below a comment, new lines would seem to be what it speaks of.
        let kept = self.lines.iter().rev().filter(|line| !line.is_empty()).map(|line| line.trim());
        if kept.take_while(|line| !line.is_empty()).any(|line| line.starts_with('#')) {
            self.lines.push(self.ending.clone());
        }
        self.lines.extend(lines.iter().map(|line| format!("{line}{}", self.ending)));
        self.edited = true;
    }

    pub fn is_edited(&self) -> bool {
        self.edited
    }

    /// What to write in place of the file, if it was edited.
    pub fn edited_text(&self) -> Result<Option<String>, Error> {
        if !self.edited {
            return Ok(None);
        }
        if self.lossy {
            let cause = "it is not UTF-8, so an update would damage it; save it as UTF-8";
            return Err(Error::file(&self.path, cause));
        }
        let mark = if self.byte_order_mark { "\u{feff}" } else { "" };
        Ok(Some(mark.to_owned() + &self.lines.concat()))
    }
}

fn ending(line: &str) -> &str {
    &line[line.trim_end_matches(ENDINGS).len()..]
}
