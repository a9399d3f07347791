//! The records of Run on many, which outlast its page. Only that page reads inside one.

/// How many are kept, and how many bytes of them.
const MAX_RUNS: usize = 50;
const MAX_BYTES: usize = 1 << 20;

#[derive(Debug, Clone, PartialEq)]
pub struct KeptRun {
    pub cluster: String,
    pub namespace: String,
    /// When it started, in milliseconds since the Unix epoch.
    pub started: u64,
    pub record: String,
}

/// The latest is last.
#[derive(Default)]
pub struct KeptRuns(Vec<KeptRun>);

impl KeptRuns {
    pub fn of(&self, cluster: &str, namespace: &str) -> impl Iterator<Item = &str> {
        let here =
            (self.0.iter()).filter(move |it| it.cluster == cluster && it.namespace == namespace);
        here.map(|it| it.record.as_str())
    }

    pub(crate) fn keep(&mut self, run: KeptRun) {
        self.0.retain(|it| it.started != run.started);
        self.0.push(run);
        let bytes = |all: &[KeptRun]| all.iter().map(|it| it.record.len()).sum::<usize>();
        while self.0.len() > MAX_RUNS || bytes(&self.0) > MAX_BYTES {
            self.0.remove(0);
        }
    }

    pub(crate) fn forget(&mut self, cluster: &str) {
        self.0.retain(|it| it.cluster != cluster);
    }

    /// A text for each. The cluster comes last, since only its name can hold a space.
    pub(crate) fn stored(&self) -> Vec<String> {
        let line = |it: &KeptRun| {
            format!(
                "{}\n{} {} {}",
                it.record, it.started, it.namespace, it.cluster
            )
        };
        self.0.iter().map(line).collect()
    }

    pub(crate) fn read(stored: Vec<String>) -> Self {
        let run = |line: &String| {
            let (record, rest) = line.split_once('\n')?;
            let (started, rest) = rest.split_once(' ')?;
            let (namespace, cluster) = rest.split_once(' ')?;
            Some(KeptRun {
                cluster: cluster.into(),
                namespace: namespace.into(),
                started: started.parse().ok()?,
                record: record.into(),
            })
        };
        Self(stored.iter().filter_map(run).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_oldest_give_way_and_the_rest_are_read_back() {
        let mut runs = KeptRuns::default();
        for started in 0..5 {
            runs.keep(KeptRun {
                cluster: "a b".into(),
                namespace: "ns".into(),
                started,
                record: started.to_string().repeat(MAX_BYTES / 3),
            });
        }
        let runs = KeptRuns::read(runs.stored());
        assert_eq!(
            String::from_iter(runs.of("a b", "ns").map(|it| &it[..1])),
            "234"
        );
        assert_eq!(runs.of("a b", "other").count(), 0);
    }
}
