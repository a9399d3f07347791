//! All that can happen to a console. Some messages hold secrets, so none has `Debug`.

use std::rc::Rc;

use porthole_diagnosis::Diagnosis;
use porthole_protocol::api::ownership::Action;
use porthole_protocol::api::sign_in::{Started, Tokens};
use porthole_protocol::channel::Size;
use porthole_protocol::failure::Failure;
use porthole_protocol::paste::PasteError;
use porthole_protocol::session::{Inspected, StreamEvent};
use porthole_protocol::target::Target;
use porthole_protocol::token::BearerToken;

use crate::account::{AccountId, ClusterToken, SocketStatus};
use crate::direct::DirectMessage;
use crate::effect::History;
use crate::kept_runs::KeptRun;
use crate::keys::Command;
use crate::pane::{PaneId, Spec};
use crate::reason::ReasonMessage;
use crate::route::{Query, Route, ToolRoute};
use crate::settings::Settings;
use crate::shells::Answer;
use crate::sign_in::Purpose;
use crate::state::Overlay;
use crate::workspace::Tile;

/// Something that the user did, or that the browser reports.
#[derive(Clone)]
pub enum Message {
    /// A second has passed.
    Tick,
    /// Whether the system, or the page around an element, asks for dark colours.
    PrefersDark(bool),
    AddressChanged(Address),
    /// The browser has asked whether the page may be left.
    LeaveAsked,

    /// Goes there, as a link would.
    Go(Route),
    /// Goes there in place of this page, to which Back then does not lead.
    GoInstead(Route),
    /// A list or a tool now shows this.
    SetQuery(Route, Query, History),
    Run(Command),
    /// Makes a tile current, and carries out a command there.
    RunAt(Tile, Command),
    /// A tile has the keyboard or the pointer.
    TileFocused(Tile),
    /// Puts whatever this message shows next to the current tile.
    Beside(Box<Message>),
    /// Moves the divider at this place in the current tab's plan.
    MoveDivider(usize, u32),
    /// Opens terminals in one tab, in place of a tool's.
    OpenGrid(ToolRoute, Vec<Spec>),
    /// Opens a terminal in a new tab.
    Open(Spec),
    /// Opens a shell in place of a tool's tab.
    OpenInPlaceOf(ToolRoute, Target),
    KeepRun(KeptRun),
    /// What closing a tool would lose, in words.
    AtStake(ToolRoute, Option<String>),
    /// Closes all that is in a tab, after asking if that would end work.
    CloseTab(u32),
    Pane(PaneId, PaneMessage),
    SetOverlay(Option<Overlay>),
    SetSettings(Settings),
    /// Goes to the namespace that the user typed, and starts there from now on.
    NamespaceTyped(String),
    /// Shows a sentence until the user dismisses it.
    Notify(String),
    /// The same, but only while the user stays on this page.
    NotifyHere(String),
    Dismiss(String),

    Socket(AccountId, SocketStatus),
    Shells(ShellsMessage),
    Reason(AccountId, ReasonMessage),

    /// Answers `Effect::CheckCluster`: whether it is reachable, if the gateway said.
    ClusterChecked(String, Option<bool>),

    /// About the sign-in to the cluster of this name.
    SignIn(String, SignInMessage),
    /// What another tab of this browser has told the rest.
    FromTab(String),
    /// Another tab has set or removed the lasting item of this name.
    Stored(String, Option<String>),
    /// Answers `Effect::Ownership`.
    Ownership(AccountId, Action, Result<Option<String>, Failure>),
    SignOut,
    /// Answers `Effect::CloseAccount`.
    AccountClosed(AccountId),
    /// Answers `SignInStep::Revoke`, with whether that worked.
    Revoked(bool),
    Direct(DirectMessage),
    /// The element has left its page, or shows something else.
    ElementRemoved,
    /// The element closes, for good.
    ElementClosed,
}

/// The parts of the page's address that the console reads.
#[derive(Clone, Default)]
pub struct Address {
    /// With its `#`.
    pub fragment: String,
    /// The query's names and values.
    pub query: Vec<(String, String)>,
}

impl Address {
    pub(crate) fn get(&self, name: &str) -> Option<&str> {
        let pair = self.query.iter().find(|pair| pair.0 == name);
        pair.map(|(_, value)| value.as_str())
    }
}

