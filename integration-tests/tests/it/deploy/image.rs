//! Images made of the host's programs, so that no registry is needed.

use std::fs;
use std::path::{Path, PathBuf};

use aws_lc_rs::digest::{SHA256, digest};
use lazaret_integration_tests::{World, tool};
use serde_json::{Value, json};

pub(super) const LAZARET: &str = "localhost/lazaret:test";
/// The name in the example manifests.
pub(super) const AGENT: &str = "registry.example.com/agent:1.0";
pub(super) const KUBECTL: &str = "registry.example.com/kubectl:1.0";

/// A folder with a shell and its usual programs, curl and socat.
pub(super) fn agent_files(world: &World) -> Option<PathBuf> {
    let root = world.work().join("agent");
    let busybox = tool("busybox")?;
    add_program(world, &root, &busybox, "bin/busybox");
    for name in world.command(busybox).arg("--list").ok().lines().filter(|it| *it != "busybox") {
        std::os::unix::fs::symlink("busybox", root.join("bin").join(name)).unwrap();
    }
    for name in ["curl", "socat"] {
        add_program(world, &root, &tool(name)?, &format!("usr/bin/{name}"));
    }
    Some(root)
}

/// Writes the agent's image. Its default command waits, so it can hold a pod's network too.
pub(super) fn agent(world: &World, archive: &Path) -> Option<()> {
    let config = json!({"Cmd": ["/bin/sleep", "3600"], "Env": ["PATH=/usr/bin:/bin"]});
    pack(world, &agent_files(world)?, AGENT, config, archive);
    Some(())
}

/// Writes an image of a real client-go program.
pub(super) fn kubectl(world: &World, archive: &Path) -> Option<()> {
    let root = world.work().join("kubectl-image");
    add_program(world, &root, &tool("kubectl")?, "kubectl");
    // For the loader, which kubectl needs though `ldd` calls it static.
    add_program(world, &root, Path::new("/bin/true"), "true");
    pack(world, &root, KUBECTL, json!({"Entrypoint": ["/kubectl"]}), archive);
    Some(())
}

/// Writes an image of the binary under test, with its shared libraries.
pub(super) fn with_libraries(world: &World, archive: &Path) {
    let root = world.work().join("lazaret-image");
    add_program(world, &root, &world.binary(), "lazaret");
    let config = json!({"Entrypoint": ["/lazaret"], "User": "61337:61337"});
    pack(world, &root, LAZARET, config, archive);
}

/// Builds the Dockerfile's last stage, with a static binary in place of what the first one compiles.
pub(super) fn from_dockerfile(world: &World, binary: &Path, archive: &Path) -> Option<()> {
    let dockerfile = world.read(super::source("deploy/Dockerfile"));
    world.write("context/Dockerfile", &dockerfile[dockerfile.rfind("\nFROM ").unwrap()..]);
    copy(binary, &world.work().join("build/out/lazaret"));
    let roots = Path::new("/etc/ssl/certs/ca-certificates.crt");
    copy(roots, &world.work().join("build/out/ca-certificates.crt"));
    fs::create_dir(world.work().join("build/out/empty")).unwrap();

    let buildah = tool("buildah")?;
    let policy = world.write(
        "trust.json",
        r#"{"default": [{"type": "reject"}], "transports":
        {"containers-storage": {"": [{"type": "insecureAcceptAnything"}]}}}"#,
    );
    let target = format!("docker-archive:{}:{LAZARET}", archive.display());
    let run = |command: &str, args: &[&str]| {
        let buildah = super::boxed::boxed(world)?.arg(&buildah).arg("--storage-driver=vfs");
        let buildah = buildah.arg("--root").arg(world.work().join("storage")).arg(command);
        Some(buildah.arg("--signature-policy").arg(&policy).args(args).ok())
    };
    run("build", &["--build-context=build=build", "--isolation=chroot", "-t", LAZARET, "context"])?;
    run("push", &[LAZARET, &target])?;
    Some(())
}

fn add_program(world: &World, root: &Path, program: &Path, place: &str) {
    copy(program, &root.join(place));
    let libraries = world.command("ldd").arg(program).output().stdout;
    for library in libraries.split_whitespace().filter_map(|word| word.strip_prefix('/')) {
        copy(&Path::new("/").join(library), &root.join(library));
    }
}

fn copy(from: &Path, to: &Path) {
    fs::create_dir_all(to.parent().unwrap()).unwrap();
    fs::copy(from, to).unwrap_or_else(|error| panic!("{}: {error}", from.display()));
}

/// Writes one layer in the format of `docker save`.
fn pack(world: &World, root: &Path, name: &str, config: Value, archive: &Path) {
    let parts = root.with_extension("parts");
    let layer = world.write(parts.join("layer.tar"), "");
    world.command("tar").arg("-cf").arg(&layer).arg(".").current_dir(root).ok();
    let id = format!("sha256:{}", hex::encode(digest(&SHA256, &fs::read(layer).unwrap())));
    let architecture = if cfg!(target_arch = "aarch64") { "arm64" } else { "amd64" };
    let rootfs = json!({"type": "layers", "diff_ids": [id]});
    let config =
        json!({"architecture": architecture, "os": "linux", "config": config, "rootfs": rootfs});
    world.write(parts.join("config.json"), config.to_string());
    let manifest = json!([{"Config": "config.json", "RepoTags": [name], "Layers": ["layer.tar"]}]);
    world.write(parts.join("manifest.json"), manifest.to_string());
    let tar = world.command("tar").arg("-cf").arg(world.write(archive, "")).current_dir(&parts);
    tar.args(["manifest.json", "config.json", "layer.tar"]).ok();
}
