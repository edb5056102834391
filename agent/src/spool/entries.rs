//! The spool file's framing: each entry is a length, a checksum and the bytes.

pub fn entry(bytes: &[u8]) -> Vec<u8> {
    [&(bytes.len() as u32).to_le_bytes()[..], &crc32fast::hash(bytes).to_le_bytes(), bytes].concat()
}

/// Up to the first that is torn.
pub fn entries(mut bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let (length, rest) = bytes.split_first_chunk()?;
        let (checksum, rest) = rest.split_first_chunk()?;
        let (content, rest) = rest.split_at_checked(u32::from_le_bytes(*length) as usize)?;
        bytes = rest;
        // A power cut can leave zeroes, which read as an empty entry with a right checksum.
        let intact =
            !content.is_empty() && crc32fast::hash(content) == u32::from_le_bytes(*checksum);
        intact.then_some(content)
    })
}
