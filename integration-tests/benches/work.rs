//! Everyday work outside a sandbox, in one, and on gVisor. `docs/benchmark.md` has the method.

use std::time::Instant;

use clap::Parser;
use lazaret_integration_tests::load::spread;
use lazaret_integration_tests::{Origin, Reply, World, isolated_program, tools_folder};

const INDEX: &str = "index.example.com";
/// Each makes the folder `out`, if anything.
const WORK: [(&str, &str); 5] = [
    ("`true`", "true"),
    ("Computing in Python", "python3.13 -c 'sum(n * n for n in range(20_000_000))'"),
    (
        "`pip install` of pytest",
        "python3.13 -m pip install -q --no-cache-dir --no-index -f https://index.example.com/ -t out pytest-xdist pytest-cov",
    ),
    ("`git clone` of 2,000 files", "git clone -q origin.bundle out"),
    ("`make` of 50 C files", "cp -r c out && make -s -C out $(seq -f %g.o 50)"),
];
const ISOLATIONS: [Option<&str>; 3] = [None, Some("namespaces"), Some("gvisor")];

/// Measures the time that commands take, and prints Markdown.
#[derive(Parser)]
#[command(bin_name = "integration-tests/benchmark work")]
struct Args {
    /// How often each figure is taken
    #[arg(long, value_name = "N", default_value_t = 5, value_parser = clap::value_parser!(u16).range(1..))]
    rounds: u16,

    /// Cargo passes this to every benchmark.
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() {
    let args = Args::parse();
    isolated_program(|world| {
        let _index = prepare(world);
        println!("| work | outside, s | `namespaces`, s | `gvisor`, s |\n|---|---|---|---|");
        for (name, script) in WORK {
            let rounds = Vec::from_iter(
                (0..args.rounds).map(|_| ISOLATIONS.map(|it| seconds(world, it, script))),
            );
            let cells = [0, 1, 2]
                .map(|at| spread(&Vec::from_iter(rounds.iter().map(|round| round[at])), ""));
            println!("| {name} | {} |", cells.join(" | "));
        }
    });
}

fn prepare(world: &World) -> Origin {
    world.install_gvisor().expect("runsc, from integration-tests/setup");
    world.allow(&[&format!("GET {INDEX}")]);
    for number in 1..=50 {
        let code =
            format!("#include <stdio.h>\nint f{number}(int n) {{ return printf(\"%d\", n); }}\n");
        world.write(format!("c/{number}.c"), code);
    }
    let repository = "git init -q ../tmp/origin; cd ../tmp/origin; for n in $(seq 2000); do seq $n >$n; done
        git add .; git -c user.name=a -c user.email=a@example.com commit -qm a; git bundle create -q ../../work/origin.bundle --all";
    world.command("sh").args(["-ec", repository]).ok();
    let wheels = tools_folder().join("wheels");
    let names = wheels.read_dir().expect("wheels").flatten().map(|entry| entry.file_name());
    let page: String = names.map(|name| format!("<a href='{}'></a>", name.display())).collect();
    world.https(INDEX, move |seen| match seen.path() {
        "/" => Reply::ok(&page).header("content-type", "text/html"),
        path => Reply::ok(std::fs::read(wheels.join(&path[1..])).expect("a wheel")),
    })
}

fn seconds(world: &World, isolation: Option<&str>, script: &str) -> f64 {
    let _ = std::fs::remove_dir_all(world.work().join("out"));
    let shell = match isolation {
        Some(isolation) => world.run(&["--isolation", isolation, "--", "sh"]),
        None => world.command("sh").env("PIP_CERT", world.ca_file()),
    };
    let path = format!("{}/bin:/usr/bin:/bin", tools_folder().display());
    let (mut shell, start) =
        (shell.env("PATH", path).args(["-ec", script]).into_std(), Instant::now());
    let ended = shell.output().expect("a shell");
    assert!(ended.status.success(), "{}", String::from_utf8_lossy(&ended.stderr));
    start.elapsed().as_secs_f64()
}
