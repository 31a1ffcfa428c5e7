//! Finds out what the sandbox can enforce here, by building one and running a program in it.

use std::fs::File;
use std::os::fd::OwnedFd;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, ensure};
use lazaret_sandbox::{Caps, Controls, Files, Network, Program, Sandbox, Spec, Streams, View};

use super::{Finding, Grade};

/// With no input, it ends at once.
const SHELL: &str = "/bin/sh";
const GENEROUS: u64 = 1 << 30;

/// A sandbox does not start without these.
const ALWAYS: [(&str, &str); 4] = [
    ("namespaces", "user, mount, network, pid, IPC, UTS and cgroup"),
    ("files", "a read-only system, and nothing of the home folder but toolchains"),
    ("privileges", "no capabilities, no new privileges, no inherited descriptors"),
    ("system calls", "filtered by seccomp"),
];

pub(super) fn examine() -> anyhow::Result<Vec<Finding>> {
    let folder = tempfile::tempdir().context("cannot make a folder to try the sandbox in")?;
    let controls = match try_sandbox(folder.path(), Caps::default(), Trial::Plain) {
        Ok(controls) => controls,
        Err(error) => return Ok(vec![Finding::new(Grade::Broken, "sandbox", error)]),
    };
    let judge = |control, works, if_so, if_not| match works {
        true => Finding::new(Grade::Works, control, if_so),
        false => Finding::new(Grade::Gap, control, if_not),
    };
    let always = ALWAYS.map(|(control, text)| Finding::new(Grade::Works, control, text));
    let optional = [
        judge(
            "capture",
            controls.captures_every_port,
            "every TCP connection and DNS query, by nf_tables",
            "without nf_tables, only ports 80, 443 and the policy's are captured; others fail unaudited\n\
             help: run `sudo modprobe -a nf_tables nft_chain_nat nft_redir`",
        ),
        judge(
            "IPv6",
            controls.ipv6,
            "available inside",
            "the sandbox has only IPv4; the proxy still uses whatever the host has\n\
             help: boot without ipv6.disable=1",
        ),
        judge(
            "Unix sockets",
            controls.blocks_later_sockets,
            "the host's are out of reach wherever they lie, by Landlock",
            "one that the host binds in a shared folder after the sandbox has started is reachable\n\
             help: use a kernel with Landlock ABI 9, or keep sockets out of the working folder",
        ),
    ];
    Ok(always.into_iter().chain(optional).chain(on_request(folder.path())).collect())
}

/// The controls that only some policies ask for. Where one is a gap, those policies do not run.
fn on_request(folder: &Path) -> impl Iterator<Item = Finding> {
    let none = Caps::default();
    let others = Caps {
        disk: Some(GENEROUS),
        time: Some(Duration::from_secs(600)),
        output: Some(GENEROUS),
        ..none
    };
    let trials = [
        ("tools", "only a tool's own programs can be executed, by Landlock", none),
        ("memory cap", "by a cgroup", Caps { memory: Some(GENEROUS), ..none }),
        ("cpu cap", "by a cgroup", Caps { cpu: Some(0.5), ..none }),
        ("pids cap", "by a cgroup", Caps { pids: Some(64), ..none }),
        ("other caps", "disk, time and output", others),
        ("gVisor", "`--isolation gvisor` runs commands and tools", none),
    ];
    trials.into_iter().map(move |(control, text, caps)| {
        match try_sandbox(
            folder,
            caps,
            match control {
                "tools" => Trial::Tool,
                "gVisor" => Trial::Gvisor,
                _ => Trial::Plain,
            },
        ) {
            Ok(_) => Finding::new(Grade::Works, control, text),
            Err(error) => Finding::new(Grade::Gap, control, error),
        }
    })
}

#[derive(Clone, Copy, PartialEq)]
enum Trial {
    Plain,
    Tool,
    Gvisor,
}

fn try_sandbox(folder: &Path, caps: Caps, trial: Trial) -> anyhow::Result<Controls> {
    let search_path = lazaret_runner::launch::search_path();
    let files = Files {
        working_folder: folder.into(),
        search_path: search_path.clone(),
        ..Files::default()
    };
    let mut view = View::plan(files)?;
    if trial == Trial::Gvisor {
        view.use_gvisor(&search_path)?;
    }
    if trial != Trial::Plain {
        view.allow_only(&[SHELL.into()], &[]);
    }
    let (sandbox, listeners) =
        Sandbox::create(&Spec { view: &view, network: Network::default(), nested: false, caps })?;
    let program = Program {
        name: SHELL.into(),
        arguments: Vec::new(),
        environment: Vec::new(),
        open_files: None,
    };
    let null = || File::options().read(true).write(true).open("/dev/null").map(OwnedFd::from);
    let status = sandbox.run(program, Streams::Given([null()?, null()?, null()?]), drop)?.status();
    ensure!(status == 0, "{SHELL} ended with status {status} inside");
    Ok(listeners.controls)
}
