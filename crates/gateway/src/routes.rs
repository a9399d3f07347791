//! The edge, the features and the replicas, put together.

use std::sync::Arc;

use axum::Router;
use axum::middleware::{from_fn, from_fn_with_state as with};
use porthole_access::sign_in::SignIns;

use crate::edge::{address, assets, caller, metrics, origin, refusal_log};
use crate::features::previews::{self, Previews};
use crate::features::terminals::{self, Terminals};
use crate::features::{self, debug, kubernetes, open_now, ownership, recordings, sign_in, status};
use crate::operations;
use crate::replicas::{self, Directory, Replicas};
use crate::services::Services;
use crate::settings::Settings;

/// The routes of the public port and, for a replica, those of the peer port.
pub fn build(
    settings: &Arc<Settings>,
    services: &Arc<Services>,
    sign_ins: &Arc<SignIns>,
    directory: Option<Arc<Directory>>,
) -> (Router, Option<Router>) {
    let terminals = Terminals::new(services, settings.sessions, settings.debug.clone());
    tokio::spawn(terminals.clone().maintain());
    let has_tls = settings.tls_cert.is_some();
    let previews = Previews::new(
        services,
        settings.previews.clone(),
        has_tls,
        settings.relay_ping,
    );
    let replicas = directory.map(|directory| {
        Arc::new(Replicas {
            directory,
            settings: settings.clone(),
            services: services.clone(),
            sign_ins: sign_ins.clone(),
            terminals: terminals.clone(),
            previews: previews.clone(),
        })
    });
    let mut preview_calls = previews::routes(&previews);
    if let Some(replicas) = &replicas {
        preview_calls =
            preview_calls.route_layer(with(replicas.clone(), replicas::gather_previews));
    }
    let mut inner = status::routes(services, settings.allow_plain_http)
        .merge(sign_in::routes(services, sign_ins))
        .merge(ownership::routes(services, sign_ins))
        .merge(terminals::routes(&terminals))
        .merge(operations::routes(services, features::perform))
        .merge(preview_calls)
        .merge(debug::routes(services, settings.debug.clone()))
        .merge(open_now::routes(services))
        .merge(recordings::routes(services))
        .merge(kubernetes::routes(services, settings.relay_ping))
        .route_layer(from_fn(metrics::note_route))
        .route_layer(with(services.clone(), caller::resolve_handle));
    if let Some(replicas) = &replicas {
        inner = inner.route_layer(with(replicas.clone(), replicas::fetch_handle));
    }
    let inner = inner.fallback_service(assets::routes(settings));

    // A request meets the last of these first. The base path comes off before
    // routing, and a preview's host gets no further than its own layer.
    let edge = (settings.clone(), sign_ins.clone());
    let routes = Router::new()
        .fallback_service(inner)
        .layer(with(settings.clone(), origin::check))
        .layer(with(services.clone(), refusal_log::watch))
        .layer(with(previews, previews::serve_visitors))
        .layer(with(edge.clone(), caller::take_proxy_token))
        .layer(with(settings.clone(), metrics::count))
        .layer(with(edge, address::locate));
    match replicas {
        Some(replicas) => (
            routes
                .clone()
                .layer(with(replicas.clone(), replicas::forward)),
            Some(replicas::peer_routes(replicas, routes)),
        ),
        None => (routes, None),
    }
}
