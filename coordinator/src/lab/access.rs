//! Who may make which call.

use crate::error::Error;
use crate::store::{Store, StoreError};
use farm_model::{Role, Token};
use std::collections::HashMap;
use tokio::sync::watch;

/// The tokens, by hash. Streams watch them, so that a revocation ends those at once.
#[derive(Clone)]
pub struct Access {
    store: Store,
    tokens: watch::Sender<HashMap<String, Token>>,
}

/// A caller whose token was good for the call.
pub struct Caller {
    hash: String,
    tokens: watch::Receiver<HashMap<String, Token>>,
}

/// A change to the lab that both a gRPC call and a page can ask for.
#[derive(Clone, Copy)]
pub enum Action {
    Submit,
    Cancel,
    Pin,
    /// Or resume.
    Drain,
    /// Or end one's own reservation.
    Reserve,
    EndAnyReservation,
    Retire,
}

impl Action {
    /// The role that it needs.
    pub fn role(self) -> Role {
        match self {
            Self::Submit | Self::Cancel | Self::Pin | Self::Reserve => Role::Submitter,
            Self::Drain | Self::EndAnyReservation | Self::Retire => Role::Admin,
        }
    }
}

/// Secrets are random and long, so a fast hash is enough.
pub fn hash(secret: &str) -> String {
    blake3::hash(secret.as_bytes()).to_string()
}

impl Access {
    pub async fn load(store: Store) -> Result<Self, StoreError> {
        Ok(Self { tokens: watch::Sender::new(store.tokens().await?), store })
    }

    /// Any role will do if none is needed.
    pub fn check(&self, secret: &str, needed: Option<Role>) -> Result<Caller, Error> {
        let role = self.role_of(secret).ok_or_else(|| {
            Error::unauthenticated(match secret {
                "" => "the URL holds no token; use the whole line of admin.url or agent.url",
                _ => "the URL's token is unknown or has been revoked",
            })
        })?;
        if let Some(needed) = needed.filter(|needed| !role.covers(*needed)) {
            return Err(Error::permission_denied(format!(
                "this needs the role {needed}, and the URL's token has the role {role}; \
                 see farm token create"
            )));
        }
        Ok(Caller { hash: hash(secret), tokens: self.tokens.subscribe() })
    }

    pub fn role_of(&self, secret: &str) -> Option<Role> {
        Some(self.token_of_hash(&hash(secret))?.role)
    }

    /// A browser's cookie holds the hash, which opens the pages and no call.
    pub fn token_of_hash(&self, hash: &str) -> Option<Token> {
        self.tokens.borrow().get(hash).cloned()
    }

    /// Returns the secret, or none if the name is taken.
    pub async fn create(&self, name: &str, role: Role) -> Result<Option<String>, StoreError> {
        let secret = farm_state::secret();
        let token = Token { name: name.into(), role, created_at: farm_state::now() };
        if !self.store.add_token(&token, &hash(&secret)).await? {
            return Ok(None);
        }
        self.tokens.send_modify(|tokens| drop(tokens.insert(hash(&secret), token)));
        Ok(Some(secret))
    }

    /// A nameless secret that lasts only as long as this process.
    pub fn create_transient(&self, role: Role) -> String {
        let (secret, token) = (farm_state::secret(), Token { role, ..Token::default() });
        self.tokens.send_modify(|tokens| drop(tokens.insert(hash(&secret), token)));
        secret
    }

    /// Returns false if there is no such token.
    pub async fn revoke(&self, name: &str) -> Result<bool, StoreError> {
        let was_stored = self.store.remove_token(name).await?;
        // Even if it was not: a client that leaves can end an earlier call between the two steps.
        let was_valid = self.tokens.send_if_modified(|tokens| {
            tokens.extract_if(|_, token| token.name == name && !name.is_empty()).count() > 0
        });
        Ok(was_stored || was_valid)
    }

    pub fn list(&self) -> Vec<Token> {
        let mut tokens: Vec<_> = self.tokens.borrow().values().cloned().collect();
        tokens.retain(|token| !token.name.is_empty());
        tokens.sort_by(|a, b| a.name.cmp(&b.name));
        tokens
    }
}

impl Caller {
    /// Of its token. That of `farm run` has none.
    pub fn name(&self) -> Option<String> {
        self.tokens.borrow().get(&self.hash).map(|t| t.name.clone()).filter(|name| !name.is_empty())
    }

    /// Waits until the caller's token is revoked, or the coordinator has stopped.
    pub async fn revoked(&mut self) -> Error {
        // The tokens also go when a term ends. An agent would take that for a refusal, and exit.
        if self.tokens.wait_for(|tokens| !tokens.contains_key(&self.hash)).await.is_err() {
            return Error::unavailable("the coordinator is stopping");
        }
        Error::unauthenticated("the URL's token has been revoked")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_revocation_that_broke_off_can_be_repeated() {
        let folder = tempfile::TempDir::new().unwrap();
        let mut store = Store::open(&folder.path().join("farm.db")).await.unwrap();
        store.take_over().await.unwrap();
        let access = Access::load(store.clone()).await.unwrap();
        let named = access.create("ci", Role::Viewer).await.unwrap().unwrap();
        let nameless = access.create_transient(Role::Admin);
        store.remove_token("ci").await.unwrap();
        assert!(access.revoke("ci").await.unwrap() && !access.revoke("").await.unwrap());
        assert_eq!([named, nameless].map(|one| access.role_of(&one)), [None, Some(Role::Admin)]);
    }

    #[tokio::test]
    async fn a_coordinator_that_has_stopped_has_revoked_no_token() {
        let (access, tokens) = watch::channel(HashMap::from([("a".into(), Token::default())]));
        drop(access);
        let error = Caller { hash: "a".into(), tokens }.revoked().await;
        assert_eq!(error.kind, crate::error::ErrorKind::Unavailable);
    }
}
