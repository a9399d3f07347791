//! Label selectors, as `kubectl get -l` reads them.

/// An object's labels.
pub type Labels = [(String, String)];

/// Requirements on labels, which must all hold.
#[derive(Debug, Default)]
pub struct Selector(Vec<Requirement>);

#[derive(Debug)]
struct Requirement {
    key: String,
    /// Without any, the key only has to exist.
    values: Vec<String>,
    negated: bool,
}

impl Selector {
    /// Reads `a=b,c!=d,e in (f,g),h notin (i),j,!k`. An error is the part
    /// that cannot be read.
    pub fn parse(text: &str) -> Result<Self, &str> {
        let mut in_set = false;
        let between = move |c| {
            in_set = c == '(' || (in_set && c != ')');
            c == ',' && !in_set
        };
        let mut requirements = Vec::new();
        for part in text.split_inclusive(between) {
            let part = part.trim_end_matches(',').trim();
            if !part.is_empty() {
                requirements.push(Requirement::parse(part).ok_or(part)?);
            }
        }
        Ok(Self(requirements))
    }

    pub fn matches(&self, labels: &Labels) -> bool {
        self.0.iter().all(|wanted| {
            let holds = labels.iter().any(|(key, value)| {
                *key == wanted.key && (wanted.values.is_empty() || wanted.values.contains(value))
            });
            holds != wanted.negated
        })
    }
}

fn is_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || "-_./".contains(c)
}

impl Requirement {
    fn parse(text: &str) -> Option<Self> {
        let bare = text.strip_prefix('!').map(str::trim);
        let text = bare.unwrap_or(text);
        let (key, rest) = text.split_at(text.find(|c| !is_word(c)).unwrap_or(text.len()));
        let rest = rest.trim();
        let operator = ["==", "=", "!=", "in", "notin"]
            .into_iter()
            .find(|operator| rest.starts_with(operator));
        let mut values = Vec::new();
        if let Some(operator) = operator.filter(|_| bare.is_none()) {
            let mut list = rest[operator.len()..].trim();
            if operator.ends_with("in") {
                list = list.strip_prefix('(')?.strip_suffix(')')?;
            }
            values.extend(list.split(',').map(|value| value.trim().to_owned()));
        } else if !rest.is_empty() {
            return None;
        }
        let readable = !key.is_empty() && values.iter().all(|value| value.chars().all(is_word));
        readable.then(|| Self {
            key: key.into(),
            values,
            negated: bare.is_some() || matches!(operator, Some("!=" | "notin")),
        })
    }
}

#[cfg(test)]
mod tests {
    use porthole_fuzz::run;

    use super::*;

    fn matches(selector: &str) -> bool {
        let labels = [("app", "web"), ("a.io/tier", "1"), ("empty", "")];
        let labels = labels.map(|(key, value)| (key.to_owned(), value.to_owned()));
        Selector::parse(selector).unwrap().matches(&labels)
    }

    #[test]
    fn each_operator_means_what_it_does_in_kubernetes() {
        for selector in [
            "",
            "app",
            "!other",
            " app == web , a.io/tier=1,",
            "other!=x",
            "empty=",
            "app in (api, web),other notin (x,y)",
        ] {
            assert!(matches(selector), "{selector}");
        }
        for selector in [
            "other",
            "!app",
            "app=we",
            "app=",
            "app!=web",
            "other in (x)",
            "app notin (a,web)",
            "app=web,other",
        ] {
            assert!(!matches(selector), "{selector}");
        }
    }

    #[test]
    fn the_part_that_cannot_be_read_is_named() {
        for part in ["=x", "a b", "!a=b", "a in (x,y", "a in x", "a=b c", "é"] {
            assert_eq!(Selector::parse(&format!("ok,{part}")).unwrap_err(), part);
        }
    }

    #[test]
    fn fuzz_a_selector_means_all_its_parts_or_names_a_bad_one() {
        // Words that are operators too.
        let names = ["a", "in", "notin", "x.io/in"];
        let labels = [("a", "in"), ("in", ""), ("x.io/in", "a")].map(|(k, v)| (k.into(), v.into()));
        run(3000, |fuzzer| {
            let (mut parts, mut holds) = (Vec::new(), true);
            for _ in 0..fuzzer.rng.u8(..4) {
                let [key, one, two] = [(); 3].map(|()| *fuzzer.pick(&names));
                let mut values = labels.iter().filter(|it: &&(String, String)| it.0 == key);
                let value = values.next().map(|it| it.1.as_str());
                let among = value == Some(one) || value == Some(two);
                let forms = [
                    (format!("_{key}_"), value.is_some()),
                    (format!("_!_{key}"), value.is_none()),
                    (format!("{key}_=_{one}"), value == Some(one)),
                    (format!("{key}_==_"), value == Some("")),
                    (format!("{key}_!=_{one}"), value != Some(one)),
                    (format!("{key} in_(_{one}_,_{two})"), among),
                    (format!("{key} notin_({one},{two}_)_"), !among),
                ];
                let (form, is_true) = fuzzer.pick(&forms);
                parts.push(form.replace('_', fuzzer.pick::<&str>(&["", " "])));
                holds &= is_true;
            }
            let text = parts.join(",");
            assert_eq!(
                Selector::parse(&text).unwrap().matches(&labels),
                holds,
                "{text}"
            );
            let damaged = fuzzer.text(&[text], &["(", ")", ",", "!", "=", " in "]);
            if let Err(part) = Selector::parse(&damaged) {
                assert!(Selector::parse(part).is_err(), "{part}");
            }
        });
    }
}
