//! A browser tab that keeps storage and an address, and answers when a test says so.

use std::mem::take;
use std::rc::Rc;

use porthole_console::account::{AccountId, ClusterToken, SocketStatus};
use porthole_console::effect::{History, SignInStep, TerminalEffect};
use porthole_console::message::{Address, PaneMessage, ShellsMessage, SignInMessage};
use porthole_console::pane::{Pane, PaneId};
use porthole_console::route::Route;
use porthole_console::shells::Answer;
use porthole_console::sign_in::Purpose;
use porthole_console::storage::{Keep, Storage};
use porthole_console::{Console, Effect, Message, Startup, start, update};
use porthole_diagnosis::{Context, Diagnosis, Inquiry};
use porthole_protocol::api::sign_in::Tokens;
use porthole_protocol::api::{ClusterInfo, SignInInfo, SignInKind, SiteConfig};
use porthole_protocol::channel::Size;
use porthole_protocol::failure::Failure;
use porthole_protocol::session::{Inspected, SessionInfo, StreamEvent};

pub const BASE: &str = "https://console.test/";
pub const START: i64 = 1_000_000;
pub const SIZE: Size = Size { cols: 80, rows: 24 };

/// A gateway with the clusters `a` and `b`, which share a sign-in of this kind.
pub fn site(kind: Option<SignInKind>) -> Startup {
    let cluster = |name: &str| ClusterInfo {
        name: name.into(),
        sign_in: kind.map(|kind| SignInInfo {
            name: "sso".into(),
            kind,
            label: "SSO".into(),
            sign_out_url: Some("https://sso.test/out".into()),
        }),
        ..ClusterInfo::default()
    };
    Startup {
        base: BASE.into(),
        config: SiteConfig {
            gateway: true,
            clusters: vec![cluster("a"), cluster("b")],
            ..SiteConfig::default()
        },
        ..Startup::default()
    }
}

pub fn direct_site() -> Startup {
    Startup {
        base: BASE.into(),
        ..Startup::default()
    }
}

pub fn unauthorized() -> Failure {
    Failure::Cluster {
        status: 401,
        body: "Unauthorized".into(),
    }
}

pub fn diagnosis(failure: Failure) -> Rc<Diagnosis> {
    Rc::new(Inquiry::new(failure, Context::default()).conclude())
}

/// Tokens that are due for renewal in a minute.
pub fn tokens(token: &str) -> Tokens {
    Tokens {
        token: token.into(),
        refresh: Some(format!("refresh-{token}")),
        renew_in: Some(60),
        secret: None,
    }
}

/// Lets two tabs hear each other, until neither has more to say.
pub fn talk(one: &mut Browser, other: &mut Browser) {
    for _ in 0..10 {
        let (ones, others) = (take(&mut one.news), take(&mut other.news));
        ones.into_iter().for_each(|it| other.send(it));
        others.into_iter().for_each(|it| one.send(it));
    }
    assert!(one.news.is_empty() && other.news.is_empty());
}

pub struct Browser {
    pub console: Console,
    pub storage: Storage,
    /// The fragments that Back leads through, the current one last.
    pub history: Vec<String>,
    /// The effects that no test has taken.
    pub effects: Vec<Effect>,
    /// What other tabs have yet to hear of this one.
    pub news: Vec<Message>,
    pub now: i64,
    /// The shells that a gateway lists at once. Without them, a test answers for it.
    pub listed: Option<Vec<SessionInfo>>,
    secrets: u32,
}

impl Browser {
    pub fn open(startup: Startup) -> Self {
        let (storage, history) = (
            startup.storage.clone(),
            vec![startup.address.fragment.clone()],
        );
        let (console, effects) = start(startup, START);
        let mut browser = Self {
            console,
            storage,
            history,
            effects: Vec::new(),
            news: Vec::new(),
            now: START,
            listed: Some(Vec::new()),
            secrets: 0,
        };
        browser.carry_out(effects);
        browser
    }

    /// Ann, signed in to `a` with a paste.
    pub fn signed_in() -> Self {
        let mut browser = Self::open(site(None));
        browser.paste("a", "token-1");
        browser.accept(Some("ann"));
        browser
    }

