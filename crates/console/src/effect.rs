//! All that a console asks of the browser. Some effects hold secrets, so none has `Debug`.

use std::rc::Rc;

use porthole_protocol::api::ownership::Call;
use porthole_protocol::api::sign_in::{Finish, Refresh, Start};
use porthole_protocol::channel::Size;
use porthole_protocol::failure::Failure;
use porthole_protocol::launch::Program;
use porthole_protocol::session::{Inspection, SessionInfo};
use porthole_protocol::target::Target;
use porthole_shell::terminal::Order;

use crate::account::{AccountId, ClusterToken};
use crate::direct::Marked;
use crate::pane::PaneId;
use crate::sign_in::{Purpose, SignInError};
use crate::storage::Keep;

/// Something to carry out, after all effects before it.
#[derive(Clone, PartialEq)]
pub enum Effect {
    /// Writes or removes the item of this name.
    Store(Keep, String, Option<String>),
    /// Shows this fragment in the address bar.
    SetAddress(String, History),
    SetTitle(String),
    /// Leaves the page for this address.
    LeaveFor(String),
    /// Opens this address in another browser tab.
    OpenTab(String),
    /// Gives this text to the site's other tabs in this browser.
    TellTabs(String),

    /// Finds the token in pasted JSON or YAML, whose reader is fetched on demand.
    ReadDocument {
        cluster: String,
        /// What a kubeconfig's context may be called, the best first.
        contexts: [String; 2],
        text: String,
        server: Option<String>,
        purpose: Purpose,
    },
    /// Asks the cluster whose token this is.
    Identify(ClusterToken, Purpose),
    /// Takes a step of the sign-in called `name`, on behalf of `cluster`.
    SignInStep {
        cluster: String,
        name: String,
        step: SignInStep,
    },
    DiagnoseSignIn(ClusterToken, Purpose, Failure),
    /// Asks the gateway for a one-time code, or for what one stands for.
    Ownership(AccountId, Call),
    /// Signs `secret` out, after a look for those of `shells` that no gateway
    /// holds. It reports as the closing of an account with this id does.
    EndShells {
        id: AccountId,
        token: ClusterToken,
        secret: String,
        shells: Vec<SessionInfo>,
    },
    /// Stops trying to sign this account out, and reports it closed.
    StopEndingShells(AccountId),

    /// Asks the gateway whether it can reach this cluster.
    CheckCluster(String),
    /// Asks the gateway whether this reason would do in an account's cluster.
    CheckReason(AccountId, String),

    /// Makes the connections of a new account.
    OpenAccount {
        id: AccountId,
        token: ClusterToken,
        secret: String,
    },
    /// Reconnects with a new token.
    RenewAccount(AccountId, ClusterToken),
    /// Closes its connections: with `sign_out`, only after hanging up its sessions.
    CloseAccount {
        id: AccountId,
        sign_out: bool,
    },
    /// Asks for its shells. The answer has the same number as the request.
    Inspect(AccountId, Inspection),
    /// Hangs up a session that no terminal is on.
    CloseSession(AccountId, String),
    /// Frees the screen of a session that is over.
    ForgetSession(AccountId, String),

    /// Makes the terminal of a new pane.
    OpenTerminal {
        id: PaneId,
        account: AccountId,
        is_guest: bool,
    },
    Terminal(PaneId, TerminalEffect),

    /// In direct mode, looks into a shell or hangs it up, by a second exec.
    GiveOrder(AccountId, Marked, Order),

    /// Ends the call of this number, in which an element's page gave a token.
    AnswerElement(u32, Result<(), SignInError>),
    /// Asks an element's page for a new token for this cluster.
    AskElementForToken(String),
    CloseElement,
}

/// What a new address does to the browser's history.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum History {
    Push,
    Replace,
    /// Replaces the query too, which may hold a single-use code.
    ReplaceWhole,
}

/// A request to one of the gateway's sign-in routes.
#[derive(Clone, PartialEq)]
pub enum SignInStep {
    Start(Start),
    Finish(Finish),
    Refresh(Refresh, Purpose),
    Revoke(Refresh),
}

/// Something to do to one pane's terminal, or to its process.
#[derive(Debug, Clone, PartialEq)]
pub enum TerminalEffect {
    /// Reads the pod, for its default container.
    FindContainer(Target),
    /// Starts a process: as a session, or in direct mode as a plain exec.
    Start(Target, Program, Size),
    /// Takes up the session with this id.
    Resume(String, Size),
    /// The same for a durable one, which any gateway can find.
    ResumeDurable(Box<SessionInfo>, Size),
    /// Watches the session that was shared under this key.
    Watch(String),
    Resize(Size),
    Share(bool),
    /// Asks for a shared terminal's keyboard with this reason, or takes it back.
    WantKeyboard(Option<String>),
    /// Gives it to this guest. Without one: declines, gives it back or stops asking.
    PassKeyboard(Option<u64>),
    Name(Option<String>),
    SendHeldInput,
    Diagnose(Failure, Target),
    HangUp,
    /// Leaves the process running, to be resumed.
    Detach,
    /// Lets go of a stream that has ended.
    Disconnect,

    Focus,
    /// Takes the keyboard, unless another site's page around it has that.
    FocusIfAllowed,
    /// Gives it to the first button of what the pane asks.
    FocusQuestion,
    /// Has the browser save its text under this name.
    SaveScrollback(String),
    Type(&'static str),
    Paste(Rc<String>),
    /// Hides the cursor, and drops input that was never sent.
    MarkEnd,
    /// Draws a line between one process's output and the next's.
    MarkRestart,
    Dispose,
}
