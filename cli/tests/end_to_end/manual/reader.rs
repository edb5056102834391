//! Follows a guide as its reader would, and holds each command's output to what the guide shows.
//!
//! | code block | what is done with it |
//! |---|---|
//! | `console` | Each `$ command` runs in a terminal, and must print the lines below it |
//! | `LANGUAGE file=NAME` | It is saved under that name |
//! | `text webhook` | The webhook must get a message with this text |
//!
//! With `FARM_UPDATE=1` the guide is rewritten where the output differs, and with `FARM_UPDATE=all`
//! everywhere but where it leaves something out.

use super::output::{ELLIPSIS, agrees, presentable};
use super::{page, root};
use crate::lab::{FARM, Farm, Lab, text};
use crate::sweeps::hook::Hook;
use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag};
use regex::Regex;
use std::ops::Range;
use std::path::Path;
use std::process::Command;

enum Step<'a> {
    Save { name: String, content: &'a str },
    Type { command: &'a str, output: Range<usize> },
    Hear { message: Range<usize> },
}

fn steps(guide: &str) -> Vec<Step<'_>> {
    let prompt = Regex::new(r"(?m)^\$ ((?:.*\\\n)*.*\n)((?:(?:[^$\n].*)?\n)*)").unwrap();
    let mut steps = Vec::new();
    for (event, block) in Parser::new(guide).into_offset_iter() {
        let Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(kind))) = event else { continue };
        let inside = block.start + "```\n".len() + kind.len()..block.end - "```".len();
        if let Some((_, name)) = kind.split_once(" file=") {
            steps.push(Step::Save { name: name.into(), content: &guide[inside] });
        } else if &*kind == "text webhook" {
            steps.push(Step::Hear { message: inside });
        } else if &*kind == "console" {
            steps.extend(prompt.captures_iter(&guide[inside.clone()]).map(|found| {
                let [command, output] = [1, 2].map(|group| found.get(group).unwrap());
                let output = inside.start + output.start()..inside.start + output.end();
                Step::Type { command: command.as_str().trim_end(), output }
            }));
        }
    }
    steps
}

/// Someone whose home folder is the lab's, on a machine with PoCL and Rusticl.
pub struct Reader {
    daemons: Vec<Farm>,
    hook: Hook,
    pub lab: Lab,
}

impl Reader {
    pub fn new() -> Self {
        let (lab, hook) = (Lab::new(), Hook::answering(200));
        lab.write(".vendors/pocl.icd", "libpocl.so.2\n");
        lab.write(".vendors/rusticl.icd", "libRusticlOpenCL.so.1\n");
        lab.write(".session", "");
        lab.write("webhook.url", &hook.url);
        Self { daemons: Vec::new(), hook, lab }
    }

    fn command(&self, program: &str) -> Command {
        let folder = Path::new(FARM).parent().unwrap().display();
        let mut command = Command::new(program);
        command.current_dir(self.lab.path("")).env_clear();
        command.env("PATH", format!("{folder}:/usr/bin:/bin"));
        command.env("HOME", self.lab.path("").components().as_path());
        command.env("OCL_ICD_VENDORS", self.lab.path(".vendors/"));
        command.envs([("RUSTICL_ENABLE", "llvmpipe"), ("LANG", "C.UTF-8"), ("SHELL", "/bin/bash")]);
        command.envs([("TERM", "dumb"), ("NO_COLOR", "1"), ("PAGER", "cat")]);
        command
    }

    /// Gives what the line prints. The folder, variables and exit status last until the next line.
    pub fn types(&mut self, line: &str) -> String {
        for (daemon, options, ready) in [
            ("farm coordinator", "--listen 127.0.0.1:0", "listening at"),
            ("farm agent", "", "has joined"),
        ] {
            if line.starts_with(daemon) {
                let mut shell = self.command("bash");
                shell.args(["-c", &format!(". ~/.session; exec {line} {options}")]);
                let daemon = self.lab.spawn(shell);
                daemon.says(ready);
                let said = daemon.stderr();
                self.daemons.push(daemon);
                return said;
            }
        }
        let save = r#"status=$?; { export -p; echo "cd $PWD; (exit $status)"; } >~/.session"#;
        let mut terminal = self.command("script");
        terminal.args([
            "-qc",
            &format!("stty cols 110; . ~/.session\n{line}\n{save}"),
            "/dev/null",
        ]);
        self.lab.spawn(terminal).end().stdout
    }

    /// Types what a guide takes for granted, which must print nothing.
    pub fn prepares(&mut self, line: &str) {
        assert_eq!(self.types(line), "", "{line}");
    }

    pub fn follows(mut self, name: &str) {
        let (path, update) = (root().join(name), std::env::var("FARM_UPDATE").ok());
        let (guide, mut rewrites) = (page(&path), Vec::new());
        let steps = steps(&guide);
        assert!(!steps.is_empty(), "{name} has no commands");
        for step in steps {
            let (what, place, printed) = match step {
                Step::Save { name, content } => {
                    self.lab.write(".saved", content);
                    self.prepares(&format!("install -D ~/.saved {name}"));
                    continue;
                }
                Step::Type { command, output } => (command, output, self.types(command)),
                Step::Hear { message } => {
                    ("the webhook", message, text(&self.hook.post(|_| true).body["text"]).into())
                }
            };
            let (shown, printed) = (&guide[place.clone()], presentable(&printed, &self.lab));
            let differs = !agrees(shown, &printed);
            assert!(
                !differs || update.is_some(),
                "{name} shows for {what}:\n{shown}\nbut it prints:\n{printed}\n\
                 If that is right, run this test with FARM_UPDATE=1."
            );
            if differs || update.as_deref() == Some("all") && !shown.contains(ELLIPSIS) {
                rewrites.push((place, printed));
            }
        }
        if !rewrites.is_empty() {
            let mut guide = guide.clone();
            rewrites.into_iter().rev().for_each(|(place, new)| guide.replace_range(place, &new));
            std::fs::write(path, guide).unwrap();
        }
    }
}
