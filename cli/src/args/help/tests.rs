use super::*;
use std::collections::BTreeSet;

/// Each with its path, such as `sweep add`.
pub fn with_inner<'a>(command: &'a Command, path: &str) -> Vec<(String, &'a Command)> {
    let inner = command.get_subcommands();
    let inner = inner.flat_map(|one| with_inner(one, format!("{path} {}", one.get_name()).trim()));
    [(path.into(), command)].into_iter().chain(inner).collect()
}

#[test]
fn the_definitions_are_consistent() {
    command().debug_assert();
}

#[test]
fn each_command_is_listed_under_one_job() {
    let farm = command();
    let mut listed = Vec::from_iter(JOBS.iter().flat_map(|(_, names)| names.split(' ')));
    listed.sort_unstable();
    assert_eq!(
        listed,
        Vec::from_iter(BTreeSet::from_iter(farm.get_subcommands().map(Command::get_name)))
    );
}

#[test]
fn each_command_has_examples_that_parse() {
    for (path, _) in with_inner(&command(), "") {
        let text = examples::of(&path).unwrap_or_else(|| panic!("farm {path} has no example"));
        let lines = text.split("\n\n").next().unwrap().replace("\\\n", " ");
        assert!(lines.contains(&format!("farm {path}")), "no example is of farm {path}");
        for line in lines.lines() {
            let words = shlex::split(line).unwrap().into_iter();
            let words = words.skip_while(|word| word != "farm").take_while(|word| word != ">");
            if let Err(error) = command().try_get_matches_from(words) {
                panic!("{line}: {error}");
            }
        }
    }
}

#[test]
fn each_option_is_explained_without_inner_words() {
    let inner = regex::Regex::new(r"(?i)\b(column|lease|twin|slot|firing)s?\b").unwrap();
    for (path, command) in with_inner(&command(), "") {
        let args = command.get_arguments().map(|arg| (arg.get_id().as_str(), arg.get_help()));
        for (name, help) in args.chain([("itself", command.get_about())]) {
            let help = help.unwrap_or_else(|| panic!("farm {path}: {name} is not explained"));
            assert!(!inner.is_match(&help.to_string()), "farm {path}: {help}");
        }
    }
}
