//! Local mode's launch token, the single-use codes that fetch it, and the
//! passes with which a browser's later tabs fetch it again.

use std::io::Write;
use std::process::{Command, Stdio};
use std::sync::Mutex;

use anyhow::Context;
use porthole_protocol::api::sign_in::Tokens;
use porthole_protocol::failure::{Failure, Refusal};
use porthole_protocol::token::BearerToken;
use tempfile::NamedTempFile;

use porthole_basics::ids::{Digest, digest, random_text};
use porthole_basics::lock;

/// One run's launch token.
pub struct Launch {
    /// The token. It never leaves the gateway but in exchange for a code or a pass.
    pub token: BearerToken,
    offer: Mutex<Option<Offer>>,
    /// One for each link that was used, until its browser signs out.
    passes: Mutex<Vec<Digest>>,
}

/// The one code that is good now.
struct Offer {
    site: String,
    code: String,
    /// The page that leads a browser to the link. It goes when the code does.
    page: Option<NamedTempFile>,
}

impl Offer {
    fn print(site: String) -> Self {
        let offer = Self {
            site,
            code: random_text::<32>(),
            page: None,
        };
        // Nobody may be reading any more, which must not stop a sign-in.
        writeln!(
            std::io::stdout(),
            "This link signs in one browser: {}",
            offer.link()
        )
        .ok();
        offer
    }

    fn link(&self) -> String {
        format!("{}#launch={}", self.site, self.code)
    }

    /// Other users can read a process's arguments, so the browser is given a
    /// private file that leads to the link.
    fn open_browser(&mut self) -> anyhow::Result<()> {
        let mut page = tempfile::Builder::new()
            .prefix("porthole-")
            .suffix(".html")
            .tempfile()?;
        let link = self.link();
        write!(
            page,
            r#"<!doctype html><title>Porthole</title><meta http-equiv="refresh" content="0;url={link}"><a href="{link}">Open Porthole</a>"#
        )?;
        let usual = if cfg!(target_os = "macos") {
            "open"
        } else {
            "xdg-open"
        };
        let program = std::env::var_os("BROWSER")
            .filter(|name| !name.is_empty())
            .unwrap_or(usual.into());
        let mut browser = Command::new(&program)
            .arg(page.path())
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .with_context(|| format!("cannot run {program:?}"))?;
        std::thread::spawn(move || browser.wait());
        self.page = Some(page);
        Ok(())
    }
}

impl Launch {
    /// A new token, with no code yet.
    pub fn generate() -> Self {
        Self {
            token: BearerToken::new(&random_text::<32>()).expect("random text is printable"),
            offer: Mutex::default(),
            passes: Mutex::default(),
        }
    }

    /// Prints the first link to the page at `site`, and opens it in a browser.
    pub fn announce(&self, site: &str) {
        let mut offer = Offer::print(site.to_owned());
        if let Err(error) = offer.open_browser() {
            tracing::info!(problem = format!("{error:#}"), "opened no browser");
        }
        *lock(&self.offer) = Some(offer);
    }

    /// Gives the token and a pass for the current code, and prints a link with the next.
    pub fn redeem(&self, code: &str) -> Result<Tokens, Failure> {
        let mut offer = lock(&self.offer);
        let used = offer.take_if(|offer| digest(&offer.code) == digest(code)).ok_or_else(|| {
            let message = "this link has been used, or is from another run; open the last one that the gateway printed";
            Failure::gateway(Refusal::TokenRefused, message)
        })?;
        *offer = Some(Offer::print(used.site));
        let pass = random_text::<32>();
        lock(&self.passes).push(digest(&pass));
        self.admit(&pass)
    }

    /// Gives the token for a pass of this run.
    pub fn admit(&self, pass: &str) -> Result<Tokens, Failure> {
        if !lock(&self.passes).contains(&digest(pass)) {
            let message = "this browser has signed out, or signed in to another run; open the last link that the gateway printed";
            return Err(Failure::gateway(Refusal::TokenRefused, message));
        }
        Ok(Tokens {
            token: self.token.reveal().into(),
            refresh: Some(pass.into()),
            ..Tokens::default()
        })
    }

    /// Makes a pass useless.
    pub fn revoke(&self, pass: &str) {
        lock(&self.passes).retain(|each| *each != digest(pass));
    }
}
