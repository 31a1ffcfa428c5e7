//! Each package, installed outside the checkout, runs the demo.

use std::path::{Path, PathBuf};

use lazaret_integration_tests::{Cmd, World, isolated, pinned_tool, tool, tools_folder};

use super::source;
use crate::sandbox::assert_has;

/// The archive, the Debian package and the wheel: of `LAZARET_TEST_STATIC_BINARY`, or of the tests' own.
fn packages(world: &World) -> [PathBuf; 3] {
    let pack = world.command("python3").arg(source("deploy/package.py"));
    let pack = match std::env::var_os("LAZARET_TEST_STATIC_BINARY") {
        Some(binary) => pack.arg(binary),
        None => {
            world.command("strip").args(["-o", "small"]).arg(world.binary()).ok();
            pack.args(["--allow-dynamic", "small"])
        }
    };
    let paths = pack.arg(world.work().join("dist")).ok();
    Vec::from_iter(paths.lines().map(PathBuf::from)).try_into().unwrap()
}

#[track_caller]
fn assert_runs_the_demo(lazaret: Cmd) {
    assert_has(&lazaret.arg("demo").ok(), "✓ 126 not_allowed");
}

#[test]
fn each_package_installs_and_runs_the_demo() {
    isolated(|world| {
        let (Some(_), Some(uv), Some(pipx)) =
            (tool("dpkg"), pinned_tool("uv"), pinned_tool("pipx"))
        else {
            return;
        };
        let [archive, debian, wheel] = packages(world);

        world.command("tar").arg("-xf").arg(archive).ok();
        let unpacked = || world.command(world.work().join("lazaret"));
        assert_runs_the_demo(unpacked());
        world
            .install_gvisor()
            .into_iter()
            .for_each(|()| assert_has(&unpacked().arg("doctor").ok(), "ok   gVisor"));

        install_and_remove(world, &debian);

        let uvx = world.command(&uv).args(["tool", "run", "--offline", "--no-index", "--from"]);
        assert_runs_the_demo(uvx.arg(&wheel).arg("lazaret"));
        let install = world.command(pipx).args(["install", "--pip-args=--no-index"]).arg(&wheel);
        install
            .env("PIP_FIND_LINKS", tools_folder().join("pipx/wheels"))
            .env("PIP_NO_INDEX", "1")
            .ok();
        assert_runs_the_demo(world.command(world.home().join(".local/bin/lazaret")));
    });
}

/// Into a root of its own, which has AppArmor 4 as Ubuntu does.
fn install_and_remove(world: &World, package: &Path) {
    let root = world.work().join("root");
    for file in ["etc/apparmor.d/abi/4.0", "var/lib/dpkg/status"] {
        world.write(root.join(file), "");
    }
    let dpkg = || {
        world
            .command("dpkg")
            .args(["--force-script-chrootless", "--log=dpkg.log", "--root"])
            .arg(&root)
    };
    dpkg().arg("--install").arg(package).ok();
    assert_runs_the_demo(world.command(root.join("usr/bin/lazaret")));
    let profile = root.join("etc/apparmor.d/usr.bin.lazaret");
    assert_has(&world.read(&profile), "\"/usr/bin/lazaret\" flags=(unconfined)");
    assert_has(
        &world.read(root.join("usr/share/bash-completion/completions/lazaret")),
        "--isolation",
    );
    assert_has(
        &world.command("zcat").arg(root.join("usr/share/man/man1/lazaret-run.1.gz")).ok(),
        ".SH OPTIONS",
    );
    dpkg().args(["--remove", "lazaret"]).ok();
    assert!(!profile.is_symlink() && !root.join("usr/bin/lazaret").exists());
}

#[test]
fn binary_that_is_not_static_is_refused() {
    isolated(|world| {
        let pack = world.command("python3").arg(source("deploy/package.py"));
        assert_has(&pack.args(["/bin/sh", "dist"]).output().stderr, "is not static");
    });
}
