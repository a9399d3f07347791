//! Bringing shells to this browser, and ending them when it signs out.

use std::rc::Rc;

use futures_util::future::abortable;
use porthole_console::Message;
use porthole_console::account::{AccountId, ClusterToken};
use porthole_console::tools::Request;
use porthole_protocol::api::ownership::{Call, PATH, Reply};
use porthole_protocol::failure::Failure;
use porthole_protocol::session::SessionInfo;
use wasm_bindgen_futures::spawn_local;

use super::App;
use super::sign_in::read;
use crate::api::Api;
use crate::transport::SessionSocket;

/// The secret or the code that `call` asks for.
pub async fn ask(api: &Api, call: &Call) -> Result<Option<String>, Failure> {
    Ok(read::<Reply>(api.request(&Request::call(PATH, call)).await)?.text)
}

impl App {
    pub(super) fn call_ownership(&self, id: AccountId, call: Call) -> Option<()> {
        let api = self.account(id)?.api();
        spawn_local(async move {
            let reply = ask(&api, &call).await;
            api.host.send(Message::Ownership(id, call.action, reply));
        });
        Some(())
    }

    pub(super) fn end_shells(
        self: &Rc<Self>,
        id: AccountId,
        token: ClusterToken,
        secret: &str,
        shells: Vec<SessionInfo>,
    ) {
        let socket = SessionSocket::new(id, Rc::new(self.api_for(token).into()), secret);
        socket.with_client(|client| {
            client.inspect(Some(Vec::new()), shells);
        });
        self.report_closing(id, async move {
            socket.sign_out().await;
        });
    }

    /// Says that an account is closed after `closing`, unless that is stopped first.
    pub(super) fn report_closing(
        self: &Rc<Self>,
        id: AccountId,
        closing: impl Future<Output = ()> + 'static,
    ) {
        let ((closing, stop), app) = (abortable(closing), Rc::downgrade(self));
        self.resources.borrow_mut().closings.push((id, stop));
        spawn_local(async move {
            closing.await.ok();
            if let Some(app) = app.upgrade() {
                (app.resources.borrow_mut().closings).retain(|it| it.0 != id);
                app.send(Message::AccountClosed(id));
            }
        });
    }

    pub(super) fn stop_closing(&self, id: AccountId) {
        let closings = &self.resources.borrow().closings;
        (closings.iter().filter(|it| it.0 == id)).for_each(|(_, stop)| stop.abort());
    }
}
