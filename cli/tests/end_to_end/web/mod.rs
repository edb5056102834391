//! The web pages: in headless Chromium, and over plain HTTP.

mod access;
mod acting;
mod browser;
mod browsing;
mod causes;
mod data;
mod reading;
pub mod site;
mod watching;
