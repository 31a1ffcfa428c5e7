//! A cgroup of the test's own, as an administrator would hand one to a user, in the host's version.

use std::cell::Cell;
use std::fs;
use std::path::{Path, PathBuf};

use lazaret_integration_tests::{Cmd, UNPRIVILEGED, World, skip};

const ROOT: &str = "/sys/fs/cgroup";
/// Each has a cap of its own, which would hold if Lazaret's did not: in version 1, and in version 2.
const CONTROLLERS: [(&str, [(&str, &str); 2]); 3] = [
    ("memory", [("memory.limit_in_bytes", "1G"), ("memory.max", "1G")]),
    ("pids", [("pids.max", "500"), ("pids.max", "500")]),
    ("cpu", [("cpu.cfs_quota_us", "100000"), ("cpu.max", "100000")]),
];

/// One folder for each hierarchy. Dropping it removes them.
pub(crate) struct OwnCgroup<'a> {
    world: &'a World,
    folders: Vec<PathBuf>,
    /// In version 2, the group that this process came from.
    earlier: Option<PathBuf>,
    commands: Cell<u32>,
}

impl<'a> OwnCgroup<'a> {
    /// Skips the test where it cannot be made.
    pub(crate) fn make(world: &'a World) -> Option<Self> {
        let name = format!("lazaret-test-{}", world.read("/proc/sys/kernel/random/uuid").trim());
        let mut made = Self { world, folders: Vec::new(), earlier: None, commands: Cell::new(0) };
        let is_v2 = Path::new(ROOT).join("cgroup.controllers").exists();
        let outcome = if is_v2 { made.make_v2(&name) } else { made.make_v1(&name) };
        if outcome.is_none() {
            skip("it takes root, and the memory, pids and cpu controllers");
        }
        outcome.map(|()| made)
    }

    /// How many groups a sandbox with all three caps has.
    pub(crate) fn hierarchies(&self) -> usize {
        self.folders.len()
    }

    /// `lazaret` with these arguments, in the cgroup.
    pub(crate) fn lazaret(&self, args: &[&str]) -> Cmd {
        let own = self.earlier.as_ref().map(|_| vec![self.group_for_a_command()]);
        self.lazaret_in(own.unwrap_or(self.folders.clone()), args)
    }

    /// A run that makes its cgroup where an earlier one made this.
    pub(crate) fn run_beside(&self, group: &Path) -> Cmd {
        let mut beside = groups_below(group.parent().unwrap()).into_iter();
        let leaf = beside.find(|it| it.to_string_lossy().contains("/lazaret-self-"));
        let run = ["run", "--policy", "lazaret.yaml", "--", "true"];
        self.lazaret_in(leaf.map_or(self.folders.clone(), |leaf| vec![leaf]), &run)
    }

    fn lazaret_in(&self, folders: Vec<PathBuf>, args: &[&str]) -> Cmd {
        let join =
            r#"while [ "$1" != -- ]; do echo $$ >"$1/cgroup.procs"; shift; done; shift; exec "$@""#;
        let shell = self.world.command("sh").args(["-ec", join, "sh"]).args(folders);
        shell.arg("--").arg(self.world.binary()).args(args)
    }

    /// Like [`World::run`], in the cgroup.
    pub(crate) fn run(&self, args: &[&str]) -> Cmd {
        let run = self.lazaret(&["run", "--policy", "lazaret.yaml", "--audit"]);
        run.arg(self.world.audit().path()).args(args)
    }

    /// The sandboxes' cgroups below those that Lazaret was started in.
    pub(crate) fn children(&self) -> Vec<PathBuf> {
        let is_sandboxs = |path: &PathBuf| path.to_string_lossy().contains("/lazaret-sandbox-");
        self.started_in().iter().flat_map(|it| groups_below(it)).filter(is_sandboxs).collect()
    }

