//! The style sheet, the script and the icon, which are part of the binary.

use axum::extract::Path;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use std::sync::LazyLock;

const SCRIPT: &str = include_str!("../../assets/pages.js");
const ICON: &str = include_str!("../../assets/icon.svg");
static STYLE: LazyLock<String> =
    LazyLock::new(|| [farm_report::html::STYLE, include_str!("../../assets/pages.css")].concat());

/// Goes in their URLs, so that browsers may keep them for good.
pub static VERSION: LazyLock<String> = LazyLock::new(|| {
    blake3::hash([SCRIPT, ICON, &STYLE].concat().as_bytes()).to_hex()[..12].into()
});

pub async fn serve(Path(name): Path<String>) -> Response {
    let (kind, text) = match &*name {
        "pages.css" => ("text/css; charset=utf-8", STYLE.as_str()),
        "pages.js" => ("text/javascript; charset=utf-8", SCRIPT),
        "icon.svg" => ("image/svg+xml", ICON),
        _ => return StatusCode::NOT_FOUND.into_response(),
    };
    let lasting = "public, max-age=31536000, immutable";
    ([(header::CONTENT_TYPE, kind), (header::CACHE_CONTROL, lasting)], text).into_response()
}
