//! `porthole doctor`: tries each hop on the way to a container, and explains
//! the ones that fail.

mod client;
mod exec;
mod report;
mod walk;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, ensure};
use kube::config::{Kubeconfig, NamedContext};
use porthole_access::Served;
use porthole_cluster::Cluster;
use porthole_cluster::Mode;
use porthole_cluster::credentials::Credentials;
use porthole_cluster::kubeconfig::{self, cluster_of};
use porthole_protocol::claims::Shape;
use porthole_protocol::target::{Target, is_name};

use crate::config::Given;
use crate::{clusters, explain, sign_ins, text};
use client::Client;
use porthole_cluster::Transport;

/// The arguments of `porthole doctor`.
#[derive(clap::Args)]
pub struct Args {
    /// The kubeconfig [default: KUBECONFIG, else ~/.kube/config].
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The gateway's configuration file, to go by a cluster's sign-in mode. It needs --token-file, except in local mode.
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// The context [default: the current one] or, with --config, the cluster [default: the first].
    #[arg(long)]
    context: Option<String>,
    /// Use the token in this file, and none of the kubeconfig's credentials. `-` is standard input.
    #[arg(long, value_name = "FILE")]
    token_file: Option<PathBuf>,
    /// What another client printed when it failed with the same credential.
    #[arg(long, value_name = "FILE")]
    error_file: Option<PathBuf>,
    /// The pod's namespace [default: the context's, else the token's].
    #[arg(short, long)]
    namespace: Option<String>,
    /// The container [default: the one that kubectl would choose].
    #[arg(short, long)]
    container: Option<String>,
    /// Limit the RBAC fixes to this pod.
    #[arg(long)]
    only_named: bool,
    /// Print the result as JSON.
    #[arg(long)]
    json: bool,
    /// The pod.
    pod: String,
}

/// Runs the checks. Fails unless every exec that could be tried worked.
pub async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let (client, target) = match &args.config {
        Some(file) => by_config(&args, file)?,
        None => by_kubeconfig(&args)?,
    };
    let pasted = args.error_file.as_deref().map(explain::read).transpose()?;

    let print = |words: &str| text::print(&client.redact(words));
    let show = |check: &report::Check| {
        if args.json {
            Ok(())
        } else {
            print(&check.line())
        }
    };
    let report = walk::run(&client, target, pasted, &show).await?;
    if args.json {
        print(&(serde_json::to_string_pretty(&report)? + "\n"))?;
    } else {
        print(&report.details(args.only_named))?;
    }
    Ok(explain::exit_code(report.ok))
}

fn by_kubeconfig(args: &Args) -> anyhow::Result<(Client, Target)> {
    let config = kubeconfig::load(args.kubeconfig.as_deref())?
        .context("found no kubeconfig; name one with --kubeconfig")?;
    let named = choose_context(&config, args.context.as_deref())?;
    let cluster = cluster_of(&config, named)?;
    let credentials = match &args.token_file {
        Some(path) => Credentials::from_token_file(path, &named.name)?,
        None => Credentials::from_kubeconfig(&config, named, cluster)?,
    };
    let namespace = named
        .context
        .as_ref()
        .and_then(|context| context.namespace.as_deref());
    let target = target(args, &named.name, namespace, &credentials)?;
    let served = Served::new(
        Cluster::new(&named.name, cluster, Mode::Passthrough)?,
        false,
        Default::default(),
    );
    Ok((Client::new(served.into(), credentials)?, target))
}

/// The way that a gateway with this file would take.
fn by_config(args: &Args, file: &Path) -> anyhow::Result<(Client, Target)> {
    let mut config = Given::variables().load_with(Some(file))?;
    config.flags.kubeconfig = args.kubeconfig.clone().or(config.flags.kubeconfig);
    let sign_ins = sign_ins::load(&config)?;
    let clusters = clusters::load(&config, &sign_ins)?;
    let infos = clusters.infos();
    let names: Vec<_> = infos.iter().map(|info| &info.name).collect();
    let info = infos
        .iter()
        .find(|info| args.context.as_ref().is_none_or(|name| *name == info.name));
    let info =
        info.with_context(|| format!("--context must be one of the file's clusters, {names:?}"))?;
    let served = clusters
        .get(&info.name)
        .map_err(|failure| anyhow::anyhow!(failure.message()))?;
    let credentials = match (&sign_ins.launch, &args.token_file) {
        (Some(launch), _) if served.mode.name() == "local" => Credentials {
            token: Some(launch.token.clone()),
            ..Credentials::default()
        },
        (_, Some(path)) => Credentials::from_token_file(path, &info.name)?,
        _ => anyhow::bail!("give a user's token for {} with --token-file", info.name),
    };
    let target = target(args, &info.name, info.namespace.as_deref(), &credentials)?;
    Ok((Client::new(served.clone(), credentials)?, target))
}

fn choose_context<'a>(
    config: &'a Kubeconfig,
    name: Option<&str>,
) -> anyhow::Result<&'a NamedContext> {
    let names: Vec<_> = config
        .contexts
        .iter()
        .map(|context| &context.name)
        .collect();
    match (
        name.or(config.current_context.as_deref()),
        config.contexts.as_slice(),
    ) {
        (Some(name), contexts) => contexts
            .iter()
            .find(|context| context.name == name)
            .with_context(|| format!("the kubeconfig has no context {name:?}; it has {names:?}")),
        (None, [only]) => Ok(only),
        (None, []) => anyhow::bail!("the kubeconfig has no contexts"),
        (None, _) => anyhow::bail!(
            "the kubeconfig has no current context; choose one of {names:?} with --context"
        ),
    }
}

fn target(
    args: &Args,
    cluster: &str,
    of_context: Option<&str>,
    credentials: &Credentials,
) -> anyhow::Result<Target> {
    let shape = credentials.token.as_ref().map(Shape::of);
    let account = shape
        .as_ref()
        .and_then(|shape| shape.claims()?.service_account());
    let namespace = (args.namespace.as_deref())
        .or(of_context.filter(|name| !name.is_empty()))
        .or(account.map(|(namespace, _)| namespace))
        .unwrap_or("default");
    let pod = ["pod/", "pods/"]
        .iter()
        .find_map(|kind| args.pod.strip_prefix(kind));
    let pod = pod.unwrap_or(&args.pod);
    for (what, name) in [
        ("namespace", Some(namespace)),
        ("pod", Some(pod)),
        ("container", args.container.as_deref()),
    ] {
        ensure!(
            name.is_none_or(is_name),
            "{:?} cannot name a {what}: use lower-case letters, digits, - and .",
            name.unwrap_or_default()
        );
    }
    Ok(Target {
        cluster: cluster.to_owned(),
        namespace: namespace.to_owned(),
        pod: pod.to_owned(),
        container: args.container.clone(),
    })
}
