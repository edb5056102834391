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
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::post;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use std::collections::HashMap;
use std::sync::Arc;

/// The fields of a form, with those of its URL's query.
trait ActionForm: DeserializeOwned + Send + 'static {
    const ACTION: Action;

    /// `run` is from the path, and empty if that has none. Returns the URL to go on to.
    fn act(
        self,
        site: &Site,
        visitor: Visitor,
        run: &str,
    ) -> impl Future<Output = Result<String>> + Send;
}

pub fn routes() -> Router<Arc<Site>> {
    Router::new()
        .route("/runs/{run}/again/failures", post(answer::<runs::FailuresAgain>))
        .route("/runs/{run}/again/shown", post(answer::<runs::ShownAgain>))
        .route("/runs/{run}/again/test", post(answer::<runs::TestAgain>))
        .route("/runs/{run}/cancel", post(answer::<runs::Cancel>))
        .route("/runs/{run}/pin", post(answer::<runs::Pin>))
        .route("/runs/{run}/unpin", post(answer::<runs::Unpin>))
        .route("/lab/drain", post(answer::<machines::Drain>))
        .route("/lab/resume", post(answer::<machines::Resume>))
        .route("/lab/reserve", post(answer::<machines::Reserve>))
        .route("/lab/release", post(answer::<machines::Release>))
        .route("/lab/retire", post(answer::<machines::Retire>))
}

async fn answer<F: ActionForm>(
    State(site): State<Arc<Site>>,
    Path(path): Path<HashMap<String, String>>,
    uri: Uri,
    headers: HeaderMap,
    body: String,
) -> Response {
    let act = async {
        let visitor = admit(&site, &headers, &body, F::ACTION)?;
        let form: F = read_fields(&format!("{}&{body}", uri.query().unwrap_or_default()))?;
        form.act(&site, visitor, path.get("run").map_or("", |run| run)).await
    };
    match act.await {
        Ok(next) => Redirect::to(&next).into_response(),
        Err(problem) => problem.answer(&uri),
    }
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
