//! The pod list: its filters, the pods that are ticked, and what Enter opens.

use porthole_diagnosis::access::{Allowed, Rules};
use porthole_protocol::launch::Program;
use porthole_protocol::target::{Target, is_name};

use super::feed::{FREE_JOB, Feed, Freshness};
use super::order::{Column, Sort, arrange};
use super::roster::{Filter, Line};
use super::selector::Selector;
use super::services::Services;
use super::{Health, Pages, PodSummary};
use crate::effect::History;
use crate::route::{ALL_NAMESPACES, Query, Route, ToolRoute};
use crate::tools::{Job, PageEffect, Reply, Request, Tool, ToolEffect, ToolMessage};
use crate::words;

const RULES: Job = FREE_JOB;
/// Looks for pods elsewhere, when the namespace was only a guess and has none to show.
const SCOUT: Job = Job(FREE_JOB.0 + 1);
const SERVICES: Job = Job(FREE_JOB.0 + 2);

/// The choices of the state filter: each one's name for people, and in links.
pub const STATES: [(&str, &str, Option<Health>); 5] = [
    ("Any", "", None),
    ("Ready", "ready", Some(Health::Ready)),
    ("Not ready", "not-ready", Some(Health::NotReady)),
    ("Failing", "failing", Some(Health::Failing)),
    ("Completed", "completed", Some(Health::Completed)),
];

/// Some of the pods that pass the filter.
#[derive(Clone)]
pub enum Among {
    All,
    /// Its namespace, and its kind and name.
    Workload(String, (String, String)),
    /// Its namespace and name.
    Pod(String, String),
}

#[derive(Clone)]
pub enum Input {
    NameTyped(String),
    LabelsTyped(String),
    CommandTyped(String),
    Durable(bool),
    Health(Option<Health>),
    ClearFilters,
    SortBy(Column),
    /// The link has this query.
    Linked(Query),
    /// It is now this many seconds since the Unix epoch.
    Clock(i64),
    /// Opens the best match, or else the Service or pod that the text names.
    Enter,
    /// Opens the pod that the text names.
    OpenTyped,
    /// Opens a container, and says whether it runs Windows.
    Open(Target, bool),
    Tick(Among, bool),
    ClearTicks,
    RunOnTicked,
    Refresh,
}

#[derive(Default)]
pub struct Picker {
    pub feed: Feed,
    pub filter: Filter,
    /// The rows of the table.
    pub lines: Vec<Line>,
    /// Without one, the pods are grouped by workload.
    pub sort: Option<Sort>,
    /// How many pods are failing, whatever the filter.
    pub failing: usize,
    /// What the Pod field holds, and the Labels field.
    pub typed: String,
    pub labels: String,
    /// Whether nobody has asked for this namespace.
    pub is_guess: bool,
    /// The part of the Labels field that is no selector.
    pub unreadable: Option<String>,
    /// Whether what it opens is to be durable.
    pub durable: bool,
    /// Those that the Pod field names, while it matches no pod.
    pub services: Services,
    /// The places of all pods, in the order of the rows.
    order: Vec<usize>,
    scout: Option<Pages>,
    command: String,
    rules: Option<Rules>,
    /// Without a gateway nothing can be listed, and a name must be typed.
    direct: bool,
}

impl Picker {
    /// `namespace` may be [`ALL_NAMESPACES`].
    pub fn new(cluster: &str, namespace: &str, direct: bool) -> Self {
        let all = namespace == ALL_NAMESPACES;
        Self {
            feed: Feed::new(cluster, if all { "" } else { namespace }),
            filter: Filter {
                with_namespace: all,
                ..Filter::default()
            },
            direct,
            ..Self::default()
        }
    }

    fn route(&self) -> Route {
        let Target {
            cluster, namespace, ..
        } = &self.feed.place;
        let all = self.feed.lists_all();
        Route::pods(cluster, if all { ALL_NAMESPACES } else { namespace })
    }

    fn query(&self) -> Query {
        let state = STATES.iter().find(|it| it.2 == self.filter.health);
        Query::of(&[
            ("pod", &self.typed),
            ("labels", &self.labels),
            ("state", state.map_or("", |it| it.1)),
            ("sort", &self.sort.map(Sort::name).unwrap_or_default()),
        ])
    }

    fn follow(&mut self, query: &Query) {
        self.input(Input::NameTyped(query.get("pod")));
        self.input(Input::LabelsTyped(query.get("labels")));
        let state = STATES.iter().find(|it| it.1 == query.get("state"));
        self.filter.health = state.and_then(|it| it.2);
        self.sort = Sort::parse(&query.get("sort"));
    }

