//! Stands in for the agent's build script, whose variable its built-in adapter reads.

fn main() {
    println!("cargo::rustc-env=BUILTIN_BUILD=fuzz");
}
