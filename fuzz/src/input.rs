//! Turns the fuzzer's bytes into input that gets past a parser's first check.

/// The first of the 18 control characters that stand for phrases. Tab and line endings lie below.
const FIRST: u8 = 0x0e;

/// Spells out the phrases, which the fuzzer would need hours to guess through a regular expression.
pub fn expand(bytes: &[u8], phrases: &[&str]) -> Vec<u8> {
    let phrase = |byte: &u8| phrases.get(usize::from(byte.checked_sub(FIRST)?));
    let pieces = bytes.iter().map(|b| phrase(b).map_or(std::slice::from_ref(b), |p| p.as_bytes()));
    pieces.flatten().copied().collect()
}

pub fn text(bytes: &[u8], phrases: &[&str]) -> String {
    String::from_utf8_lossy(&expand(bytes, phrases)).into()
}

/// Spends one byte on a choice.
pub fn pick<T: Copy>(bytes: &mut &[u8], choices: &[T]) -> T {
    choices[usize::from(*bytes.split_off_first().unwrap_or(&0)) % choices.len()]
}
