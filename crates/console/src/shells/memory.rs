//! What the browser keeps of a running shell, so that it can still be found and
//! ended when the gateway that held it is gone.

use porthole_protocol::launch::Program;
use porthole_protocol::session::SessionInfo;
use porthole_protocol::target::Target;
use serde::{Deserialize, Serialize};

use super::Known;
use crate::account::AccountState;

/// It has no command line, since one can hold a password, and no share key.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Remembered {
    id: Option<String>,
    target: Target,
    program: Program,
    pub mark: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    keeper: Option<String>,
    pub name: Option<String>,
    /// Seconds since the Unix epoch.
    pub opened: i64,
}

impl Remembered {
    /// Nothing, unless the shell may run and has processes of its own.
    pub fn of(known: &Known) -> Option<Self> {
        let info = &known.info;
        Some(Self {
            mark: info.mark.clone().filter(|_| info.may_run())?,
            id: info.id.clone(),
            keeper: info.keeper.clone(),
            target: info.target.clone(),
            program: Program {
                command: None,
                ..info.program.clone()
            },
            name: info.name.clone(),
            opened: known.opened(),
        })
    }

    pub fn into_info(self, now: i64) -> SessionInfo {
        SessionInfo {
            id: self.id,
            target: self.target,
            program: self.program,
            mark: Some(self.mark),
            keeper: self.keeper,
            name: self.name,
            age_seconds: (now - self.opened).try_into().unwrap_or_default(),
            ..SessionInfo::default()
        }
    }
}

/// A label for the owner of an account's shells, too short to give the secret away.
/// Another owner's gateway would take a live shell of this one's for one that is cut off.
pub(crate) fn owner_of(account: &AccountState) -> String {
    owner_label(&account.cluster.name, &account.user, &account.secret)
}

/// The same for an owner who need not be signed in.
pub(crate) fn owner_label(cluster: &str, user: &Option<String>, secret: &str) -> String {
    let parts = [cluster, user.as_deref().unwrap_or_default(), secret];
    // FNV-1a, since the standard library's hash may change from one release to the next.
    let mix = |hash: u32, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193);
    format!("{:x}", parts.join("\n").bytes().fold(0x811c_9dc5, mix))
}
