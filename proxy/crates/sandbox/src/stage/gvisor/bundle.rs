//! How runsc is called: its flags, its description of the container, and its log.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;
use std::process::Command;

use serde_json::json;

use super::guest::MARKER;
use crate::message::SOCKETS;
use crate::view::gvisor::{FOLDER, GUEST, RUNSC};
use crate::{HOST_NAME, read_text};

const LOG: &str = "/dev/gvisor/log";
const MAX_SHOWN: usize = 500;

/// Its root is the sandbox's own, so it needs no image.
pub(super) fn write() -> io::Result<()> {
    // gVisor would otherwise keep these in its own memory, out of reach of the disk cap.
    let options = ["rbind", "rslave"];
    let mounts = ["/tmp", "/dev/shm"]
        .map(|it| json!({"type": "bind", "source": it, "destination": it, "options": options}));
    let rights = ["CAP_DAC_OVERRIDE", "CAP_KILL", "CAP_SETFCAP", "CAP_CHOWN", "CAP_SYS_PTRACE"];
    let container = json!({
        "ociVersion": "1.0.2",
        "hostname": HOST_NAME,
        "root": {"path": "/"},
        "mounts": mounts,
        "process": {
            "args": [GUEST, MARKER],
            "cwd": "/",
            "user": {"uid": 0, "gid": 0},
            "capabilities": {"bounding": rights, "effective": rights, "permitted": rights},
        },
        "linux": {"namespaces": [{"type": "pid"}, {"type": "ipc"}, {"type": "uts"}, {"type": "mount"}]},
    });
    std::fs::write(Path::new(FOLDER).join("config.json"), container.to_string())
}

pub(super) fn command() -> io::Result<Command> {
    let sockets = if Path::new(SOCKETS).exists() { "open" } else { "none" };
    let mut runsc = Command::new(RUNSC);
    runsc.env_clear().env("TMPDIR", FOLDER).stdout(open_log()?).stderr(open_log()?);
    // The host that it knows is the sandbox, whose caps are in force already.
    runsc.args(["--network=host", "--ignore-cgroups"]).arg(format!("--host-uds={sockets}"));
    // Writes must reach the user's files at once, and the user's edits be seen.
    runsc.args(["--overlay2=none", "--file-access=shared", "--file-access-mounts=shared"]);
    // Only the file server has the sandbox's mounts. Any other process could rename a protected file.
    runsc.arg("--directfs=false");
    runsc.args(["--root", FOLDER, "run", "--bundle", FOLDER, "sandbox"]);
    Ok(runsc)
}

pub(super) fn log(line: &str) {
    let _ = open_log().map(|mut log| writeln!(log, "{line}"));
}

/// Why it ended, as far as it has said.
pub(super) fn last_words() -> String {
    let text = read_text(LOG.as_ref()).unwrap_or_default();
    let line =
        text.lines().find(|line| !line.trim().is_empty()).unwrap_or("it ended and gave no reason");
    let shown: String = line.chars().filter(|it| !it.is_control()).take(MAX_SHOWN).collect();
    format!("{shown}\nhelp: that takes a runsc from July 2024 or later; `lazaret doctor` tries it")
}

fn open_log() -> io::Result<File> {
    File::options().create(true).append(true).open(LOG)
}
