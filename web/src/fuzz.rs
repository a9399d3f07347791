//! Fuzzing the page's parsers.

use porthole_fuzz::run;

use crate::pods::selector::Selector;
use crate::route::Route;

#[test]
fn fuzz_any_fragment_has_a_plain_link_to_the_same_place() {
    let samples = [
        "#/!explain",
        "#/c/!watch/k",
        "#/c/!logs/ns/a%3Db/app",
        "#/c/ns/p/app",
    ];
    run(5000, |fuzzer| {
        let words = [
            "/",
            "!",
            "#",
            "%21",
            "%2F",
            "%ff",
            "!access",
            "<",
            "javascript:",
        ];
        let route = Route::parse(&fuzzer.text(&samples, &words));
        let href = route.href();
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "/!%-._~".contains(c);
        assert!(href.strip_prefix("#/").unwrap().chars().all(is_plain));
        assert_eq!(Route::parse(&href), route);
    });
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
