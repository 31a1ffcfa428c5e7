//! Everyday work inside a sandbox against outside. `docs/benchmark.md` has the method.

use std::time::Instant;

use clap::Parser;
use lazaret_integration_tests::load::estimate;
use lazaret_integration_tests::{Cmd, Origin, Reply, World, isolated_program, tools_folder};

const INDEX: &str = "index.example.com";
/// Each makes the folder `out`, if anything.
const WORK: [(&str, &str); 6] = [
    ("`true`", "true"),
    (
        "`npm ci`",
        "cp -r app out && cd out && npm ci --no-audit --no-update-notifier --cache .cache",
    ),
    (
        "`pip install`",
        "python3.13 -m pip install -q --no-cache-dir --no-index -f https://index.example.com/ -t out pytest-xdist pytest-cov",
    ),
    (
        "100 POSTs with `requests`",
        "python3.13 -c 'import requests; session = requests.Session()
for _ in range(100): session.post(\"https://index.example.com/\", json={}).raise_for_status()'",
    ),
    ("`git clone`", "git clone -q https://index.example.com/origin.git out"),
    ("`make`", "cp -r c out && make -s -C out $(seq -f %g.o 50)"),
];
/// Locks the packages, and serves their files as a repository.
const PREPARE: &str = "served=$PWD/../tmp/served; mkdir app; cd app; echo {} >package.json
    npm install --no-audit --no-update-notifier $(cd $served; printf 'https://index.example.com/%s ' *.tgz)
    mv node_modules ../../tmp/origin; cd ../../tmp/origin; git init -q; git add .
    git -c user.name=a -c user.email=a@example.com commit -qm a; git gc -q
    mv .git $served/origin.git";

/// Measures the time that commands take, and prints Markdown.
#[derive(Parser)]
#[command(bin_name = "integration-tests/benchmark work")]
struct Args {
    /// How often each figure is taken
    #[arg(long, value_name = "N", default_value_t = 21, value_parser = clap::value_parser!(u16).range(1..))]
    rounds: u16,

    /// The kind of sandbox
    #[arg(long, default_value = "namespaces", value_parser = ["namespaces", "gvisor"])]
    isolation: String,

    /// Cargo passes this to every benchmark.
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() {
    let args = Args::parse();
    isolated_program(|world| {
        let _index = prepare(world);
        let inside = || world.run(&["--isolation", &args.isolation, "--", "sh"]);
        println!("| work | outside, s | inside, s | ratio |\n|---|---|---|---|");
        for (name, script) in WORK {
            let time = |shell| seconds(world, shell, script);
            // Neither side always has the other's warm caches.
            let (outside, inside): (Vec<_>, Vec<_>) = (0..args.rounds)
                .map(|round| match round % 2 {
                    0 => (time(outside(world)), time(inside())),
                    _ => {
                        let inside = time(inside());
                        (time(outside(world)), inside)
                    }
                })
                .unzip();
            let ratios = Vec::from_iter(inside.iter().zip(&outside).map(|(a, b)| a / b));
            let cells = [estimate(&outside, ""), estimate(&inside, ""), estimate(&ratios, "×")];
            println!("| {name} | {} |", cells.join(" | "));
        }
    });
}

fn prepare(world: &World) -> Origin {
    world.install_gvisor().expect("runsc, from integration-tests/setup");
    world.allow(&[INDEX]);
    // As in the folder from which people run npm.
    world.write("package.json", "{}");
    for number in 1..=50 {
        let code =
            format!("#include <stdio.h>\nint f{number}(int n) {{ return printf(\"%d\", n); }}\n");
        world.write(format!("c/{number}.c"), code);
    }
    let copy = r#"mkdir ../tmp/served; cp "$0"/wheels/*.whl "$0"/tarballs/*.tgz ../tmp/served"#;
    world.command("sh").args(["-ec", copy]).arg(tools_folder()).ok();
    let served = world.work().join("../tmp/served");
    let names = served.read_dir().expect("packages").flatten().map(|entry| entry.file_name());
    let page: String = names.map(|name| format!("<a href='{}'></a>", name.display())).collect();
    let index = world.https(INDEX, move |seen| match seen.path() {
        "/" => Reply::ok(&page).header("content-type", "text/html"),
        path => std::fs::read(served.join(&path[1..])).map_or(Reply::status(404), Reply::ok),
    });
    seconds(world, outside(world), PREPARE);
    index
}

fn outside(world: &World) -> Cmd {
    let roots = ["PIP_CERT", "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS", "GIT_SSL_CAINFO"];
    roots.into_iter().fold(world.command("sh"), |shell, name| shell.env(name, world.ca_file()))
}

fn seconds(world: &World, shell: Cmd, script: &str) -> f64 {
    let _ = std::fs::remove_dir_all(world.work().join("out"));
    let path = format!("{}/bin:/usr/bin:/bin", tools_folder().display());
    let (mut shell, start) =
        (shell.env("PATH", path).args(["-ec", script]).into_std(), Instant::now());
    let ended = shell.output().expect("a shell");
    assert!(ended.status.success(), "{}", String::from_utf8_lossy(&ended.stderr));
    start.elapsed().as_secs_f64()
}
