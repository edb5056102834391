//! Why something that was asked of the lab was not done. gRPC and the pages each translate it.

use crate::store::StoreError;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, Clone, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub kind: ErrorKind,
    pub message: String,
}

macro_rules! kinds {
    ($($kind:ident $constructor:ident,)*) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        pub enum ErrorKind { $($kind,)* }

        impl Error {$(
            pub fn $constructor(message: impl Into<String>) -> Self {
                Self { kind: ErrorKind::$kind, message: message.into() }
            }
        )*}
    };
}

kinds! {
    InvalidArgument invalid_argument,
    NotFound not_found,
    AlreadyExists already_exists,
    Unauthenticated unauthenticated,
    PermissionDenied permission_denied,
    FailedPrecondition failed_precondition,
    ResourceExhausted resource_exhausted,
    Aborted aborted,
    DataLoss data_loss,
    Unavailable unavailable,
    Internal internal,
}

impl Error {
    /// Whether the coordinator itself is in difficulty, so that another try may succeed.
    pub fn may_pass(&self) -> bool {
        use ErrorKind::*;
        matches!(self.kind, Unavailable | Internal | ResourceExhausted)
    }
}

impl From<StoreError> for Error {
    fn from(error: StoreError) -> Self {
        let message = format!("the coordinator's database failed: {error}");
        if error.is_transient() { Self::unavailable(message) } else { Self::internal(message) }
    }
}

impl From<farm_builds::Error> for Error {
    fn from(error: farm_builds::Error) -> Self {
        use farm_builds::Error::*;
        match error {
            Refused(cause) => Self::invalid_argument(cause),
            Damaged(_) => Self::data_loss(error.to_string()),
            Missing(_) => Self::not_found(error.to_string()),
            Contended(_) => Self::aborted(error.to_string()),
            Io(..) => Self::resource_exhausted(format!("the coordinator cannot use {error}")),
        }
    }
}
