//! File names for things that may be called anything.

use farm_model::Column;
use std::collections::BTreeSet;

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

/// A safe name that differs from those taken, even where letter case makes no difference.
pub fn distinct(name: &str, taken: &mut BTreeSet<String>) -> String {
    let mut name = safe(name);
    while !taken.insert(name.to_lowercase()) {
        name.push('_');
    }
    name
}

/// `targets/pocl_amd-epyc` for each column.
pub fn column_folders(columns: &[Column]) -> Vec<String> {
    let mut taken = BTreeSet::new();
    columns.iter().map(|column| format!("targets/{}", distinct(&column.name, &mut taken))).collect()
}
