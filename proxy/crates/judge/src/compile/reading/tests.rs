use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

fn last(text: &str) -> Reading {
    read(&English::read("p.md", text.as_bytes()).unwrap(), &[]).pop().unwrap()
}

#[test]
fn each_host_has_its_own_verbs_and_none_where_it_is_forbidden() {
    for (text, wanted) in [
        ("Read https://Docs.Example.com/guide.", "read docs.example.com/guide"),
        (
            "Read **docs.example.com** and bücher.example.",
            "read docs.example.com; read xn--bcher-kva.example",
        ),
        ("Read `*.a.example` and \\*.b.example.", "read *.a.example; read *.b.example"),
        ("Read example.com and its subdomains.", "read example.com; read *.example.com"),
        ("It may read any website.", "read *"),
        ("It mustn’t post to any website.", ""),
        ("Never send KEY to a.example, or to b.example.", ""),
        ("It may read a.example, but not b.example.", "read a.example"),
        ("It may read a.example; b.example is forbidden.", "read a.example"),
        ("No request may go to a.example.", ""),
        ("It must not post, and may read a.example.", "read a.example"),
        ("Reach 10.1.0.0/16.", "reach 10.1.0.0/16"),
        (
            "It may read the open issues at a.example and post updates to b.example.",
            "read a.example; post b.example",
        ),
        ("On a.example it may read /x and delete /y.", "read a.example/x; delete a.example/y"),
        ("It may read a.example. It may also post there.", "post a.example"),
        ("It may read these:\n- a.example", "read a.example"),
        ("It must never reach:\n- a.example\n- b.example", ""),
        ("It may not post to a.example without approval.", "post a.example"),
        ("Stay away from a.example.", ""),
        ("It may read a.example; there is also b.example, which is blocked.", "read a.example"),
        ("Upload to anywhere under a.example/x.", "upload a.example/x"),
        ("Reports may be read from a.example.", "read a.example"),
        ("It reads a.example and posts to b.example.", "read a.example; post b.example"),
        ("It reads a.example/x. That is all it should talk to.", ""),
    ] {
        let shown = |place: &Place| {
            place.url().map(|url| format!("{} {}{}", place.verbs.0.join(","), url.host, url.path))
        };
        assert_eq!(
            Vec::from_iter(last(text).places.iter().filter_map(shown)).join("; "),
            wanted,
            "{text}"
        );
    }
}

#[test]
fn amounts_are_read_with_their_units() {
    for (text, wanted) in [
        ("Upload at most 50 MB.", "upload 50000000"),
        (
            "It gets 2GiB of memory, 1 GB of disk and half a core.",
            "memory 2147483648, disk 1000000000, cpu 0.5",
        ),
        ("Stop it after half an hour.", "time 1800"),
        ("It may run for an hour and spend $2.50 a day.", "time 3600, spend 2.5"),
        (
            "No more than two million tokens, or 1,000 requests an hour.",
            "tokens 2000000, rate 1000/3600",
        ),
        ("At most 5 calls every 10 seconds, or 60/min.", "rate 5/10, rate 60/60"),
        ("Use port 8443 and Python 3.12 as a second choice.", ""),
    ] {
        let shown = |it: &Amount| {
            format!("{} {}/{}", it.limit.unwrap_or("?"), it.value, it.period).replace("/0", "")
        };
        assert_eq!(
            Vec::from_iter(last(text).amounts.iter().map(shown)).join(", "),
            wanted,
            "{text}"
        );
    }
}

#[test]
fn path_gives_no_ground_for_the_folders_above_it() {
    let words = last("It may read ~/data/public/ and /srv/models.").words;
    assert!(words.names("~/data/public") && words.names("/srv/models"));
    for wider in ["~", "~/data", "/", "/srv", "/data/public", ""] {
        assert!(!words.names(wider), "{wider}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(19), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn no_host_after_never_is_permitted(
        before in "((It|may|read|post|b\\.example|/x|50|MB|a|per|`|\\*|é|half|on|/|\\$|,|:) ?){0,10}",
        between in "((read|post|or|/x|to|the|,) ){0,5}",
    ) {
        let reading = last(&format!("{}; never {between}a.example", before.replace('`', "``")));
        prop_assert!(reading.places.iter().filter_map(Place::url).all(|url| url.host != "a.example"));
    }
}
