//! Carrying out effects.

use std::rc::Rc;

use porthole_console::account::{AccountId, ClusterToken};
use porthole_console::direct::DirectMessage;
use porthole_console::effect::TerminalEffect;
use porthole_console::reason::ReasonMessage;
use porthole_console::sign_in::SignInError;
use porthole_console::tools::{Request, parse};
use porthole_console::{Effect, Message};
use porthole_protocol::api::reason::Stated;
use porthole_protocol::target::encode;
use wasm_bindgen::JsValue;
use wasm_bindgen_futures::spawn_local;

use super::{App, history};
use crate::account::Account;
use crate::embedder::json;
use crate::host::window;
use crate::storage;
use crate::store::Runner;
use crate::terminal::{Finder, Terminal};
use crate::transport::give_order;

impl Runner for App {
    fn run(self: Rc<Self>, effect: Effect) {
        // Nothing is left to do where its account, terminal or element is gone.
        self.try_effect(effect);
    }
}

impl App {
    /// The page shows the last update, so a dialog that had the keyboard may be gone.
    pub fn drawn(&self) {
        let terminals = self.resources.borrow().terminals.clone();
        terminals.iter().for_each(|it| it.widget.drawn());
        if let Some(embedder) = &self.host.embedder {
            let report = self.host.state().report();
            embedder.report(report);
        }
    }
    fn try_effect(self: &Rc<Self>, effect: Effect) -> Option<()> {
        let embedder = self.host.embedder.as_ref();
        match effect {
            Effect::Store(keep, name, text) => {
                storage::write(&self.host, keep, &name, text.as_deref());
            }
            Effect::SetAddress(fragment, how) => {
                history::set_address(&self.host.base, &fragment, how).ok()?;
            }
            Effect::SetTitle(title) => window().document()?.set_title(&title),
            Effect::LeaveFor(url) => window().location().assign(&url).ok()?,
            Effect::OpenTab(url) => {
                (window().open_with_url_and_target_and_features(&url, "_blank", "noopener"))
                    .ok()?;
            }
            Effect::TellTabs(text) => self.other_tabs.as_ref()?.tell(&text),

            Effect::ReadDocument {
                cluster,
                contexts,
                text,
                server,
                purpose,
            } => self.read_document(cluster, contexts, text, server, purpose),
            Effect::Identify(token, purpose) => self.identify(token, purpose),
            Effect::SignInStep {
                cluster,
                name,
                step,
            } => self.take_step(cluster, name, step),
            Effect::DiagnoseSignIn(token, purpose, failure) => {
                self.diagnose_sign_in(token, purpose, failure);
            }
            Effect::Ownership(id, call) => self.call_ownership(id, call)?,
            Effect::EndShells {
                id,
                token,
                secret,
                shells,
            } => self.end_shells(id, token, &secret, shells),
            Effect::StopEndingShells(id) => self.stop_closing(id),

            Effect::CheckCluster(name) => self.check_cluster(name),
            Effect::CheckReason(id, reason) => {
                let api = self.account(id)?.api();
                spawn_local(async move {
                    let route = format!("api/clusters/{}/reason", encode(&api.cluster));
                    let reply = api
                        .request(&Request::call(&route, &Stated { reason }))
                        .await;
                    let taken = reply.and_then(|body| parse::<Stated>(&body));
                    let verdict = taken.map(|it| it.reason).map_err(|it| it.message());
                    api.host
                        .send(Message::Reason(id, ReasonMessage::Checked(verdict)));
                });
            }

            Effect::OpenAccount { id, token, secret } => self.open_account(id, token, secret)?,
            Effect::RenewAccount(id, token) => self.account(id)?.renew(self.api_for(token)),
            Effect::CloseAccount { id, sign_out } => self.close_account(id, sign_out)?,
            Effect::Inspect(id, inspection) => {
                (self.account(id)?.sessions.as_ref()?).drive(|it, now| it.inspect(now, inspection));
            }
            Effect::ForgetSession(id, session) => {
                (self.account(id)?.sessions.as_ref()?).with_client(|client| {
                    client.close_session(&session);
                });
            }
            Effect::CloseSession(id, session) => {
                self.account(id)?.sessions.as_ref()?.close_session(&session);
            }

            Effect::OpenTerminal {
                id,
                account,
                is_guest,
            } => {
                let terminal = Terminal::new(id, self.account(account)?, is_guest, self.finder());
                self.resources.borrow_mut().terminals.push(terminal);
            }
            Effect::Terminal(id, TerminalEffect::Dispose) => {
                // Its widget is disposed of only when nothing is borrowed.
                let _terminal = self.terminal(id);
                (self.resources.borrow_mut().terminals).retain(|it| it.id != id);
            }
            Effect::Terminal(id, effect) => self.terminal(id)?.run(effect),

            Effect::GiveOrder(id, marked, order) => {
                let api = self.account(id)?.api();
                spawn_local(async move {
                    let report = give_order(&api, &marked, order).await;
                    let reported = DirectMessage::Reported(marked.mark, order, report);
                    api.host.send(Message::Direct(reported));
                });
            }

            Effect::AnswerElement(call, outcome) => self.answer_call(call, outcome)?,
            Effect::AskElementForToken(cluster) => embedder?.renew(&cluster),
            Effect::CloseElement => embedder?.close(),
        }
        Some(())
    }

    /// How one terminal reaches another.
    fn finder(self: &Rc<Self>) -> Finder {
        let app = Rc::downgrade(self);
        Box::new(move |id| app.upgrade()?.terminal(id))
    }

    fn open_account(&self, id: AccountId, token: ClusterToken, secret: String) -> Option<()> {
        let cluster = self.host.state().cluster_named(&token.cluster)?.clone();
        let account = Account::new(id, cluster, self.api_for(token), secret);
        self.resources.borrow_mut().accounts.push(account);
        Some(())
    }

    fn close_account(self: &Rc<Self>, id: AccountId, sign_out: bool) -> Option<()> {
        let account = self.account(id)?;
        (self.resources.borrow_mut().accounts).retain(|it| it.id != id);
        let sessions = account.sessions.clone().filter(|_| sign_out);
        let hang_up = sessions.map(|it| it.sign_out());
        self.report_closing(id, async move {
            if let Some(hang_up) = hang_up {
                hang_up.await;
            }
        });
        Some(())
    }

    fn answer_call(&self, call: u32, outcome: Result<(), SignInError>) -> Option<()> {
        let answer = match outcome {
            Ok(()) => JsValue::UNDEFINED,
            Err(SignInError::Diagnosed(diagnosis)) => json(&*diagnosis).into(),
            Err(_) => JsValue::NULL,
        };
        let calls = &mut self.resources.borrow_mut().calls;
        let (_, resolve) = calls.remove(calls.iter().position(|it| it.0 == call)?);
        resolve.call1(&JsValue::NULL, &answer).ok().map(drop)
    }
}
