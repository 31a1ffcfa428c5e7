//! Runs the manual's fenced blocks, as an ordinary user.
//!
//! `fixtures/manual/PAGE.sh` sets the scene for a page and plays its blocks, with the functions of
//! `fixtures/manual/lib.sh`. That file fails the test if a block is left out.

use std::fs::{OpenOptions, read_to_string};
use std::io::Write;
use std::path::Path;

use lazaret_integration_tests::{
    Origin, Postgres, Reply, World, fixtures, isolated_unprivileged, pinned_tool, tools_folder,
};
use serde_json::json;

use super::{pages, root};

macro_rules! test_each_page {
    ($($page:ident)*) => {
        const TESTED: &[&str] = &[$(stringify!($page)),*];
        $(
            #[test]
            fn $page() {
                isolated_unprivileged(|world| _ = play(world, stringify!($page)));
            }
        )*
    };
}

test_each_page! {
    readme actions architecture admin agents approvals audit benchmark certificates clients compile customers
    databases deploy gateway git governed guide_developer guide_gateway guide_kubernetes
    gvisor install judge kubernetes learning models monitor packages parameters policy
    presets proxy pushes sandbox secrets sources ssh testing tools undo
}

#[test]
fn every_page_with_examples_has_a_test() {
    let with_examples = pages().filter(|page| !blocks(page).is_empty());
    let untested = with_examples.filter(|page| !TESTED.contains(&&*test_name(page)));
    assert_eq!(Vec::from_iter(untested), Vec::<&Path>::new());
}

fn test_name(page: &Path) -> String {
    page.file_stem().unwrap().to_string_lossy().to_lowercase().replace('-', "_")
}

/// The language and the text of each fenced block.
fn blocks(page: &Path) -> Vec<(String, String)> {
    let text = read_to_string(page).unwrap();
    let fenced =
        text.split("\n```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap());
    fenced.map(|(language, text)| (language.to_owned(), format!("{text}\n"))).collect()
}

/// `None` means that the test was skipped.
fn play(world: &World, name: &str) -> Option<()> {
    let page = pages().find(|page| test_name(page) == name).unwrap();
    let folder = world.root().join("tmp/manual");
    for (number, (language, text)) in blocks(&page).iter().enumerate() {
        world.write(folder.join(format!("blocks/{number:02}.{language}")), text);
    }
    let fixture = |name: &str| read_to_string(fixtures().join(format!("manual/{name}.sh")));
    // A page that has only whole policies needs no script of its own.
    let script = fixture(name).unwrap_or_default();
    let mut servers = Vec::new();
    for need in script.lines().filter_map(|line| line.strip_prefix("# needs: ")) {
        servers.push(provide(world, &Vec::from_iter(need.split(' ')))?);
    }
    world.cover("/etc/ssl/certs/ca-certificates.crt", world.authority().pem());
    world.name_the_user();

    let whole = [fixture("lib").unwrap(), script, "finish\n".into()].join("\n");
    let path = [world.root().join("bin"), tools_folder().join("bin"), "/usr/local/bin".into()];
    let path = path.into_iter().chain(["/usr/bin", "/bin", "/usr/sbin"].map(Into::into));
    let bash = world.command("bash").arg(world.write(folder.join("script.sh"), whole));
    let bash = bash.env("PATH", std::env::join_paths(path).unwrap()).env("MANUAL", &folder);
    println!("{}", bash.env("TEST_ROOT", world.root()).ok());
    Some(())
}

/// What a script's `# needs:` line asks for.
fn provide<'w>(world: &'w World, need: &[&str]) -> Option<Box<dyn Held + 'w>> {
    Some(match *need {
        ["tool", name] => Box::new(pinned_tool(name)?),
        ["copy", path] => {
            let archive = world.root().join("tmp/copy.tar");
            let mut tar = std::process::Command::new("tar");
            assert!(
                tar.current_dir(root())
                    .arg("-cf")
                    .arg(&archive)
                    .arg(path)
                    .status()
                    .unwrap()
                    .success()
            );
            Box::new(world.command("tar").arg("-xf").arg(archive).ok())
        }
        ["echo", host] => Box::new(echo(world, host)),
        ["postgres"] => Box::new(Postgres::start(world, &[])?),
        ["sshd"] => Box::new(crate::logins::ssh::server(world)?),
        ["origin", program, host] => Box::new(world.start_origin(program, host, "")?),
        ["origin", program, host, key] => Box::new(world.start_origin(program, host, key)?),
        _ => panic!("unknown need: {need:?}"),
    })
}

/// Anything that must live as long as the script runs.
trait Held {}

impl<T> Held for T {}

/// Answers with the key that it was sent, and notes each request in `$MANUAL/seen`.
fn echo(world: &World, host: &str) -> Origin {
    let (log, name) = (world.write(world.root().join("tmp/manual/seen"), ""), host.to_owned());
    world.https(host, move |seen| {
        let key = seen.header("authorization").or(seen.header("x-api-key")).unwrap_or_default();
        let line = format!("{} {name}{} {key}\n", seen.method, seen.target);
        OpenOptions::new().append(true).open(&log).unwrap().write_all(line.as_bytes()).unwrap();
        Reply::json(&json!({"you_sent": key}))
    })
}
