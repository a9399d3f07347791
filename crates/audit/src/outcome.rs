//! How something ended, in the audit log's terms.

use porthole_protocol::failure::{Failure, Refusal};
use porthole_protocol::launch::End;
use porthole_protocol::operation::Stop;

/// How something ended.
#[derive(Debug, Clone)]
pub enum Outcome {
    /// Its process exited with this code.
    Exited(i64),
    /// It was done.
    Succeeded,
    /// Its user left or cancelled it, or the gateway stopped.
    Closed,
    /// It ended, and nothing says how.
    Unknown,
    /// A hop refused or failed.
    Failed(Failure),
    /// It had been let in, and a refusal then ended it.
    Revoked(Failure),
    /// It could not be done, in words that say it all.
    Problem(String),
}

impl Outcome {
    /// The same for something that had been let in, which was not denied.
    pub(crate) fn once_admitted(self) -> Self {
        match (self.name(), self) {
            ("denied", Self::Failed(failure)) => Self::Revoked(failure),
            (_, outcome) => outcome,
        }
    }

    /// Its name in a line.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Exited(_) => "exited",
            Self::Succeeded => "succeeded",
            Self::Closed | Self::Revoked(_) => "closed",
            Self::Unknown => "unknown",
            Self::Problem(_) => "failed",
            Self::Failed(Failure::Gateway { code, .. }) => match code {
                Refusal::SessionEnded | Refusal::ShuttingDown | Refusal::Moved => "closed",
                Refusal::Unreachable
                | Refusal::NoKeeper
                | Refusal::KeeperGone
                | Refusal::UntrustedCertificate
                | Refusal::BrokenCluster
                | Refusal::GatewayCredential
                | Refusal::ProviderUnreachable
                | Refusal::ConciergeMissing => "failed",
                _ => "denied",
            },
            Self::Failed(Failure::Cluster {
                status: 401 | 403, ..
            }) => "denied",
            Self::Failed(_) => "failed",
        }
    }
}

impl From<&Failure> for Outcome {
    fn from(failure: &Failure) -> Self {
        Self::Failed(failure.clone())
    }
}

impl From<&Stop> for Outcome {
    fn from(stop: &Stop) -> Self {
        match stop {
            Stop::Failed(failure) => failure.into(),
            Stop::Problem(words) => Self::Problem(words.clone()),
            Stop::Exists => Self::Problem("The file exists.".into()),
        }
    }
}

impl From<End> for Outcome {
    fn from(end: End) -> Self {
        match end {
            End::Exited(code) => Self::Exited(code),
            End::Unconfirmed => Self::Unknown,
            End::Failed(failure) => Self::Failed(failure),
        }
    }
}

impl<T> From<&Result<T, Stop>> for Outcome {
    fn from(result: &Result<T, Stop>) -> Self {
        result.as_ref().map_or_else(Into::into, |_| Self::Succeeded)
    }
}

impl<T> From<&Result<T, Failure>> for Outcome {
    fn from(result: &Result<T, Failure>) -> Self {
        result.as_ref().map_or_else(Into::into, |_| Self::Succeeded)
    }
}
