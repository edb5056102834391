//! `farm serve`.

use crate::args::{Place, WebOptions};
use crate::exit::{Exit, Failure, Result};
use crate::signals::Signals;
use crate::terminal::{show, start_log, tell};
use farm_coordinator::LocalCoordinator;
use tracing::Level;

pub async fn serve(place: &Place, listen: &str, web: WebOptions) -> Result {
    if let Some(url) = place.url()? {
        return Err(Failure::usage(format!(
            "farm serve shows a state folder, and a coordinator serves its own pages: \
             open {url} in a browser, or leave out --url and FARM_URL"
        )));
    }
    start_log(Level::WARN);
    let (mut signals, state, settings) = (Signals::take()?, place.state()?, web.settings());
    let is_open = settings.open;
    let mut pages = LocalCoordinator::start_for_pages(&state, listen, settings).await?;
    let (site, token) = (&pages.public_url, &pages.admin_url.token);
    show(&if is_open { format!("{site}/") } else { format!("{site}/sign-in?token={token}") })?;
    tell(&format!("Serving {} at that link, until Ctrl-C.", state.display()));
    let failure = signals.unless_stopped(pages.failure()).await;
    pages.stop().await;
    failure.map_or(Ok(Exit::Success), |failure| Err(failure.into()))
}
