//! Reads the XML file in which piglit lists a profile's tests.

use crate::program::stays_inside;
use flate2::read::GzDecoder;
use regex::regex;
use roxmltree::{Document, Node};
use std::collections::BTreeMap;
use std::error::Error;
use std::fs::File;
use std::io::read_to_string;
use std::path::Path;

pub type Profile = BTreeMap<String, ProfileTest>;

pub struct ProfileTest {
    /// Under `bin`.
    pub program: String,
    pub arguments: Vec<String>,
}

/// A test's or subtest's name as deqp-runner's files have it.
pub fn public_name(name: &str) -> String {
    name.replace(',', "-")
}

pub fn read(path: &Path) -> Result<Profile, Box<dyn Error>> {
    let file = File::open(path)?;
    let is_packed = path.extension().is_some_and(|end| end == "gz");
    let text = if is_packed { read_to_string(GzDecoder::new(file)) } else { read_to_string(file) }?;
    let mut profile = Profile::new();
    for node in Document::parse(&text)?.descendants().filter(|node| node.has_tag_name("Test")) {
        let name = public_name(node.attribute("name").ok_or("a test has no name")?);
        let test = test(node).ok_or_else(|| format!("{name:?} has no command that is known"))?;
        if profile.insert(name.clone(), test).is_some() {
            return Err(format!("{name:?} is listed twice").into());
        }
    }
    if profile.is_empty() {
        return Err("it lists no test".into());
    }
    Ok(profile)
}

fn test(node: Node) -> Option<ProfileTest> {
    let option = |name| {
        let option = node.children().find(|child| child.attribute("name") == Some(name))?;
        Some(python_strings(option.attribute("value")?)).filter(|words| !words.is_empty())
    };
    let (program, arguments) = match node.attribute("type")? {
        "cl_prog" => ("cl-program-tester".to_owned(), option("filename")?),
        "cl" => {
            let mut words = option("command")?;
            (words.remove(0), words)
        }
        _ => return None,
    };
    stays_inside(&program).then_some(ProfileTest { program, arguments })
}

/// The strings in a Python literal: one string, or a list of them.
fn python_strings(literal: &str) -> Vec<String> {
    let string = regex!(r#"'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*""#);
    let escape = regex!(r#"\\(['"\\])"#);
    let contents =
        string.find_iter(literal).map(|found| &literal[found.start() + 1..found.end() - 1]);
    contents.map(|content| escape.replace_all(content, "$1").into_owned()).collect()
}
