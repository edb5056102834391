//! The service for the lab's machines and tokens.

use super::{Answer, Services, Stream};
use crate::lab::access::Action;
use farm_model::{Role, check_name};
use farm_proto::v1::{self, lab_server::Lab};
use farm_proto::{FarmUrl, Wire};
use tonic::{Request, Response, Status};

#[tonic::async_trait]
impl Lab for Services {
    type WatchCoordinatorsStream = Stream<v1::Coordinators>;

    async fn watch_coordinators(
        &self,
        request: Request<v1::WatchCoordinatorsRequest>,
    ) -> Answer<Self::WatchCoordinatorsStream> {
        let caller = self.check(&request, None)?;
        self.stream(caller, |mut lab, sink| async move {
            loop {
                let addresses = lab.addresses.borrow_and_update().clone();
                sink.send(v1::Coordinators { addresses }).await?;
                if lab.addresses.changed().await.is_err() {
                    return Ok(());
                }
            }
        })
    }

    async fn list_agents(
        &self,
        request: Request<v1::ListAgentsRequest>,
    ) -> Answer<v1::ListAgentsResponse> {
        self.check(&request, Role::Viewer)?;
        let agents = self.lab.agents().await?;
        Ok(Response::new(v1::ListAgentsResponse { agents: agents.to_wire() }))
    }

    async fn set_drained(
        &self,
        request: Request<v1::SetDrainedRequest>,
    ) -> Answer<v1::SetDrainedResponse> {
        let by = self.check(&request, Action::Drain.role())?.name();
        let v1::SetDrainedRequest { name, drained, reason } = request.into_inner();
        match drained {
            true => self.lab.drain(name, by, reason).await?,
            false => self.lab.resume(name).await?,
        }
        Ok(Response::new(v1::SetDrainedResponse {}))
    }

    async fn reserve(&self, request: Request<v1::ReserveRequest>) -> Answer<v1::DeviceHold> {
        let by = self.check(&request, Action::Reserve.role())?.name();
        let v1::ReserveRequest { name, time_us, reason } = request.into_inner();
        let hold = self.lab.reserve(name, by, reason, Wire::from_wire(time_us)).await?;
        Ok(Response::new(hold.to_wire()))
    }

    async fn end_reservation(
        &self,
        request: Request<v1::EndReservationRequest>,
    ) -> Answer<v1::EndReservationResponse> {
        let by = self.check(&request, Action::Reserve.role())?.name();
        let is_admin = self.check(&request, Action::EndAnyReservation.role()).is_ok();
        self.lab.release(request.into_inner().name, by, is_admin).await?;
        Ok(Response::new(v1::EndReservationResponse {}))
    }

    async fn retire(&self, request: Request<v1::RetireRequest>) -> Answer<v1::RetireResponse> {
        self.lab.retire(self.admit(request, Action::Retire.role())?.agent).await?;
        Ok(Response::new(v1::RetireResponse {}))
    }

    async fn create_token(
        &self,
        request: Request<v1::CreateTokenRequest>,
    ) -> Answer<v1::CreateTokenResponse> {
        let v1::CreateTokenRequest { name, role } = self.admit(request, Role::Admin)?;
        check_name("a token", &name).map_err(Status::invalid_argument)?;
        let taken =
            || Status::already_exists(format!("a token named {name} exists; revoke it first"));
        let token =
            self.lab.access.create(&name, Wire::from_wire(role)).await?.ok_or_else(taken)?;
        Ok(Response::new(v1::CreateTokenResponse {
            url: FarmUrl { token, ..self.lab.url.with_addresses(&self.lab.addresses.borrow()) }
                .reveal(),
        }))
    }

    async fn list_tokens(
        &self,
        request: Request<v1::ListTokensRequest>,
    ) -> Answer<v1::ListTokensResponse> {
        self.check(&request, Role::Admin)?;
        Ok(Response::new(v1::ListTokensResponse { tokens: self.lab.access.list().to_wire() }))
    }

    async fn revoke_token(
        &self,
        request: Request<v1::RevokeTokenRequest>,
    ) -> Answer<v1::RevokeTokenResponse> {
        let name = self.admit(request, Role::Admin)?.name;
        if !self.lab.access.revoke(&name).await? {
            return Err(Status::not_found(format!(
                "no token is named {name:?}; see farm token list"
            )));
        }
        Ok(Response::new(v1::RevokeTokenResponse {}))
    }
}
