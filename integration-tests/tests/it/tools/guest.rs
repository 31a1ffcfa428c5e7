//! cgroup v2 under systemd, in a virtual machine with Debian's kernel.

use std::time::Duration;

use lazaret_integration_tests::{World, isolated_for, tool};

use super::{LOAD, assert_has};

const POLICY: &str = r#"
version: 1
tasks:
  agent:
    tools:
      forks: {commands: ["python3 ..."], limits: {pids: 10}}
      memory: {commands: ["python3 ..."], limits: {memory: 48MiB}}
      cpu: {commands: ["python3 ..."], limits: {cpu: 0.1}}
      gate: {commands: ["python3 ..."]}
"#;

#[test]
#[ignore = "takes minutes, and `integration-tests/setup guest`; `.ci/run` runs it"]
fn caps_hold_with_cgroup_v2_and_systemd() {
    isolated_for(Duration::from_secs(1800), |world| {
        let Some(boot) = tool("boot-guest") else { return };
        pack(world);
        let console = world.command(boot).arg("guest.cpio").ok();
        println!("{console}");
        let check = |caller: &str, tool: &str| -> Vec<&str> {
            let start = format!("checked|{caller}|{tool}|");
            let line = console.lines().find_map(|line| line.split_once(&start));
            line.unwrap_or_else(|| panic!("no {start}")).1.split('|').collect()
        };
        for caller in ["as_root", "in_session", "alone_in_cgroup"] {
            assert_eq!(check(caller, "forks")[..3], ["0", "10", r#""limit":"pids""#]);
        }
        for caller in ["as_root", "in_session"] {
            assert_eq!(check(caller, "memory")[..3], ["137", "", r#""limit":"memory""#]);
            let cpu = check(caller, "cpu");
            assert!(cpu[1].parse::<f64>().unwrap() < 0.25 && cpu[2] == r#""limit":"cpu""#);
        }
        let refused = check("without_session", "forks");
        assert_eq!(refused[..2], ["125", ""]);
        assert_has(refused[3], "loginctl enable-linger");
        // This kernel has no seal against executing a memory file.
        assert_has(check("in_session", "gate")[3], "PermissionError");
        assert_has(&console, "cgroups: 1, then 0");
        assert_has(&console, "test result: ok. 4 passed");
    })
}

fn pack(world: &World) {
    world.write_script("guest/init", include_str!("../../../fixtures/tools/guest-init"));
    world.write("guest/guest-checks", include_str!("../../../fixtures/tools/guest-checks"));
    world.write("guest/opt/load.py", LOAD);
    world.write("guest/etc/lazaret.yaml", POLICY);
    let script = r#"cd guest; mkdir -p usr/bin; strip -o usr/bin/lazaret "$0"; strip -o usr/bin/tests "$1"
        find . | cpio --quiet --create --format newc --owner 0:0 >../guest.cpio"#;
    world
        .command("sh")
        .args(["-ec", script])
        .arg(world.binary())
        .arg(std::env::current_exe().unwrap())
        .ok();
}