/// Something that happened to one pane.
#[derive(Clone)]
pub enum PaneMessage {
    /// Puts it on show, with the keyboard.
    Show,
    /// It no longer gets what is typed into other shells.
    StopListening,
    /// Hangs it up and takes it away, after asking if that would end work.
    Close,
    /// Takes it away, and leaves its process to be resumed.
    Detach,
    /// Closes it, and opens a shell there in its stead.
    ReplaceWith(Target),
    /// Starts a new process under the old output: the same command again, or a shell.
    Restart {
        same_command: bool,
    },
    /// Starts a durable shell under the old output, or the same program again without a keeper.
    RestartAs {
        durable: bool,
    },
    /// Takes its session up afresh: from another browser tab, or to be rid of
    /// input that was never sent.
    Reattach,
    SendHeldInput,
    /// Ends the processes that it is cut off from.
    EndRemains,
    /// Starts a new shell, and not one of those that its link could mean.
    DeclineOffer,
    StartNaming,
    /// Gives its shell the name that was typed or, without one, leaves it as it is.
    Named(Option<String>),
    StopFinding,
    ShowSharing(bool),
    /// Lets guests watch, or sends them away.
    Share(bool),
    /// One of its choices about who types.
    Keyboard(crate::pane::Choice),
    /// A key was pressed while another has the keyboard.
    TypedInVain,
    /// A paste needs the user's consent.
    AskToPaste(Rc<String>),
    AnswerPaste(bool),

    Resized(Size),
    /// Answers `TerminalEffect::FindContainer`, if the pod could be read.
    ContainerFound(Option<FoundContainer>),
    /// Answers it if the cluster refused the token.
    ContainerRefused,
    /// Output came while `Pane::awaits_output` held.
    OutputBegan,
    /// Any event of its stream but output, which goes straight to the terminal.
    Stream(StreamEvent),
    /// This many bytes of input now wait for the user's consent.
    InputHeld(usize),
    Diagnosed(Rc<Diagnosis>),
}

/// Something about the list of shells. A shell is given by its session's id.
#[derive(Clone)]
pub enum ShellsMessage {
    /// Whether the browser tab is out of sight.
    Hidden(bool),
    /// Shows it, in the pane that has it or a new one.
    Open(AccountId, String),
    /// Hangs it up, after asking if that would end work, or forgets one that is over.
    End(AccountId, String),
    Answer(Answer),
    /// Answers `Effect::Inspect`.
    Inspected(AccountId, Inspected),
    /// Answers `Effect::CloseSession`, with why its process may remain.
    Closed(AccountId, String, Option<Failure>),
}

/// A pod's default container.
#[derive(Clone)]
pub struct FoundContainer {
    pub target: Target,
    pub windows: bool,
}

/// Something that happened to the sign-in to one cluster.
#[derive(Clone)]
pub enum SignInMessage {
    /// The user pasted `text`, to sign in or to renew their token. `server` is
    /// the address that they typed, where one is asked for, or why it is none.
    Pasted {
        text: String,
        server: Result<String, &'static str>,
    },
    /// The user asks to give a new token.
    Renew,
    /// Tries the shared sign-in again.
    Retry,
    VisitProvider,
    /// Asks for a code that brings this browser's shells to another.
    ShowCode,
    /// The user typed another browser's code.
    EnterCode(String),
    /// The user wants to end the shells that a sign-out left.
    FinishSignOut,
    /// The user gives up on ending them.
    LeaveRunning,
    /// The page around an element gives a token, in its call of this number.
    Given(u32, String),
    /// Why that page gives none, or else that one is awaited.
    NotGiven(Option<String>),

    /// Answers `Effect::ReadDocument`.
    DocumentRead {
        token: Result<BearerToken, PasteError>,
        server: Option<String>,
        purpose: Purpose,
    },
    /// Answers `Effect::Identify`. `secret` is fresh and random, and `personal`
    /// is the one that the gateway gives the user of a proxy, when they join.
    Identified {
        token: ClusterToken,
        purpose: Purpose,
        user: Result<Option<String>, Failure>,
        secret: String,
        personal: Option<String>,
    },
    /// Answers `SignInStep::Start`.
    Started(Result<Started, Failure>),
    /// Answers `SignInStep::Finish` and `SignInStep::Refresh`.
    Tokens(Purpose, Result<Tokens, Failure>),
    /// Answers `Effect::DiagnoseSignIn`.
    Diagnosed(Purpose, Rc<Diagnosis>),
}
