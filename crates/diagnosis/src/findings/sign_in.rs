//! Failures of the gateway's sign-in modes, and of the services behind them.

use porthole_protocol::failure::Refusal;

use super::token::{at_fault, plainly_bad};
use crate::code::{Code, Hop};
use crate::diagnosis::Diagnosis;
use crate::evidence::Evidence;
use crate::fix::Fix;

/// Explains a refusal whose own words, which are shown too, have the details.
pub(super) fn refusal(evidence: &Evidence, refusal: Refusal) -> Diagnosis {
    let is_about_token = matches!(refusal, Refusal::TokenRefused | Refusal::ExchangeRefused);
    if is_about_token && let Some(diagnosis) = plainly_bad(evidence) {
        return diagnosis;
    }
    let (code, summary, fix, text) = match refusal {
        Refusal::ProviderUnreachable => (
            Code::ProviderUnreachable,
            "The gateway cannot use the identity provider.",
            "Check the sign-in's issuer and certificateAuthority",
            "The gateway itself must reach the provider. Until it does, it takes no token that it cannot verify.",
        ),
        Refusal::ProviderRefused => (
            Code::ProviderRefused,
            "The sign-in at the identity provider did not complete.",
            "Sign in again",
            "If it happens each time, check the client ID, secret and redirect address at the provider.",
        ),
        Refusal::ProxyTokenMissing => (
            Code::ProxyTokenMissing,
            "The sign-in proxy supplied no token that the gateway may use.",
            "Check trustedProxy's from and header",
            "oauth2-proxy sends the ID token only with --pass-authorization-header.",
        ),
        Refusal::SignInBusy => (
            Code::SignInBusy,
            "Many sign-ins are failing, so the gateway is holding new ones back.",
            "Try again in a few seconds",
            "Those who are signed in are not affected.",
        ),
        Refusal::GatewayCredential => (
            Code::GatewayCredential,
            "The gateway's own credential for this cluster does not work.",
            "Renew the token file, or the kubeconfig's user",
            "The gateway reads it again by itself. Your own sign-in is not at fault.",
        ),
        Refusal::ConciergeMissing => (
            Code::ConciergeMissing,
            "No Pinniped Concierge answers on this cluster.",
            "Check that it runs, and its apiGroupSuffix",
            "On a managed cluster, server must be the address of the Concierge's impersonation proxy.",
        ),
        Refusal::ExchangeRefused => (
            Code::ExchangeRefused,
            "The Pinniped Concierge refused the token.",
            "Sign in again, or check the authenticator",
            "It must exist under that name and type, with the token's issuer and audience. Only the Concierge's log has the reason.",
        ),
        Refusal::WrongAudience => (
            Code::TokenWrongAudience,
            "The token was made for another audience.",
            "Sign in through Porthole's own client",
            "Or add the token's audience to impersonate.audiences.",
        ),
        Refusal::TokenRefused => (
            Code::TokenRefused,
            "The gateway checked the token itself, and refused it.",
            "Sign in again",
            "The error says which check failed.",
        ),
        Refusal::CannotImpersonate => (
            Code::CannotImpersonate,
            "The gateway is not allowed to impersonate you.",
            "Give the gateway's account the verb impersonate",
            "It needs that on users and groups. Limit it with resourceNames, or it can become an administrator.",
        ),
        _ => return Diagnosis::unknown(Hop::Gateway),
    };
    let start = if refusal.is_of_token() {
        at_fault
    } else {
        Diagnosis::new
    };
    start(code, summary).fix(Fix::new(fix).text(text))
}
