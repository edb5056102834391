//! What the pages' buttons do. Each checks its visitor, makes one call of the lab, and leads on to
//! the page that shows the effect.

mod machines;
mod runs;

use super::Site;
use super::page::read_fields;
use super::problem::{Problem, Result};
use super::visitor::Visitor;
use crate::lab::access::Action;
use axum::Router;
use axum::extract::{Path, State};
use axum::http::{HeaderMap, Uri};
use axum::response::Redirect;
use axum::routing::{MethodRouter, post};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use std::collections::HashMap;
use std::sync::Arc;

/// The press of a button by one who may press it.
struct Press {
    site: Arc<Site>,
    visitor: Visitor,
    /// From the path, and empty if that has none.
    run: String,
}

pub fn routes() -> Router<Arc<Site>> {
    Router::new()
        .route("/runs/{run}/again/failures", button(Action::Submit, runs::failures_again))
        .route("/runs/{run}/again/shown", button(Action::Submit, runs::shown_again))
        .route("/runs/{run}/again/test", button(Action::Submit, runs::test_again))
        .route("/runs/{run}/cancel", button(Action::Cancel, runs::cancel))
        .route("/runs/{run}/pin", button(Action::Pin, runs::pin))
        .route("/runs/{run}/unpin", button(Action::Pin, runs::unpin))
        .route("/lab/drain", button(Action::Drain, machines::drain))
        .route("/lab/resume", button(Action::Drain, machines::resume))
        .route("/lab/reserve", button(Action::Reserve, machines::reserve))
        .route("/lab/release", button(Action::Reserve, machines::release))
        .route("/lab/retire", button(Action::Retire, machines::retire))
}

/// `act` takes the fields of the form, with those of its URL's query, and gives the URL to go on to.
fn button<Form, Next>(action: Action, act: fn(Press, Form) -> Next) -> MethodRouter<Arc<Site>>
where
    Form: DeserializeOwned + Send + 'static,
    Next: Future<Output = Result<String>> + Send + 'static,
{
    post(
        move |State(site): State<Arc<Site>>,
              Path(mut path): Path<HashMap<String, String>>,
              uri: Uri,
              headers: HeaderMap,
              body: String| async move {
            let visitor = admit(&site, &headers, &body, action)?;
            let form = read_fields(&format!("{}&{body}", uri.query().unwrap_or_default()))?;
            let run = path.remove("run").unwrap_or_default();
            act(Press { site, visitor, run }, form).await.map(|next| Redirect::to(&next))
        },
    )
}

#[derive(Deserialize)]
struct SealField {
    #[serde(default)]
    seal: String,
}

fn admit(site: &Site, headers: &HeaderMap, body: &str, action: Action) -> Result<Visitor> {
    let SealField { seal } = read_fields(body)?;
    Err(Problem::forbidden(match Visitor::of(site, headers) {
        _ if site.lab.settings.web.open => {
            "with --open-pages the pages only read; use the farm command".into()
        }
        None => "you are not signed in, or your token has been revoked; nothing was done".into(),
        Some(visitor) if !visitor.may(action) => format!(
            "this needs the role {}, and you are signed in with the role {}",
            action.role(),
            visitor.role
        ),
        Some(visitor) if visitor.was_given(&seal) => return Ok(visitor),
        Some(_) => "that form was not made for you; open its page again, and try once more".into(),
    }))
}
