//! The service for the lab's machines and tokens.

use super::{Answer, Services, Stream};
use crate::scheduler::Event;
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
        let caller = self.access.check_any_role(&request)?;
        self.stream(caller, |mut services, sink| async move {
            loop {
                let addresses = services.addresses.borrow_and_update().clone();
                sink.send(v1::Coordinators { addresses }).await?;
                if services.addresses.changed().await.is_err() {
                    return Ok(());
                }
            }
        })
    }

    async fn list_agents(
        &self,
        request: Request<v1::ListAgentsRequest>,
    ) -> Answer<v1::ListAgentsResponse> {
        self.access.check(&request, Role::Viewer)?;
        let agents = self.engine.call(|core| core.scheduler.agents()).await?;
        Ok(Response::new(v1::ListAgentsResponse { agents: agents.to_wire() }))
    }

    async fn set_drained(
        &self,
        request: Request<v1::SetDrainedRequest>,
    ) -> Answer<v1::SetDrainedResponse> {
        self.access.check(&request, Role::Admin)?;
        let v1::SetDrainedRequest { name, drained } = request.into_inner();
        let change = self.engine.call(move |core| {
            if !core.scheduler.knows(&name) {
                let message =
                    format!("{name:?} is no agent or device of this lab; see farm devices");
                return Err(Status::not_found(message));
            }
            core.handle(Event::Drained(name, drained));
            Ok(Response::new(v1::SetDrainedResponse {}))
        });
        change.await?
    }

    async fn create_token(
        &self,
        request: Request<v1::CreateTokenRequest>,
    ) -> Answer<v1::CreateTokenResponse> {
        self.access.check(&request, Role::Admin)?;
        let v1::CreateTokenRequest { name, role } = request.into_inner();
        check_name("a token", &name).map_err(Status::invalid_argument)?;
        let taken =
            || Status::already_exists(format!("a token named {name} exists; revoke it first"));
        let token = self.access.create(&name, Wire::from_wire(role)).await?.ok_or_else(taken)?;
        Ok(Response::new(v1::CreateTokenResponse {
            url: FarmUrl { token, ..self.url.with_addresses(&self.addresses.borrow()) }.reveal(),
        }))
    }

    async fn list_tokens(
        &self,
        request: Request<v1::ListTokensRequest>,
    ) -> Answer<v1::ListTokensResponse> {
        self.access.check(&request, Role::Admin)?;
        Ok(Response::new(v1::ListTokensResponse { tokens: self.access.list().to_wire() }))
    }

    async fn revoke_token(
        &self,
        request: Request<v1::RevokeTokenRequest>,
    ) -> Answer<v1::RevokeTokenResponse> {
        self.access.check(&request, Role::Admin)?;
        let name = request.into_inner().name;
        if !self.access.revoke(&name).await? {
            return Err(Status::not_found(format!(
                "no token is named {name:?}; see farm token list"
            )));
        }
        Ok(Response::new(v1::RevokeTokenResponse {}))
    }
}