    /// Ann, signed in to `a` through a provider.
    pub fn through_provider() -> Self {
        let mut browser = Self::open(site(Some(SignInKind::Provider)));
        browser.sign_in(
            "a",
            SignInMessage::Tokens(Purpose::Redirect, Ok(tokens("token-1"))),
        );
        browser.accept(Some("ann"));
        browser
    }

    /// The same tab after it has loaded `site`, with this query.
    pub fn load(&self, mut site: Startup, query: &[(&str, &str)]) -> Self {
        site.storage = self.storage.clone();
        site.address = Address {
            fragment: self.address().into(),
            query: query.iter().map(|&(k, v)| (k.into(), v.into())).collect(),
        };
        let mut browser = Self::open(site);
        browser.secrets = self.secrets;
        browser
    }

    /// A new tab of the same browser, at `fragment`.
    pub fn new_tab(&self, mut site: Startup, fragment: &str) -> Self {
        for (name, text) in self.storage.items(Keep::ForGood) {
            site.storage.set(Keep::ForGood, name, Some(text));
        }
        site.address.fragment = fragment.into();
        let mut tab = Self::open(site);
        (tab.now, tab.secrets) = (self.now, self.secrets + 100);
        tab
    }

    pub fn secret(&self) -> &str {
        &self.console.account().unwrap().secret
    }

    pub fn send(&mut self, message: Message) {
        if let Message::Stored(name, text) = &message {
            self.storage.set(Keep::ForGood, name, text.as_deref());
        }
        let effects = update(&mut self.console, message, self.now);
        self.carry_out(effects);
    }

    fn carry_out(&mut self, effects: Vec<Effect>) {
        let mut answers = Vec::new();
        for effect in effects {
            match effect {
                Effect::Inspect(account, asked) if self.listed.is_some() => {
                    let answer = Inspected {
                        request: asked.request,
                        sessions: self.listed.clone().unwrap_or_default(),
                        complete: true,
                    };
                    answers.push(ShellsMessage::Inspected(account, answer));
                }
                Effect::Store(keep, name, text) => {
                    let changed = self.storage.set(keep, &name, text.as_deref());
                    assert!(changed || keep == Keep::ForGood, "{name} is as it was");
                    if changed && keep == Keep::ForGood {
                        self.news.push(Message::Stored(name, text));
                    }
                }
                Effect::TellTabs(text) => self.news.push(Message::FromTab(text)),
                Effect::SetAddress(fragment, how) => {
                    if how != History::Push || fragment == self.address() {
                        self.history.pop();
                    }
                    self.history.push(fragment);
                }
                other => self.effects.push(other),
            }
        }
        for answer in answers {
            self.send(Message::Shells(answer));
        }
    }

    pub fn wait(&mut self, seconds: i64) {
        for _ in 0..seconds {
            self.now += 1;
            self.send(Message::Tick);
        }
    }

    pub fn address(&self) -> &str {
        self.history.last().unwrap()
    }

    pub fn stored(&self, name: &str) -> Option<&str> {
        self.storage.get(Keep::ForTab, name)
    }

    /// Takes the effects that `pick` makes something of.
    pub fn take<T>(&mut self, pick: impl Fn(&Effect) -> Option<T>) -> Vec<T> {
        let picked = self.effects.iter().filter_map(&pick).collect();
        self.effects.retain(|effect| pick(effect).is_none());
        picked
    }

    /// Takes `effect`, and says how often it was asked for.
    pub fn count(&mut self, effect: Effect) -> usize {
        self.take(|it| (*it == effect).then_some(())).len()
    }

    pub fn terminal_effects(&mut self, id: PaneId) -> Vec<TerminalEffect> {
        self.take(|effect| match effect {
            Effect::Terminal(pane, effect) if *pane == id => Some(effect.clone()),
            _ => None,
        })
    }

    pub fn steps(&mut self) -> Vec<SignInStep> {
        self.take(|effect| match effect {
            Effect::SignInStep { step, .. } => Some(step.clone()),
            _ => None,
        })
    }

    /// The tokens that clusters have been asked about.
    pub fn checks(&mut self) -> Vec<(ClusterToken, Purpose)> {
        self.take(|effect| match effect {
            Effect::Identify(token, purpose) => Some((token.clone(), purpose.clone())),
            _ => None,
        })
    }

