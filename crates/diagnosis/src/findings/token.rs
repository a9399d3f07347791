//! Why a credential was refused. The server says only "Unauthorized", so the
//! rest comes from the token's own unverified claims.

use porthole_protocol::claims::{Claims, Shape};
use porthole_protocol::paste::shell_quote;

use super::{client, kubelet};
use crate::code::{Code, Hop};
use crate::denial;
use crate::diagnosis::Diagnosis;
use crate::evidence::{Action, Evidence};
use crate::fix::Fix;
use crate::text::{list, moment, quoted};

const CLOCK: &str = "That is by this computer's clock; the API server goes by its own.";

/// Whether the API server takes the user's credential on a plain request.
pub(super) fn is_accepted(evidence: &Evidence) -> Option<bool> {
    let Err(failure) = evidence.self_review()? else {
        return evidence
            .identity()
            .map(|user| user.username != "system:anonymous");
    };
    match failure.cluster_status()? {
        401 => Some(false),
        // Both come after authentication; 404 is a server before 1.28.
        403 | 404 => {
            let denials = denial::find(&failure.message());
            Some(!denials.iter().any(|(denial, _)| denial.is_anonymous()))
        }
        _ => None,
    }
}

/// Explains a 401. The API server's own is a Status; a kubelet's is plain
/// text, but so is that of some proxies.
pub(super) fn unauthorized(evidence: &Evidence, is_status: bool) -> Diagnosis {
    if !matches!(evidence.context.action, Action::Exec | Action::Forward) {
        return rejected(evidence);
    }
    if evidence.header_works {
        return client::token_not_on_socket(&evidence.context.target);
    }
    match (is_accepted(evidence), is_status) {
        (Some(true), true) => client::token_not_on_socket(&evidence.context.target),
        (Some(true), false) => kubelet::unauthorized(evidence),
        (Some(false), _) | (None, true) => rejected(evidence),
        (None, false) => plainly_bad(evidence).unwrap_or_else(|| {
            Diagnosis::new(
                Code::Unauthorized,
                "The request got a 401 that does not say who sent it.",
            )
            .causes(&[
                "The kubelet rejected the API server's certificate, and your token is fine.",
                "A proxy in front of the API server rejected your token.",
            ])
            .fix(client::run_doctor())
        }),
    }
}

/// A 401 about which nothing else is known.
pub(super) fn no_details() -> Diagnosis {
    Diagnosis::new(
        Code::Unauthorized,
        "The API server did not accept the client's credential.",
    )
    .causes(&[
        "The token or client certificate has expired, or belongs to another cluster.",
        "The token was cut short, or was made for another audience.",
        "Its service account, or the pod that it is bound to, was deleted.",
        "No credential was sent, and the cluster refuses anonymous requests.",
    ])
    .fix(client::run_doctor())
}

/// Explains a request that reached the server with no credential.
pub(super) fn anonymous(evidence: &Evidence) -> Diagnosis {
    let context = &evidence.context;
    let has_token = context.token.is_some();
    if has_token && context.action == Action::Exec && is_accepted(evidence) == Some(true) {
        return client::token_not_on_socket(&context.target);
    }
    let mut diagnosis = Diagnosis::new(
        Code::NoToken,
        "The request arrived with no token, so it counts as system:anonymous.",
    )
    .warn("Do not grant anything to system:anonymous: that is everyone who can reach the cluster.");
    if has_token {
        return diagnosis.at(Hop::Proxy).fix(
            Fix::new("Find the proxy that removes the token").text(
                "A token was sent. Every proxy on the way must pass on Authorization, \
             X-Porthole-Authorization and Sec-WebSocket-Protocol.",
            ),
        );
    }
    diagnosis.token_rejected = true;
    diagnosis.fix(
        new_token(None)
            .text("Send it as \"Authorization: Bearer\", over HTTPS, on the WebSocket too."),
    )
}

pub(super) fn malformed() -> Diagnosis {
    at_fault(
        Code::TokenMalformed,
        "The token is damaged: it is not in a form that can be read.",
    )
    .fix(new_token(None).text("Copy all of its output, and nothing else."))
}

/// A fault that the token shows by itself, with no word from the server.
pub(super) fn plainly_bad(evidence: &Evidence) -> Option<Diagnosis> {
    let context = &evidence.context;
    let claims = match context.token.as_ref()? {
        Shape::Opaque => return None,
        Shape::Malformed => return Some(malformed()),
        Shape::CutShort(claims) => {
            let summary = format!(
                "The token is cut short: it stops after {} characters, before its end.",
                context.token_len
            );
            let fix = new_token(claims.as_ref())
                .text("Or copy the same one again, to its last character.");
            return Some(at_fault(Code::TokenCutShort, &summary).fix(fix));
        }
        Shape::Jwt(claims) => claims,
    };
    let now = context.now;
    if let Some(end) = claims.expires.filter(|&end| end <= now) {
        let summary = format!("The token expired on {}.", moment(end, now));
        return Some(at_fault(Code::TokenExpired, &summary).fix(new_token(Some(claims))));
    }
    // The API server allows a minute for clocks that differ.
    let start = claims
        .not_before
        .filter(|&start| start > now.saturating_add(60))?;
    let summary = format!("The token is not valid until {}.", moment(start, now));
    let fix = Fix::new("Wait, or correct the clock of whatever issued the token").text(CLOCK);
    Some(at_fault(Code::TokenNotYetValid, &summary).fix(fix))
}

