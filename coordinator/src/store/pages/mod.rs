//! What the web pages read.