    /// Whether it holds neither a process nor a sandbox's cgroup.
    pub(crate) fn is_empty(&self) -> bool {
        let is_idle =
            |folder: PathBuf| fs::read(folder.join("cgroup.procs")).unwrap_or_default().is_empty();
        let mut all =
            self.started_in().into_iter().flat_map(|it| groups_below(&it).into_iter().chain([it]));
        self.children().is_empty() && all.all(is_idle)
    }

    fn make_v1(&mut self, name: &str) -> Option<()> {
        for (controller, [(file, cap), _]) in CONTROLLERS {
            let folder =
                Path::new(ROOT).join(controller).join(self.own_group(controller)?).join(name);
            fs::create_dir(&folder).ok()?;
            self.folders.push(folder.clone());
            fs::write(folder.join(file), cap).unwrap();
            self.hand_over(&folder);
        }
        Some(())
    }

    /// Below the root, since the test's own group holds other processes.
    fn make_v2(&mut self, name: &str) -> Option<()> {
        let (folder, own) = (Path::new(ROOT).join(name), Path::new(ROOT).join(self.own_group("")?));
        fs::create_dir(&folder).ok()?;
        self.folders.push(folder.clone());
        for (controller, [_, (file, cap)]) in CONTROLLERS {
            fs::write(folder.join("cgroup.subtree_control"), format!("+{controller}")).ok()?;
            fs::write(folder.join(file), cap).unwrap();
        }
        // A user may move a process only within what is theirs.
        self.hand_over(&folder);
        fs::create_dir(folder.join("test")).unwrap();
        fs::write(folder.join("test/cgroup.procs"), "0").unwrap();
        self.earlier = Some(own);
        Some(())
    }

    /// In version 2 Lazaret must be alone in its group. The name is one that it must not take for its own.
    fn group_for_a_command(&self) -> PathBuf {
        self.commands.set(self.commands.get() + 1);
        let group = self.started_in().pop().unwrap();
        let parent = group.parent().unwrap();
        fs::create_dir_all(&group).unwrap();
        fs::write(parent.join("cgroup.subtree_control"), "+memory +pids +cpu").unwrap();
        [parent, &group].into_iter().for_each(|folder| self.hand_over(folder));
        group
    }

    fn started_in(&self) -> Vec<PathBuf> {
        let of_command = |number| self.folders[0].join(format!("{number}/lazaret"));
        if self.earlier.is_some() {
            (1..=self.commands.get()).map(of_command).collect()
        } else {
            self.folders.clone()
        }
    }

    fn own_group(&self, controller: &str) -> Option<String> {
        self.world.read("/proc/self/cgroup").lines().find_map(|line| {
            let (controllers, path) = line.split_once(':')?.1.split_once(":/")?;
            controllers.split(',').any(|name| name == controller).then(|| path.into())
        })
    }

    fn hand_over(&self, folder: &Path) {
        let owner = self.world.is_unprivileged().then_some(UNPRIVILEGED);
        let paths = ["", "cgroup.procs", "cgroup.subtree_control"].map(|name| folder.join(name));
        for path in paths.iter().filter(|path| path.exists()) {
            std::os::unix::fs::chown(path, owner, owner).unwrap();
        }
    }
}

impl Drop for OwnCgroup<'_> {
    fn drop(&mut self) {
        let _ = self.earlier.as_ref().map(|group| fs::write(group.join("cgroup.procs"), "0"));
        // After a failure, its processes may take a moment to die.
        for _ in 0..100 {
            let groups =
                self.folders.iter().flat_map(|it| groups_below(it).into_iter().chain([it.clone()]));
            groups.for_each(|group| drop(fs::remove_dir(group)));
            if self.folders.iter().all(|folder| !folder.exists()) {
                return;
            }
            std::thread::sleep(std::time::Duration::from_millis(50));
        }
    }
}

/// Children come before their parents.
fn groups_below(folder: &Path) -> Vec<PathBuf> {
    let entries = folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    entries
        .filter(|path| path.is_dir())
        .flat_map(|it| groups_below(&it).into_iter().chain([it]))
        .collect()
}
