//! The service for sweeps and pins.

use super::{Answer, Services};
use crate::sweeps::{self, Apply, time_of_day};
use farm_model::{FiringId, Pin, Role, Sweep, SweepStatus};
use farm_proto::Wire;
use farm_proto::v1::{self, sweeps_server::Sweeps};
use tonic::{Request, Response, Status};

const USUAL_FIRINGS: u32 = 10;
const MOST_FIRINGS: u32 = 100;
const LONGEST_NOTE: usize = 200;

/// Leaves out the files' content, which can be megabytes.
fn lighten(sweep: &mut Sweep) {
    sweep.spec.run.expectations.clear();
    sweep.spec.run.listing.list.iter_mut().for_each(|list| list.text.clear());
}

impl Services {
    fn is_admin<T>(&self, request: &Request<T>) -> bool {
        self.access.check(request, Role::Admin).is_ok()
    }
}

#[tonic::async_trait]
impl Sweeps for Services {
    async fn apply_sweeps(
        &self,
        request: Request<v1::ApplySweepsRequest>,
    ) -> Answer<v1::ApplySweepsResponse> {
        self.access.check(&request, Role::Submitter)?;
        let by_admin = self.is_admin(&request);
        let v1::ApplySweepsRequest { sweeps, only_new, prune, dry_run } = request.into_inner();
        let request = Apply { sweeps: Wire::from_wire(sweeps), only_new, prune, dry_run, by_admin };
        let mut applied = sweeps::apply(&self.store, request, time_of_day()).await?;
        applied.iter_mut().for_each(|applied| lighten(&mut applied.sweep));
        Ok(Response::new(v1::ApplySweepsResponse { sweeps: applied.to_wire() }))
    }

    async fn list_sweeps(
        &self,
        request: Request<v1::ListSweepsRequest>,
    ) -> Answer<v1::ListSweepsResponse> {
        self.access.check(&request, Role::Viewer)?;
        let mut sweeps = Vec::new();
        for mut sweep in self.store.sweeps().await? {
            lighten(&mut sweep);
            let firings = self.store.firings(&sweep.spec.name, 1).await?;
            sweeps.push(SweepStatus { sweep, firings });
        }
        Ok(Response::new(v1::ListSweepsResponse { sweeps: sweeps.to_wire() }))
    }

    async fn get_sweep(&self, request: Request<v1::GetSweepRequest>) -> Answer<v1::SweepStatus> {
        self.access.check(&request, Role::Viewer)?;
        let v1::GetSweepRequest { name, limit } = request.into_inner();
        let sweep = sweeps::find(&self.store, &name).await?;
        let limit = if limit == 0 { USUAL_FIRINGS } else { limit.min(MOST_FIRINGS) };
        let firings = self.store.firings(&name, limit).await?;
        Ok(Response::new(SweepStatus { sweep, firings }.to_wire()))
    }

    async fn fire_sweep(&self, request: Request<v1::SweepRequest>) -> Answer<v1::Firing> {
        self.access.check(&request, Role::Submitter)?;
        let name = sweeps::find(&self.store, &request.get_ref().name).await?.spec.name;
        if !self.settings.sweeps.fires {
            let message = "sweeps fire only under farm coordinator, and none is running here";
            return Err(Status::failed_precondition(message));
        }
        Ok(Response::new(sweeps::fire_by_hand(&self.store, &name, time_of_day()).await?.to_wire()))
    }

    async fn get_firing(&self, request: Request<v1::GetFiringRequest>) -> Answer<v1::Firing> {
        self.access.check(&request, Role::Viewer)?;
        let firing = self.store.firing(FiringId(request.get_ref().id)).await?;
        let gone = Status::not_found("there is no such firing; its sweep may have been removed");
        Ok(Response::new(firing.ok_or(gone)?.to_wire()))
    }

    async fn set_paused(&self, request: Request<v1::SetPausedRequest>) -> Answer<v1::Sweep> {
        self.access.check(&request, Role::Submitter)?;
        let v1::SetPausedRequest { name, paused } = request.into_inner();
        Ok(Response::new(
            sweeps::set_paused(&self.store, &name, paused, time_of_day()).await?.to_wire(),
        ))
    }

    async fn remove_sweep(
        &self,
        request: Request<v1::SweepRequest>,
    ) -> Answer<v1::RemoveSweepResponse> {
        self.access.check(&request, Role::Submitter)?;
        sweeps::remove(&self.store, &request.get_ref().name, self.is_admin(&request)).await?;
        Ok(Response::new(v1::RemoveSweepResponse {}))
    }

    async fn set_pinned(
        &self,
        request: Request<v1::SetPinnedRequest>,
    ) -> Answer<v1::SetPinnedResponse> {
        self.access.check(&request, Role::Submitter)?;
        let v1::SetPinnedRequest { run, pinned, note } = request.into_inner();
        if note.chars().count() > LONGEST_NOTE || note.contains(char::is_control) {
            let message = format!("a note is one line of up to {LONGEST_NOTE} characters");
            return Err(Status::invalid_argument(message));
        }
        let run = self.requested_run(run).await?.id;
        if !pinned {
            self.store.unpin(run).await?;
        } else if !self.store.pin(&Pin { run, pinned_at: time_of_day(), note }).await? {
            return Err(self.missing_run(Some(run)).await);
        }
        let thinned = self.store.is_thinned(run).await?;
        Ok(Response::new(v1::SetPinnedResponse { run: run.0, thinned }))
    }

    async fn list_pins(
        &self,
        request: Request<v1::ListPinsRequest>,
    ) -> Answer<v1::ListPinsResponse> {
        self.access.check(&request, Role::Viewer)?;
        Ok(Response::new(v1::ListPinsResponse { pins: self.store.pins().await?.to_wire() }))
    }
}
