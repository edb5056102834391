//! The web pages, and their data as JSON. `docs/web.md` lists the routes and fields.

mod actions;
mod assets;
mod files;
mod links;
mod logs;
mod moment;
mod origin;
mod page;
mod pages;
mod problem;
mod seals;
mod sign_in;
mod visitor;

use crate::lab::Lab;
use axum::Router;
use axum::http::{HeaderMap, HeaderValue, header};
use axum::middleware::{from_fn, map_response};
use axum::response::Response;
use axum::routing::{get, post};
use page::page;
use seals::Seals;
use std::sync::Arc;
use tokio::sync::Semaphore;

/// More pages than this wait their turn, which bounds their memory and their use of the database.
const PAGES_AT_ONCE: usize = 4;
const POLICY: &str = "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; \
     connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

#[derive(Debug, Clone, Default)]
pub struct Settings {
    /// Anyone who can reach the port may read the pages, without a token.
    pub open: bool,
}

/// What all requests share.
struct Site {
    lab: Lab,
    boards: pages::Boards,
    changes: pages::KnownChanges,
    clusters: pages::KnownClusters,
    seals: Seals,
    turns: Semaphore,
}

pub fn routes(lab: Lab) -> Router {
    let (seals, turns) = (Seals::new(&lab), Semaphore::new(PAGES_AT_ONCE));
    let (boards, changes, clusters) = Default::default();
    Router::new()
        .merge(page::<pages::Home>("/"))
        .merge(page::<pages::Runs>("/runs"))
        .merge(page::<pages::MatrixPage>("/runs/{run}"))
        .merge(page::<pages::Causes>("/runs/{run}/causes"))
        .merge(page::<pages::ResultPage>("/runs/{run}/result"))
        .merge(page::<pages::LivePage>("/runs/{run}/live"))
        .merge(page::<pages::Timeline>("/runs/{run}/timeline"))
        .merge(page::<pages::Compare>("/compare"))
        .merge(page::<pages::History>("/history"))
        .merge(page::<pages::Search>("/search"))
        .merge(page::<pages::LabPage>("/lab"))
        .merge(page::<pages::Capabilities>("/lab/capabilities"))
        .merge(actions::routes())
        .route("/runs/{run}/logs/{attempt}", get(logs::whole))
        .route("/runs/{run}/file", get(files::download))
        .route("/sign-in", get(sign_in::form).post(sign_in::submit))
        .route("/sign-out", post(sign_in::sign_out))
        .route("/assets/{name}", get(assets::serve))
        .fallback(problem::unknown_path)
        .layer(from_fn(origin::refuse_foreign))
        .layer(map_response(harden))
        .with_state(Arc::new(Site { lab, boards, changes, clusters, seals, turns }))
}

fn header_text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

async fn harden(mut response: Response) -> Response {
    for (name, value) in [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "same-origin"),
        // Back would show a stored page to whoever comes after signing out.
        (header::CACHE_CONTROL, "no-store"),
    ] {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}
