//! Results as HTML.