    /// Starts the search elsewhere, once this namespace has turned out to show nothing.
    fn start_scout(&mut self) -> Option<ToolEffect> {
        let is_barren = match &self.feed.freshness {
            Freshness::Loading => false,
            Freshness::Failed(diagnosis) => diagnosis.grant.is_some(),
            _ => self.feed.roster.0.is_empty(),
        };
        if !(self.is_guess && is_barren && self.scout.is_none()) {
            return None;
        }
        let mut others = self.feed.known.clone();
        others.retain(|it| *it != self.feed.place.namespace);
        let first = self.scout.insert(Pages::everywhere(&others)).request();
        first.map(|it| SCOUT.request(it))
    }

    fn scouted(&mut self, reply: Reply) -> Option<ToolEffect> {
        let scout = self.scout.as_mut()?;
        if scout.pods(reply.body).ok()?.is_empty() {
            return scout.request().map(|it| SCOUT.request(it));
        }
        let all = Route::pods(&self.feed.place.cluster, ALL_NAMESPACES);
        // Someone who has begun to type means this namespace.
        (self.typed.is_empty()).then_some(ToolEffect::Page(PageEffect::GoInstead(all)))
    }

    fn seek_services(&mut self) -> Option<ToolEffect> {
        let namespaces = match &self.feed.freshness {
            Freshness::Loading | Freshness::Failed(_) => &[],
            Freshness::Piecemeal(readable) => &readable[..],
            _ => std::slice::from_ref(&self.feed.place.namespace),
        };
        let name = Some(&*self.filter.words)
            .filter(|it| self.lines.is_empty() && !namespaces.is_empty() && is_name(it));
        self.services.seek(SERVICES, name, namespaces)
    }

    /// The namespace of the ticked pods, if they are all in one.
    pub fn ticked_namespace(&self) -> Option<&str> {
        let mut namespaces = self.ticked().map(|pod| pod.namespace.as_str());
        let first = namespaces.next()?;
        namespaces.all(|other| other == first).then_some(first)
    }

    pub fn matching(&self) -> impl Iterator<Item = &PodSummary> {
        self.lines.iter().filter_map(|line| match line {
            Line::Pod(place) => Some(&self.feed.roster.0[*place].pod),
            Line::Workload(_) => None,
        })
    }

    pub fn ticked(&self) -> impl Iterator<Item = &PodSummary> {
        let entries = self.feed.roster.0.iter();
        entries.filter(|it| it.chosen).map(|it| &it.pod)
    }

    /// Why `resource` is of no use to the user. Unlike an access review, the
    /// rules also tell of a right on some pods only.
    pub fn denial(&self, resource: &str) -> Option<String> {
        let rules = self.rules.as_ref().filter(|rules| !rules.incomplete)?;
        let lack = || words::lack("get", resource, &self.feed.place.namespace);
        (rules.allows("get", resource) == Allowed::No).then(|| format!("Unavailable: {}", lack()))
    }

    /// The container that `pod`, `pod/container` or kubectl's `pod/name` means.
    /// Among all namespaces, `namespace/` comes first.
    pub fn typed_target(&self) -> Option<Target> {
        let (typed, place) = (self.typed.trim(), &self.feed.place);
        let (namespace, typed) = match self.feed.lists_all() {
            true => typed.split_once('/').filter(|it| is_name(it.0))?,
            false => (
                &*place.namespace,
                typed.strip_prefix("pod/").unwrap_or(typed),
            ),
        };
        let (pod, container) = typed
            .split_once('/')
            .map_or((typed, None), |(pod, container)| (pod, Some(container)));
        (is_name(pod) && container.is_none_or(is_name)).then(|| Target {
            pod: pod.into(),
            container: container.map(Into::into),
            ..Target::namespace(&place.cluster, namespace)
        })
    }

    /// The page of one of the tools, in this cluster.
    pub fn tool_route(&self, tool: &str, namespace: &str, arguments: Vec<String>) -> Route {
        Route::Tool(ToolRoute {
            cluster: self.feed.place.cluster.clone(),
            tool: tool.into(),
            namespace: namespace.into(),
            arguments,
        })
    }

    fn open(&self, target: Target, windows: bool) -> Vec<ToolEffect> {
        let program = Program {
            command: Some(self.command.trim().to_owned()).filter(|line| !line.is_empty()),
            windows,
            durable: self.durable,
            ..Program::default()
        };
        vec![ToolEffect::Page(PageEffect::OpenTerminal(target, program))]
    }

