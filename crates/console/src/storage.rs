//! What the browser keeps for the page. The names are those that released pages wrote.

use serde::de::DeserializeOwned;

/// How long something stored is kept.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Keep {
    /// Until the browser tab closes. Only this may hold a token.
    ForTab,
    /// From one visit to the next.
    ForGood,
}

/// One thing that is stored.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Key<'a> {
    Accounts,
    SharedTokens,
    Workspace,
    Tools,
    /// What Run on many has run, with the results.
    Runs,
    /// The filters and folders of the lists and tools.
    Queries,
    /// The cluster whose pod list spans all namespaces. It is not JSON.
    ListsAll,
    /// What a visit to a provider needs on its return.
    Visit,
    /// The fragment that an element shows. It is not JSON.
    Place,
    /// The secret of an element's account in this cluster. It is not JSON.
    Secret(&'a str),
    /// The browser's last sign-out before this tab got its tokens.
    After,
    /// When the browser last signed out.
    SignedOut,
    /// The secrets that own the browser's shells.
    Owners,
    /// What gets local mode's token, for as long as that gateway runs.
    Pass,
    /// When the sign-in of this name got its refresh token. Older ones are spent.
    Renewed(&'a str),
    /// Whose account that is. It is not JSON.
    User(&'a str),
    /// That an element's command has been started.
    Ran,
    DirectShells,
    Settings,
    /// Who issues this cluster's service account tokens.
    Issuer(&'a str),
    /// A running shell, by its owner and its mark.
    Shell(&'a str),
    /// Where a user starts.
    Namespace {
        cluster: &'a str,
        user: &'a str,
    },
    /// Where a user has been, the latest first.
    UsedNamespaces {
        cluster: &'a str,
        user: &'a str,
    },
}

impl Key<'_> {
    pub fn keep(self) -> Keep {
        match self {
            Self::Shell(_) | Self::UsedNamespaces { .. } => Keep::ForGood,
            Self::Settings | Self::Issuer(_) | Self::Namespace { .. } => Keep::ForGood,
            _ if self.is_of_sign_in() => Keep::ForGood,
            _ => Keep::ForTab,
        }
    }

    /// Whether it is part of the sign-in that a browser's tabs share.
    pub fn is_of_sign_in(self) -> bool {
        matches!(
            self,
            Self::SignedOut | Self::Owners | Self::Pass | Self::Renewed(_)
        )
    }

    pub fn name(self) -> String {
        match self {
            Self::Accounts => "accounts".into(),
            Self::SharedTokens => "grants".into(),
            Self::Workspace => "workspace".into(),
            Self::Runs => "runs".into(),
            Self::Tools => "tools".into(),
            Self::Queries => "queries".into(),
            Self::UsedNamespaces { cluster, user } => format!("namespaces:{cluster}:{user}"),
            Self::ListsAll => "lists-all".into(),
            Self::Visit => "visit".into(),
            Self::Place => "place".into(),
            Self::Secret(cluster) => format!("secret:{cluster}"),
            Self::After => "after".into(),
            Self::SignedOut => "signed-out".into(),
            Self::Owners => "owners".into(),
            Self::Pass => "pass".into(),
            Self::Renewed(sign_in) => format!("renewed:{sign_in}"),
            Self::User(cluster) => format!("user:{cluster}"),
            Self::Ran => "ran".into(),
            Self::DirectShells => "direct-shells".into(),
            Self::Settings => "settings".into(),
            Self::Shell(name) => format!("shell:{name}"),
            Self::Issuer(cluster) => format!("issuer:{cluster}"),
            Self::Namespace { cluster, user } => format!("namespace:{cluster}:{user}"),
        }
    }
}

/// What the names of the site at `base` start with in the browser's storage.
/// Two gateways under one origin must not be given each other's tokens.
pub fn prefix(base: &str) -> String {
    format!("porthole:{base}:")
}

/// A copy of what is stored, so that only changes are written.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Storage(Vec<(Keep, String, String)>);

impl Storage {
    /// Sets or removes the item called `name`, and says whether that changed it.
    pub fn set(&mut self, keep: Keep, name: &str, text: Option<&str>) -> bool {
        if self.get(keep, name) == text {
            return false;
        }
        self.0.retain(|item| item.0 != keep || item.1 != name);
        self.0.extend(text.map(|it| (keep, name.into(), it.into())));
        true
    }

    pub fn get(&self, keep: Keep, name: &str) -> Option<&str> {
        let item = self.0.iter().find(|item| item.0 == keep && item.1 == name);
        item.map(|(_, _, text)| text.as_str())
    }

    /// The names and texts of the items that are kept so long.
    pub fn items(&self, keep: Keep) -> impl Iterator<Item = (&str, &str)> {
        let items = self.0.iter().filter(move |item| item.0 == keep);
        items.map(|(_, name, text)| (name.as_str(), text.as_str()))
    }

    pub(crate) fn text(&self, key: Key) -> Option<&str> {
        self.get(key.keep(), &key.name())
    }

    /// The rest of each name that starts as that of `key` does.
    pub(crate) fn names_after(&self, key: Key) -> Vec<String> {
        let (start, items) = (key.name(), self.items(key.keep()));
        let rests = items.filter_map(|(name, _)| name.strip_prefix(&start));
        rests.map(Into::into).collect()
    }

    /// What was stored under `key`, if it can still be read.
    pub(crate) fn load<T: DeserializeOwned>(&self, key: Key) -> Option<T> {
        serde_json::from_str(self.text(key)?).ok()
    }
}
