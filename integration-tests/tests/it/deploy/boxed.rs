//! A box for programs that think they own the machine.

use std::fs;
use std::path::Path;

use lazaret_integration_tests::{Cmd, World, isolated, skip, skip_even_in_ci, tools_folder};

/// `box.sh`, ready for a command as its arguments. `None` where no box can be made.
pub(super) fn boxed(world: &World) -> Option<Cmd> {
    let is_real_root = world.read("/proc/self/uid_map").contains("4294967295");
    if !Path::new("/sys/fs/cgroup/pids").is_dir() {
        skip_even_in_ci("a box needs cgroup v1");
        return None;
    }
    if !is_real_root {
        skip("a box needs root");
        return None;
    }
    let script = world.write_script("box.sh", super::fixture("box.sh"));
    let path = format!("{}/bin:/usr/bin:/bin:/usr/sbin:/sbin", tools_folder().display());
    Some(world.command(script).env("PATH", path))
}

#[test]
fn box_shows_the_machine_read_only_and_leaves_nothing_behind() {
    isolated(|world| {
        let Some(boxed) = boxed(world) else { return };
        let script = "echo $$; hostname boxed; touch /run/boxed; mkdir /sys/fs/cgroup/pids/child
            find /proc/sys /sys /etc/passwd -path /proc/sys/net -prune -o -path /sys/fs/cgroup -prune \
                -o -type f -writable -print
            find /dev -type b; echo $BOX_CGROUPS";
        let hostname = world.read("/proc/sys/kernel/hostname");

        let output = boxed.args(["sh", "-ec", script]).ok();

        let ["1", cgroups] = output.lines().collect::<Vec<_>>()[..] else { panic!("{output}") };
        assert!(cgroups.split(' ').all(|folder| !Path::new(folder).exists()), "{cgroups}");
        assert_eq!(world.read("/proc/sys/kernel/hostname"), hostname);
        assert!(!fs::exists("/run/boxed").unwrap());
    });
}
