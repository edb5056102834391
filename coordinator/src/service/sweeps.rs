//! The service for sweeps and pins.

use super::{Answer, Services};
use crate::lab::access::Action;
use crate::sweeps::{self, Apply, time_of_day};
use farm_model::{FiringId, Role, Sweep, SweepStatus};
use farm_proto::Wire;
use farm_proto::v1::{self, sweeps_server::Sweeps};
use tonic::{Request, Response, Status};

const USUAL_FIRINGS: u32 = 10;
const MOST_FIRINGS: u32 = 100;

/// Leaves out the files' content, which can be megabytes.
fn lighten(sweep: &mut Sweep) {
    sweep.spec.run.expectations.clear();
    for entry in &mut sweep.spec.run.entries {
        (entry.list, entry.expectations) = Default::default();
    }
    sweep.spec.run.listing.list.iter_mut().for_each(|list| list.text.clear());
}

impl Services {
    fn is_admin<T>(&self, request: &Request<T>) -> bool {
        self.check(request, Role::Admin).is_ok()
    }
}

#[tonic::async_trait]
impl Sweeps for Services {
    async fn apply_sweeps(
        &self,
        request: Request<v1::ApplySweepsRequest>,
    ) -> Answer<v1::ApplySweepsResponse> {
        self.check(&request, Role::Submitter)?;
        let by_admin = self.is_admin(&request);
        let v1::ApplySweepsRequest { sweeps, only_new, prune, dry_run } = request.into_inner();
        let request = Apply { sweeps: Wire::from_wire(sweeps), only_new, prune, dry_run, by_admin };
        let mut applied = sweeps::apply(&self.lab.store, request, time_of_day()).await?;
        applied.iter_mut().for_each(|applied| lighten(&mut applied.sweep));
        Ok(Response::new(v1::ApplySweepsResponse { sweeps: applied.to_wire() }))
    }

    async fn list_sweeps(
        &self,
        request: Request<v1::ListSweepsRequest>,
    ) -> Answer<v1::ListSweepsResponse> {
        self.check(&request, Role::Viewer)?;
        let mut sweeps = Vec::new();
        for mut sweep in self.lab.store.sweeps().await? {
            lighten(&mut sweep);
            let firings = self.lab.store.firings(&sweep.spec.name, 1).await?;
            sweeps.push(SweepStatus { sweep, firings });
        }
        Ok(Response::new(v1::ListSweepsResponse { sweeps: sweeps.to_wire() }))
    }

    async fn get_sweep(&self, request: Request<v1::GetSweepRequest>) -> Answer<v1::SweepStatus> {
        let v1::GetSweepRequest { name, limit } = self.admit(request, Role::Viewer)?;
        let sweep = sweeps::find(&self.lab.store, &name).await?;
        let limit = if limit == 0 { USUAL_FIRINGS } else { limit.min(MOST_FIRINGS) };
        let firings = self.lab.store.firings(&name, limit).await?;
        Ok(Response::new(SweepStatus { sweep, firings }.to_wire()))
    }

    async fn fire_sweep(&self, request: Request<v1::SweepRequest>) -> Answer<v1::Firing> {
        self.check(&request, Role::Submitter)?;
        let name = sweeps::find(&self.lab.store, &request.get_ref().name).await?.spec.name;
        if !self.lab.settings.sweeps.fires {
            let message = "sweeps fire only under farm coordinator, and none is running here";
            return Err(Status::failed_precondition(message));
        }
        Ok(Response::new(
            sweeps::fire_by_hand(&self.lab.store, &name, time_of_day()).await?.to_wire(),
        ))
    }

    async fn get_firing(&self, request: Request<v1::GetFiringRequest>) -> Answer<v1::Firing> {
        self.check(&request, Role::Viewer)?;
        let firing = self.lab.store.firing(FiringId(request.get_ref().id)).await?;
        let gone = Status::not_found(
            "that start of the sweep is unknown; the sweep may have been removed",
        );
        Ok(Response::new(firing.ok_or(gone)?.to_wire()))
    }

    async fn set_paused(&self, request: Request<v1::SetPausedRequest>) -> Answer<v1::Sweep> {
        let v1::SetPausedRequest { name, paused } = self.admit(request, Role::Submitter)?;
        Ok(Response::new(
            sweeps::set_paused(&self.lab.store, &name, paused, time_of_day()).await?.to_wire(),
        ))
    }

    async fn remove_sweep(
        &self,
        request: Request<v1::SweepRequest>,
    ) -> Answer<v1::RemoveSweepResponse> {
        self.check(&request, Role::Submitter)?;
        sweeps::remove(&self.lab.store, &request.get_ref().name, self.is_admin(&request)).await?;
        Ok(Response::new(v1::RemoveSweepResponse {}))
    }

    async fn set_pinned(
        &self,
        request: Request<v1::SetPinnedRequest>,
    ) -> Answer<v1::SetPinnedResponse> {
        let v1::SetPinnedRequest { run, pinned, note } = self.admit(request, Action::Pin.role())?;
        let run = self.run(run).await?.id;
        match pinned {
            true => self.lab.pin(run, note, time_of_day()).await?,
            false => self.lab.store.unpin(run).await?,
        }
        let thinned = self.lab.store.is_thinned(run).await?;
        Ok(Response::new(v1::SetPinnedResponse { run: run.0, thinned }))
    }

    async fn list_pins(
        &self,
        request: Request<v1::ListPinsRequest>,
    ) -> Answer<v1::ListPinsResponse> {
        self.check(&request, Role::Viewer)?;
        Ok(Response::new(v1::ListPinsResponse { pins: self.lab.store.pins().await?.to_wire() }))
    }
}