    fn tick(&mut self, among: &Among, on: bool) {
        for entry in &mut self.feed.roster.0 {
            let pod = &entry.pod;
            let is_meant = match among {
                Among::All => true,
                Among::Workload(namespace, workload) => {
                    pod.workload.as_ref() == Some(workload) && pod.namespace == *namespace
                }
                Among::Pod(namespace, name) => pod.name == *name && pod.namespace == *namespace,
            };
            if is_meant && self.filter.passes(&entry.pod) {
                entry.chosen = on;
            }
        }
    }

    fn load(&mut self) -> Vec<ToolEffect> {
        if self.direct {
            return Vec::new();
        }
        self.services = Services::default();
        let mut effects = self.feed.restart();
        effects.push(SERVICES.cancel());
        if !self.feed.lists_all() {
            effects.push(RULES.request(Request::rules(&self.feed.place.namespace)));
        }
        effects
    }

    fn input(&mut self, input: Input) -> Vec<ToolEffect> {
        match input {
            Input::NameTyped(text) => {
                self.filter.words = text.trim().to_ascii_lowercase();
                self.typed = text;
            }
            Input::LabelsTyped(text) => {
                let selector = Selector::parse(&text);
                self.unreadable = selector.as_ref().err().map(|part| (*part).into());
                self.filter.labels = selector.unwrap_or_default();
                self.labels = text;
            }
            Input::CommandTyped(text) => self.command = text,
            Input::Durable(on) => self.durable = on,
            Input::Health(health) => self.filter.health = health,
            Input::ClearFilters => {
                let sort = self.sort;
                self.follow(&Query::default());
                self.sort = sort;
            }
            Input::SortBy(column) => self.sort = Sort::after(self.sort, column),
            Input::Linked(query) => self.follow(&query),
            Input::Clock(now) => self.filter.now = now,
            Input::Enter if !self.services.found.is_empty() => {
                let (list, query) = self.services.found[0].pods(&self.feed.place.cluster);
                let go = (list != self.route()).then(|| PageEffect::Go(list.clone()));
                let effects = [PageEffect::SetQuery(list, query, History::Push)];
                return effects
                    .into_iter()
                    .chain(go)
                    .map(ToolEffect::Page)
                    .collect();
            }
            Input::Enter => {
                let exact = self.matching().find(|pod| pod.name == self.filter.words);
                let best = exact.or(self.matching().next());
                return match best
                    .filter(|_| !(self.labels.is_empty() && self.filter.words.is_empty()))
                {
                    Some(pod) => {
                        let container = pod.container_meant(&self.filter.words);
                        self.open(pod.target(&self.feed.place.cluster, container), pod.windows)
                    }
                    None => self.input(Input::OpenTyped),
                };
            }
            Input::OpenTyped => {
                if let Some(target) = self.typed_target() {
                    return self.open(target, false);
                }
            }
            Input::Open(target, windows) => return self.open(target, windows),
            Input::Tick(among, on) => self.tick(&among, on),
            Input::ClearTicks => (self.feed.roster.0.iter_mut()).for_each(|it| it.chosen = false),
            Input::RunOnTicked => {
                let pods = self.ticked().map(|pod| pod.name.clone()).collect();
                let run = (self.ticked_namespace()).map(|it| self.tool_route("run", it, pods));
                return Vec::from_iter(run.map(|it| ToolEffect::Page(PageEffect::Go(it))));
            }
            Input::Refresh => return self.load(),
        }
        Vec::new()
    }
}

impl Tool for Picker {
    type Input = Input;

