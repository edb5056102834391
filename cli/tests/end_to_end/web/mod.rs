//! The web pages: in headless Chromium, and over plain HTTP.

mod access;
mod browser;
mod browsing;
mod data;
pub mod site;