    /// Takes the checks of tokens in `cluster`, and counts them.
    pub fn checks_of(&mut self, cluster: &str) -> usize {
        let is_it = |it: &Effect| matches!(it, Effect::Identify(it, _) if it.cluster == cluster);
        self.take(|it| is_it(it).then_some(())).len()
    }

    /// Signs out, and agrees to end whatever runs.
    pub fn sign_out(&mut self) {
        let listed = self.listed.take();
        self.send(Message::SignOut);
        self.wait(2);
        self.send(Message::Shells(ShellsMessage::Answer(Answer::End)));
        self.listed = listed;
    }

    pub fn sign_in(&mut self, cluster: &str, message: SignInMessage) {
        self.send(Message::SignIn(cluster.into(), message));
    }

    pub fn paste(&mut self, cluster: &str, text: &str) {
        let (text, server) = (text.into(), Ok("https://typed.test".into()));
        self.sign_in(cluster, SignInMessage::Pasted { text, server });
    }

    /// Answers the one check that is under way.
    fn identify(&mut self, user: Result<Option<String>, Failure>) -> ClusterToken {
        let [(token, purpose)] = self.checks().try_into().expect("one check");
        self.secrets += 1;
        let identified = SignInMessage::Identified {
            token: token.clone(),
            purpose,
            user,
            secret: format!("secret-{}", self.secrets),
            personal: None,
        };
        self.sign_in(&token.cluster, identified);
        token
    }

    pub fn accept(&mut self, user: Option<&str>) -> ClusterToken {
        self.identify(Ok(user.map(Into::into)))
    }

    /// Refuses the token, and gives any diagnosis that is then asked for.
    pub fn refuse(&mut self) {
        self.identify(Err(unauthorized()));
        let asked = self.take(|effect| match effect.clone() {
            Effect::DiagnoseSignIn(token, purpose, failure) => Some((token, purpose, failure)),
            _ => None,
        });
        for (token, purpose, failure) in asked {
            self.sign_in(
                &token.cluster,
                SignInMessage::Diagnosed(purpose, diagnosis(failure)),
            );
        }
    }

    /// Answers the one refresh that is under way.
    pub fn answer_refresh(&mut self, reply: Result<Tokens, Failure>) {
        let [SignInStep::Refresh(_, purpose)] = &self.steps()[..] else {
            panic!("not one refresh");
        };
        self.sign_in("a", SignInMessage::Tokens(purpose.clone(), reply));
    }

    pub fn account(&self) -> AccountId {
        self.console.account().unwrap().id
    }

    pub fn token(&self, cluster: &str) -> &str {
        self.console
            .account_of(cluster)
            .unwrap()
            .token()
            .token
            .reveal()
    }

    pub fn socket(&mut self, status: SocketStatus) {
        self.send(Message::Socket(self.account(), status));
    }

    pub fn go(&mut self, fragment: &str) {
        self.send(Message::Go(Route::parse(fragment)));
    }

    pub fn pane(&self) -> &Pane {
        self.console.pane().unwrap()
    }

    /// Sends `message` about the pane on show.
    pub fn tell(&mut self, message: PaneMessage) {
        self.send(Message::Pane(self.pane().id, message));
    }

    /// Has the pane on show connect, and print its prompt.
    pub fn connect(&mut self) -> PaneId {
        self.tell(PaneMessage::Resized(SIZE));
        let Pane { id, spec, .. } = self.pane().clone();
        if self.console.gateway {
            self.socket(SocketStatus {
                up: true,
                ..SocketStatus::default()
            });
            self.tell(PaneMessage::Stream(StreamEvent::Attached(Box::new(
                SessionInfo {
                    id: Some(format!("session-{id}")),
                    target: spec.target,
                    program: spec.program,
                    mark: Some(format!("mark-{id}")),
                    owner: None,
                    share: None,
                    age_seconds: 0,
                    ..SessionInfo::default()
                },
            ))));
        }
        self.tell(PaneMessage::OutputBegan);
        self.terminal_effects(id);
        id
    }

    /// Follows a link to a live shell in `pod`.
    pub fn shell(&mut self, pod: &str) -> PaneId {
        let cluster = self.console.cluster().unwrap().name.clone();
        self.go(&format!("#/{cluster}/ns/{pod}/app"));
        self.connect()
    }
}