    fn update(&mut self, message: ToolMessage<Input>) -> Vec<ToolEffect> {
        let (is_drawn, sort) = (!message.is_streamed(), self.sort);
        // Typing in a filter changes no order, so it need not wait for a sort.
        let mut is_in_order = false;
        let mut effects = match message {
            ToolMessage::Opened | ToolMessage::Renewed => self.load(),
            // Each key comes back this way, and must not be filtered for twice.
            ToolMessage::Input(Input::Linked(query)) if query == self.query() => return Vec::new(),
            ToolMessage::Input(input) => {
                let (query, is_linked) = (self.query(), matches!(input, Input::Linked(_)));
                is_in_order = !matches!(input, Input::Clock(_) | Input::Refresh);
                let mut effects = self.input(input);
                if !is_linked && self.query() != query {
                    let set = PageEffect::SetQuery(self.route(), self.query(), History::Replace);
                    effects.push(ToolEffect::Page(set));
                }
                effects
            }
            ToolMessage::Replied(RULES, reply) => {
                self.rules = reply.read(Rules::parse).ok();
                Vec::new()
            }
            ToolMessage::Replied(SCOUT, reply) => Vec::from_iter(self.scouted(reply)),
            ToolMessage::Elapsed(SERVICES) => Vec::from_iter(self.services.ask(SERVICES)),
            ToolMessage::Replied(SERVICES, reply) => {
                Vec::from_iter(self.services.take(SERVICES, reply))
            }
            other => self.feed.take(other),
        };
        effects.extend(self.start_scout());
        if is_drawn {
            let (roster, now) = (&self.feed.roster, self.filter.now);
            if !is_in_order || sort != self.sort {
                self.order = arrange(roster, self.sort, now);
                let pods = roster.0.iter();
                self.failing = pods
                    .filter(|it| it.pod.health(now) == Health::Failing)
                    .count();
            }
            self.lines = roster.lines(&self.order, &self.filter, self.sort.is_none());
            effects.extend(self.seek_services());
        }
        effects
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::tools::pods::feed::STEP;
    use crate::tools::pods::feed::tests::table;
    use crate::tools::testing::{Harness, refused};

    fn listing(names: &[&str]) -> Harness<Picker> {
        let mut page = Harness::open(Picker::new("c", "ns", false));
        page.answer(STEP, table(names, "1"));
        page
    }

    /// The pod, container and command that Enter opens after `typed`.
    fn enter(page: &mut Harness<Picker>, typed: &str) -> Option<String> {
        page.input(Input::NameTyped(typed.into()));
        page.effects.clear();
        page.input(Input::Enter);
        let ToolEffect::Page(PageEffect::OpenTerminal(target, program)) = page.effects.pop()?
        else {
            panic!("no terminal");
        };
        let parts = [Some(target.pod), target.container, program.command];
        Some(Vec::from_iter(parts.into_iter().flatten()).join(" "))
    }

    #[test]
    fn enter_reads_the_fields_as_they_are_then() {
        let mut page = listing(&["a-s6", "s1", "s6"]);
        assert_eq!(enter(&mut page, ""), None);
        page.input(Input::NameTyped("s".into()));
        assert_eq!(enter(&mut page, "S6 ").unwrap(), "s6 app");
        page.input(Input::LabelsTyped("app=s1".into()));
        page.input(Input::CommandTyped(" top ".into()));
        assert_eq!(enter(&mut page, "").unwrap(), "s1 app top");
    }

    #[test]
    fn without_a_list_enter_opens_the_name_that_was_typed() {
        let mut page = Harness::open(Picker::new("c", "ns", true));
        assert!(page.jobs.is_empty());
        assert_eq!(enter(&mut page, "pod/web").unwrap(), "web");
        assert_eq!(enter(&mut page, "web/side").unwrap(), "web side");
        assert_eq!(enter(&mut page, "a b"), None);
    }

    #[test]
    fn only_pods_that_match_are_ticked_and_they_stay_so_under_another_filter() {
        let mut page = listing(&["a1", "a2", "a3", "b"]);
        page.input(Input::LabelsTyped("app!=b".into()));
        page.input(Input::Tick(Among::All, true));
        page.input(Input::Tick(Among::Pod("ns".into(), "a2".into()), false));
        page.input(Input::LabelsTyped("app in (".into()));
        assert_eq!(page.tool.unreadable.as_deref(), Some("app in ("));
        assert_eq!(page.tool.matching().count(), 4);
        page.input(Input::RunOnTicked);
        let route = Route::parse("#/c/!run/ns/a1/a3");
        assert_eq!(
            page.effects.pop(),
            Some(ToolEffect::Page(PageEffect::Go(route)))
        );
    }

    fn names(page: &Harness<Picker>) -> String {
        page.tool.matching().map(|pod| &*pod.name).collect()
    }

    #[test]
    fn trouble_comes_first_until_a_column_is_chosen() {
        let mut pods = table(&["a", "b", "c", "d"], "1");
        pods["rows"][1]["cells"] = json!(["b", "0/1", "Pending", "10"]);
        pods["rows"][2]["cells"] = json!(["c", "0/1", "CrashLoopBackOff", "9"]);
        let mut page = Harness::open(Picker::new("c", "ns", false));
        page.answer(STEP, pods);
        assert_eq!(page.tool.failing, 1);
        for wanted in ["cbad", "bcad", "dacb", "cbad"] {
            assert_eq!(names(&page), wanted);
            page.input(Input::SortBy(Column::Restarts));
        }
    }

    #[test]
    fn a_link_brings_back_the_filters_and_the_order() {
        let (mut page, mut later) = (listing(&[]), listing(&["a1", "a2", "a3", "b"]));
        page.input(Input::NameTyped("a".into()));
        page.input(Input::LabelsTyped("app!=a2".into()));
        page.input(Input::Health(Some(Health::Ready)));
        page.input(Input::SortBy(Column::Name));
        page.input(Input::SortBy(Column::Name));
        let Some(ToolEffect::Page(PageEffect::SetQuery(route, query, _))) = page.effects.pop()
        else {
            panic!("no query");
        };
        let link = "#/c/ns?pod=a&labels=app%21%3Da2&state=ready&sort=-name";
        assert_eq!(query.link(&route), link);
        later.input(Input::Linked(query));
        // Each has the container `app`.
        assert_eq!(names(&later), "ba3a1");
    }

    #[test]
    fn namesakes_in_two_namespaces_are_two_pods_which_no_run_can_span() {
        let mut pods = table(&["web", "web"], "1");
        pods["rows"][1]["object"]["metadata"]["namespace"] = "shop".into();
        let mut page = Harness::open(Picker::new("c", ALL_NAMESPACES, false));
        page.answer(STEP, pods);
        page.input(Input::Tick(Among::Pod("shop".into(), "web".into()), true));
        assert_eq!(page.tool.ticked_namespace(), Some("shop"));
        page.input(Input::Tick(Among::All, true));
        page.input(Input::RunOnTicked);
        assert_eq!(page.effects, []);
        page.input(Input::NameTyped("shop/".into()));
        assert_eq!(names(&page), "web");
    }

    #[test]
    fn only_a_guessed_namespace_is_left_for_where_the_pods_are() {
        for is_guess in [false, true] {
            let mut page = listing(&[]);
            page.tool.is_guess = is_guess;
            page.allow(STEP, true);
            assert_eq!(page.work(SCOUT).is_some(), is_guess);
            if is_guess {
                page.answer(SCOUT, table(&["web"], "1"));
                let all = PageEffect::GoInstead(Route::parse("#/c/*"));
                assert_eq!(page.effects, [ToolEffect::Page(all)]);
            }
        }
    }

    #[test]
    fn clearing_the_filters_keeps_the_order() {
        let mut page = listing(&["a", "b"]);
        let link = "pod=x&labels=y&state=failing&sort=-name";
        page.input(Input::Linked(link.to_owned().into()));
        page.input(Input::ClearFilters);
        assert_eq!(
            (&*names(&page), page.tool.query().as_str()),
            ("ba", "sort=-name")
        );
    }

    /// A list of `namespace` that has no pod for "billing", and has asked whether it may read Services.
    fn seeking(namespace: &str, is_allowed: bool) -> Harness<Picker> {
        let mut page = Harness::open(Picker::new("c", namespace, false));
        page.answer(STEP, table(&["pay"], "1"));
        page.allow(STEP, true);
        page.input(Input::NameTyped("pa".into()));
        assert_eq!(page.work(SERVICES), None);
        page.input(Input::NameTyped("billing".into()));
        page.elapse(SERVICES);
        page.allow(SERVICES, is_allowed);
        page
    }

    #[test]
    fn a_services_name_leads_to_the_pods_that_it_selects() {
        let billing = json!({"metadata": {"namespace": "ns"}, "spec": {"selector": {"app": "pay", "v": "2"}}});
        let external = json!({"metadata": {"namespace": "other"}, "spec": {}});
        for (namespace, path, reply) in [
            ("ns", "/ns/services/billing", billing.clone()),
            ("*", "name%3Dbilling", json!({"items": [external, billing]})),
        ] {
            let mut page = seeking(namespace, true);
            assert!(page.request(SERVICES).path.ends_with(path));
            page.answer(SERVICES, reply);
            let links = Vec::from_iter(page.tool.services.found.iter().map(|it| it.link("c")));
            assert_eq!(links, ["#/c/ns?labels=app%3Dpay%2Cv%3D2"]);
            page.effects.clear();
            page.input(Input::Enter);
            assert!(matches!(
                &page.effects[0],
                ToolEffect::Page(PageEffect::SetQuery(list, query, _)) if query.link(list) == links[0]
            ));
            assert_eq!(page.effects.len(), 1 + usize::from(namespace == "*"));

            page.input(Input::NameTyped("billings".into()));
            page.elapse(SERVICES);
            page.fail(SERVICES, refused(404));
            assert!(page.tool.services.found.is_empty() && page.work(SERVICES).is_none());
        }
    }

    #[test]
    fn services_that_are_forbidden_are_never_asked_for() {
        let mut page = seeking("ns", false);
        assert_eq!(page.work(SERVICES), None);
        page.input(Input::NameTyped("other".into()));
        page.elapse(SERVICES);
        assert_eq!(page.work(SERVICES), None);
    }
}
