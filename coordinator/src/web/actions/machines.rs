//! Taking devices out of service, and back. A `name` is an agent's or a device's.

use super::Press;
use crate::lab::access::Action;
use crate::web::links;
use crate::web::problem::Result;
use serde::Deserialize;
use std::time::Duration;

#[derive(Deserialize)]
pub struct Machine {
    name: String,
}

#[derive(Deserialize)]
pub struct Drain {
    name: String,
    reason: Option<String>,
}

#[derive(Deserialize)]
pub struct Reserve {
    name: String,
    minutes: u32,
    reason: Option<String>,
}

pub async fn drain(Press { site, visitor, .. }: Press, form: Drain) -> Result<String> {
    site.lab.drain(form.name.clone(), visitor.name, form.reason).await?;
    Ok(links::machine(&form.name))
}

pub async fn resume(Press { site, .. }: Press, form: Machine) -> Result<String> {
    site.lab.resume(form.name.clone()).await?;
    Ok(links::machine(&form.name))
}

pub async fn reserve(Press { site, visitor, .. }: Press, form: Reserve) -> Result<String> {
    let time = Duration::from_secs(60) * form.minutes;
    site.lab.reserve(form.name.clone(), visitor.name, form.reason, time).await?;
    Ok(links::machine(&form.name))
}

pub async fn release(Press { site, visitor, .. }: Press, form: Machine) -> Result<String> {
    let is_admin = visitor.may(Action::EndAnyReservation);
    site.lab.release(form.name.clone(), visitor.name, is_admin).await?;
    Ok(links::machine(&form.name))
}

pub async fn retire(Press { site, .. }: Press, form: Machine) -> Result<String> {
    site.lab.retire(form.name).await?;
    Ok("/lab".into())
}
