//! Splits a long list into parts that each fit a message.

use prost::Message;

/// Each page ends with the message that brings it to `bytes`. None is empty.
pub fn pages<M: Message>(
    messages: impl IntoIterator<Item = M>,
    bytes: usize,
) -> impl Iterator<Item = Vec<M>> {
    let mut messages = messages.into_iter().peekable();
    std::iter::from_fn(move || {
        let (mut page, mut size) = (Vec::new(), 0);
        while let Some(message) = messages.next_if(|_| size < bytes) {
            size += message.encoded_len();
            page.push(message);
        }
        Some(page).filter(|page| !page.is_empty())
    })
}
