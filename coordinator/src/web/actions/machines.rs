//! Taking devices out of service, and back. A `name` is an agent's or a device's.

use super::ActionForm;
use crate::lab::access::Action;
use crate::web::problem::Result;
use crate::web::visitor::Visitor;
use crate::web::{Site, links};
use serde::Deserialize;
use std::time::Duration;

#[derive(Deserialize)]
pub struct Drain {
    name: String,
    reason: Option<String>,
}

impl ActionForm for Drain {
    const ACTION: Action = Action::Drain;

    async fn act(self, site: &Site, visitor: Visitor, _: &str) -> Result<String> {
        site.lab.drain(self.name.clone(), visitor.name, self.reason).await?;
        Ok(links::machine(&self.name))
    }
}

#[derive(Deserialize)]
pub struct Resume {
    name: String,
}

impl ActionForm for Resume {
    const ACTION: Action = Action::Drain;

    async fn act(self, site: &Site, _: Visitor, _: &str) -> Result<String> {
        site.lab.resume(self.name.clone()).await?;
        Ok(links::machine(&self.name))
    }
}

#[derive(Deserialize)]
pub struct Reserve {
    name: String,
    minutes: u32,
    reason: Option<String>,
}

impl ActionForm for Reserve {
    const ACTION: Action = Action::Reserve;

    async fn act(self, site: &Site, visitor: Visitor, _: &str) -> Result<String> {
        let time = Duration::from_secs(60) * self.minutes;
        site.lab.reserve(self.name.clone(), visitor.name, self.reason, time).await?;
        Ok(links::machine(&self.name))
    }
}

#[derive(Deserialize)]
pub struct Release {
    name: String,
}

impl ActionForm for Release {
    const ACTION: Action = Action::Reserve;

    async fn act(self, site: &Site, visitor: Visitor, _: &str) -> Result<String> {
        let is_admin = visitor.may(Action::EndAnyReservation);
        site.lab.release(self.name.clone(), visitor.name, is_admin).await?;
        Ok(links::machine(&self.name))
    }
}

#[derive(Deserialize)]
pub struct Retire {
    name: String,
}

impl ActionForm for Retire {
    const ACTION: Action = Action::Retire;

    async fn act(self, site: &Site, _: Visitor, _: &str) -> Result<String> {
        site.lab.retire(self.name).await?;
        Ok("/lab".into())
    }
}
