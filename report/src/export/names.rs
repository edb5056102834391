//! File names for things that may be called anything.

use farm_model::Column;
use std::collections::HashSet;

/// Leaves room under the 255 bytes of most file systems, and under Windows's 260 for a path.
const LONGEST: usize = 100;

/// Not distinct by itself: a caller adds what makes it so.
pub fn safe(name: &str) -> String {
    let keep = |(place, c): (usize, char)| match c {
        '-' | '@' if place > 0 => c,
        _ if c.is_ascii_alphanumeric() => c,
        _ => '_',
    };
    let name: String = name.chars().take(LONGEST).enumerate().map(keep).collect();
    if name.is_empty() { "_".into() } else { name }
}

/// `targets/pocl_amd-epyc` for each column, distinct even where letter case is not.
pub fn column_folders(columns: &[Column]) -> Vec<String> {
    let mut taken = HashSet::new();
    let folder = |column: &Column| {
        let mut name = safe(&column.name);
        while !taken.insert(name.to_lowercase()) {
            name.push('_');
        }
        format!("targets/{name}")
    };
    columns.iter().map(folder).collect()
}