/// Explains why the API server refused the credential.
fn rejected(evidence: &Evidence) -> Diagnosis {
    if let Some(diagnosis) = plainly_bad(evidence) {
        return diagnosis;
    }
    match &evidence.context.token {
        None => no_details(),
        Some(Shape::Jwt(claims)) if claims.service_account().is_some() => account(evidence, claims),
        Some(Shape::Jwt(claims)) => outside_jwt(claims),
        Some(_) => at_fault(
            Code::TokenNotRecognised,
            "The cluster does not recognise this token.",
        )
        .causes(&[
            "It has expired or was revoked. It is not a JWT, so its expiry cannot be read.",
            "It belongs to another cluster.",
            "Part of it is missing or mistyped.",
        ])
        .fix(
            new_token(None)
                .text("Or get one from your cluster's provider, as your kubeconfig does."),
        ),
    }
}

/// A whole, current service-account token.
fn account(evidence: &Evidence, claims: &Claims) -> Diagnosis {
    let issuer = claims.issuer.as_deref().unwrap_or_default();
    let renew = new_token(Some(claims));
    // Tokens kept in Secrets all name this issuer, whatever the cluster's is.
    let legacy = issuer == "kubernetes/serviceaccount";
    let ours = evidence.cluster_issuer.as_deref().filter(|_| !legacy);
    if let Some(ours) = ours.filter(|&ours| ours != issuer) {
        let summary = format!(
            "The token is from another cluster: its issuer is {}, and this cluster's is {}.",
            quoted(issuer),
            quoted(ours)
        );
        return at_fault(Code::TokenOtherIssuer, &summary).fix(renew);
    }
    let is_generic =
        |name: &str| name.contains("kubernetes.default") || name.contains("kubernetes.svc");
    let for_api = |audience: &String| audience == issuer || is_generic(audience);
    let gone = gone(claims);
    let gone: Vec<&str> = gone.iter().map(String::as_str).collect();
    if !claims.audiences.is_empty() && !claims.audiences.iter().any(for_api) {
        let audiences: Vec<String> = claims.audiences.iter().map(|name| quoted(name)).collect();
        let summary = format!(
            "The token was made for the audience {}, not for the API server.",
            list(&audiences)
        );
        return at_fault(Code::TokenWrongAudience, &summary)
            .warn("If the API server's --api-audiences does list that audience, the token is another cluster's, or its account or pod was deleted.")
            .fix(renew.text("Without --audience, a token is made for the API server."));
    }
    if ours.is_none() && !legacy && !is_generic(issuer) {
        let summary = format!(
            "The cluster rejected a service-account token issued by {}.",
            quoted(issuer)
        );
        return at_fault(Code::TokenCheckIssuer, &summary)
            .causes(&["That is another cluster's issuer."])
            .causes(&gone)
            .fix(
                Fix::new("Compare it with this cluster's issuer")
                    .shell("kubectl get --raw /.well-known/openid-configuration"),
            )
            .fix(renew);
    }
    at_fault(
        Code::TokenRejected,
        "The token is whole and in date, but the cluster rejects it.",
    )
    .causes(&gone)
    .fix(renew)
}

/// What makes a good-looking service-account token worthless.
fn gone(claims: &Claims) -> Vec<String> {
    let (_, account) = claims.service_account().unwrap_or_default();
    let mut causes = vec![format!(
        "Its service account {} was deleted, even if it was made again.",
        quoted(account)
    )];
    causes.push(match &claims.bound_pod {
        Some(pod) => format!("The pod that it is bound to, {}, was deleted.", quoted(pod)),
        None => "A Secret or node that it is bound to was deleted.".to_owned(),
    });
    causes.push(
        "It was signed by another cluster, or by a key that this one no longer has.".to_owned(),
    );
    causes
}

fn outside_jwt(claims: &Claims) -> Diagnosis {
    let issuer = claims
        .issuer
        .as_deref()
        .map_or("an unnamed issuer".to_owned(), quoted);
    let summary = format!("The cluster does not accept this JWT from {issuer} directly.");
    at_fault(Code::JwtNotAccepted, &summary)
        .causes(&[
            "The API server does not trust that issuer; the token is meant for Pinniped or an OIDC proxy.",
            "It trusts the issuer, but for another client ID, or wants the ID token and this is an access token.",
        ])
        .fix(Fix::new("Go through what does accept it").text(
            "Set the kubeconfig's server to your OIDC proxy. Pinniped's Concierge exchanges such a \
             token for a client certificate, which kubectl can use and a browser cannot. \
             Or have the API server trust the issuer, with --authentication-config.",
        ))
        .fix(new_token(None))
}

pub(super) fn at_fault(code: Code, summary: &str) -> Diagnosis {
    let mut diagnosis = Diagnosis::new(code, summary);
    diagnosis.token_rejected = true;
    diagnosis
}

fn new_token(claims: Option<&Claims>) -> Fix {
    let (namespace, name) = match claims.map(Claims::service_account) {
        Some(Some(account)) => account,
        Some(None) => return Fix::new("Get a new token from your identity provider"),
        None => ("NAMESPACE", "SERVICE_ACCOUNT"),
    };
    // The claims are unverified, so a name must not pass for a flag.
    let word = |name: &str| shell_quote(name.trim_start_matches('-'));
    Fix::new("Make a service-account token").shell(&format!(
        "kubectl create token {} -n {}",
        word(name),
        word(namespace)
    ))
}
