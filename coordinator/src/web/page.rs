//! What all pages have in common: two routes, a check of the visitor, and the frame around them.

use super::problem::{Problem, Result};
use super::visitor::Visitor;
use super::{Site, assets};
use askama::Template;
use axum::extract::{Path, State};
use axum::http::{StatusCode, Uri};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use farm_model::{Run, RunId};
use serde::de::DeserializeOwned;
use serde_json::Value;
use std::collections::HashMap;
use std::sync::Arc;
use tokio::task::block_in_place;

/// Before a page's path, this gives its JSON.
pub const API: &str = "/api/v1";
/// Seconds between the updates of a page that shows something under way, and of one that may soon.
pub const BUSY: u32 = 2;
pub const IDLE: u32 = 5;

pub trait Page: Template + Sized + Send + 'static {
    type Query: DeserializeOwned + Send;
    /// The path of the entry in the navigation that it belongs to.
    const SECTION: &'static str;

    /// `run` is from the path, and empty if that has none.
    fn load(
        site: &Site,
        visitor: &Visitor,
        run: &str,
        query: Self::Query,
    ) -> impl Future<Output = Result<Self>> + Send;
    fn title(&self) -> String;
    /// Scripts rely on these fields: add to them, and change none.
    fn json(&self) -> Value;

    /// The seconds between updates, if it is live.
    fn refresh(&self) -> Option<u32> {
        None
    }

    /// Where updates come from, if its own URL may come to show something else.
    fn source(&self) -> Option<String> {
        None
    }

    /// What the search box holds.
    fn sought(&self) -> &str {
        ""
    }
}

/// The fields of a page or a form that takes none.
#[derive(serde::Deserialize)]
pub struct NoQuery {}

pub fn page<P: Page>(path: &str) -> Router<Arc<Site>> {
    Router::new().route(path, get(answer::<P>)).route(&json_path(path), get(answer::<P>))
}

fn json_path(path: &str) -> String {
    format!("{API}{}", if path == "/" { "/home" } else { path })
}

async fn answer<P: Page>(
    State(site): State<Arc<Site>>,
    Path(path): Path<HashMap<String, String>>,
    uri: Uri,
    visitor: Visitor,
) -> Response {
    let _turn = site.turns.acquire().await;
    let (run, query) = (path.get("run").map_or("", |run| run), uri.query().unwrap_or_default());
    let page = match async { P::load(&site, &visitor, run, read_fields(query)?).await }.await {
        Ok(page) => page,
        Err(problem) => return problem.answer(&uri),
    };
    // Here as wherever a page computes for long, the scheduler's task moves to another thread.
    block_in_place(|| {
        if uri.path().starts_with(API) {
            return Json(page.json()).into_response();
        }
        let query = uri.query().map(|query| format!("?{query}")).unwrap_or_default();
        let frame = Frame {
            section: P::SECTION,
            refresh: page.refresh(),
            json: Some(json_path(uri.path()) + &query),
            source: page.source(),
            search: Some(page.sought().into()),
            signed_in: (!site.lab.settings.web.open).then_some(visitor),
            ..Frame::around(page.title(), &page)
        };
        frame.into_response()
    })
}

/// Of a URL's query, or of a form.
pub fn read_fields<T: DeserializeOwned>(query: &str) -> Result<T> {
    // PostgreSQL takes no NUL, so no name holds one.
    if query.contains("%00") || query.contains('\0') {
        return Err(Problem::bad_request("the request holds a NUL character"));
    }
    serde_urlencoded::from_str(query)
        .map_err(|error| Problem::bad_request(format!("cannot read the request's fields: {error}")))
}

impl Site {
    /// `name` is a number or `latest`.
    pub async fn run(&self, name: &str) -> Result<Run> {
        let bad = |_| Problem::bad_request(format!("{name:?} is no run; give a number or latest"));
        let id = (name != "latest").then(|| name.parse().map(RunId)).transpose().map_err(bad)?;
        Ok(self.lab.run(id).await?)
    }
}

#[derive(Template)]
#[template(path = "frame.html")]
pub struct Frame {
    title: String,
    /// HTML.
    body: askama::Result<String>,
    section: &'static str,
    refresh: Option<u32>,
    json: Option<String>,
    source: Option<String>,
    /// What the search box holds, if there is one.
    search: Option<String>,
    signed_in: Option<Visitor>,
}

impl Frame {
    const SECTIONS: [(&str, &str); 4] =
        [("/", "Home"), ("/runs", "Runs"), ("/lab", "Lab"), ("/lab/capabilities", "Capabilities")];

    pub fn around(title: String, body: &impl Template) -> Self {
        let (body, search) = (body.render(), Some(String::new()));
        let (refresh, json, source, signed_in) = Default::default();
        Self { title, body, section: "", refresh, json, source, search, signed_in }
    }

    pub fn without_search(self) -> Self {
        Self { search: None, ..self }
    }

    fn body(&self) -> askama::Result<&str> {
        self.body.as_deref().map_err(|_| askama::Error::Fmt)
    }
}

impl IntoResponse for Frame {
    fn into_response(self) -> Response {
        self.render().map(Html).map_err(|_| StatusCode::INTERNAL_SERVER_ERROR).into_response()
    }
}
