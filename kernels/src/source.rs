//! Cuts one test's program out of a `.cl` file, and fills in its parameters.
//!
//! A line `//-- NAME` opens a section, whose kernel is called `test`. What precedes the first
//! section belongs to all. Each test compiles only its own section, so a construct that a compiler
//! cannot handle fails one test and not its neighbours.

use std::fmt::Display;

#[derive(Debug, Clone)]
pub struct Source {
    pub text: String,
    pub options: String,
    /// Needs OpenCL C 2.0 or later, which no compiler uses unless it is told to.
    pub modern: bool,
}

impl Source {
    pub fn section(file: &str, name: &str) -> Self {
        let mut parts = file.split("\n//-- ");
        let shared = parts.next().unwrap_or_default();
        let body = parts
            .find_map(|part| part.strip_prefix(name)?.strip_prefix('\n'))
            .unwrap_or_else(|| panic!("no kernel section is called {name}"));
        Self { text: format!("{shared}\n{body}\n"), options: String::new(), modern: false }
    }

    /// Defines a macro, whose name may have parameters.
    pub fn define(mut self, name: &str, value: impl Display) -> Self {
        self.text.insert_str(0, &format!("#define {name} {value}\n"));
        self
    }

    pub fn enable(mut self, extension: &str) -> Self {
        self.text.insert_str(0, &format!("#pragma OPENCL EXTENSION {extension} : enable\n"));
        self
    }

    pub fn option(mut self, option: &str) -> Self {
        self.options = format!("{} {option}", self.options).trim().to_owned();
        self
    }

    pub fn modern(self) -> Self {
        Self { modern: true, ..self }
    }
}
