//! What one test owns: folders, a network, a name server and a certificate authority.

use std::ffi::OsStr;
use std::fs;
use std::net::{IpAddr, SocketAddr};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use rustix::mount::{MountFlags, mount, mount_bind};

use crate::network::{self, Network};
use crate::tools::{SYSTEM_PATH, lazaret_binary, pinned_tool};
use crate::{Audit, Authority, Cmd, Dns, Origin, Reply, Seen, Site, Wire};

/// The user and group id of the ordinary user in [`crate::isolated_as_each_user`].
pub const UNPRIVILEGED: u32 = 61234;

/// A test's surroundings. All of it is in memory, and ends with the test.
pub struct World {
    root: PathBuf,
    unprivileged: bool,
    pub(crate) network: Network,
    dns: Dns,
    authority: Authority,
}

impl World {
    pub(crate) fn build(unprivileged: bool) -> Self {
        let root = mount_scratch_folder();
        let network = Network::build(&root.join("outside"));
        let authority = Authority::new("Test world root");
        let world = Self { dns: Dns::start(&network), root, unprivileged, network, authority };

        for folder in ["bin", "etc", "home", "tmp", "work"] {
            fs::create_dir(world.root.join(folder)).expect("a scratch folder");
        }
        world.write(world.ca_file(), world.authority.pem());
        world.cover("/etc/resolv.conf", format!("nameserver {}\n", world.dns.address().ip()));
        // Any other source of host names could ask a daemon of the real machine.
        world.cover("/etc/nsswitch.conf", "passwd: files\ngroup: files\nhosts: files dns\n");
        // The build folder may be closed to the unprivileged user.
        let binary = lazaret_binary();
        mount_bind(&binary, world.write(world.binary(), "")).unwrap_or_else(|error| {
            panic!("{}: {error}; run `cargo build -p lazaret` first", binary.display())
        });
        if world.is_on_gvisor() {
            assert!(world.install_gvisor().is_some());
        }
        world
    }

    /// Whether `LAZARET_TEST_ISOLATION` has every `run` and `agent` use gVisor.
    pub fn is_on_gvisor(&self) -> bool {
        std::env::var("LAZARET_TEST_ISOLATION").is_ok_and(|it| it == "gvisor")
    }

    /// Puts runsc where Lazaret finds it on any `PATH`, for this test alone.
    pub fn install_gvisor(&self) -> Option<()> {
        let runsc = pinned_tool("runsc")?.canonicalize().expect("runsc's file");
        mount_bind(runsc.with_file_name(""), "/usr/local/sbin").expect("to install runsc");
        Some(())
    }

    /// The folder that holds [`Self::home`], [`Self::work`] and the rest.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Every command's `HOME`.
    pub fn home(&self) -> PathBuf {
        self.root.join("home")
    }

    /// Every command's working folder.
    pub fn work(&self) -> PathBuf {
        self.root.join("work")
    }

    /// Lazaret's default state folder.
    pub fn state(&self) -> PathBuf {
        self.home().join(".local/state/lazaret")
    }

    /// The binary under test.
    pub fn binary(&self) -> PathBuf {
        self.root.join("bin/lazaret")
    }

    /// The certificate of [`Self::authority`], as a file.
    pub fn ca_file(&self) -> PathBuf {
        self.root.join("etc/test-ca.pem")
    }

    /// The authority that signs for this world's servers.
    pub fn authority(&self) -> &Authority {
        &self.authority
    }

    /// The name server, which is also the one in `/etc/resolv.conf`.
    pub fn dns(&self) -> &Dns {
        &self.dns
    }

    /// The audit trail that [`Self::serve`] and [`Self::run`] write.
    pub fn audit(&self) -> Audit {
        Audit::at(self.home().join("audit.jsonl"))
    }

    /// Whether commands run as [`UNPRIVILEGED`].
    pub fn is_unprivileged(&self) -> bool {
        self.unprivileged
    }

    /// The address of the host on which Lazaret runs, as the outside sees it.
    pub fn host_address(&self) -> IpAddr {
        network::HOST_ADDRESS.into()
    }

    /// Gives Lazaret's host one more address. A server at that address then runs on the host.
    pub fn add_host_address(&self, address: &str) {
        network::add_address(address.parse().expect("an IP address"));
    }

    /// A new public address outside, to which these names resolve: for a server that is a program.
    pub fn public_address(&self, names: &[&str]) -> IpAddr {
        let address = self.network.public_address();
        self.outside(|| network::add_address(address));
        names.iter().for_each(|name| self.dns.set(name, &[address]));
        address
    }

    /// Runs `action` on the other side of the host's link, where the servers are.
    pub fn outside<T: Send>(&self, action: impl FnOnce() -> T + Send) -> T {
        self.network.outside(action)
    }

    /// Writes a file, and the folders above it. A relative path is in the working folder.
    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.work().join(path);
        fs::create_dir_all(path.parent().expect("a parent folder")).expect("the file's folder");
        fs::write(&path, content).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
        path
    }

    /// Like [`Self::write`], for a file that can be run.
    pub fn write_script(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.write(path, content);
        fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).expect("to set the mode");
        path
    }

    /// Like [`Self::write`], for a file that only its owner can read.
    pub fn write_private(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.write(path, content);
        fs::set_permissions(&path, fs::Permissions::from_mode(0o600)).expect("to set the mode");
        path
    }

    /// Calls the unprivileged user `tester`, for programs that look their user up.
    pub fn name_the_user(&self) {
        let home = self.home();
        let user = format!("tester:x:{UNPRIVILEGED}:{UNPRIVILEGED}::{}:/bin/sh", home.display());
        self.cover("/etc/passwd", format!("root:x:0:0::/root:/bin/sh\n{user}\n"));
    }

    /// Reads a text file. A relative path is in the working folder.
    pub fn read(&self, path: impl AsRef<Path>) -> String {
        let path = self.work().join(path);
        fs::read_to_string(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
    }

    /// Starts to describe a server with this name or IP address.
    pub fn site(&self, host: &str) -> Site<'_> {
        Site::new(self, host)
    }

    /// Serves HTTP/1.1 and HTTP/2 over TLS on port 443 of a new public address named `host`.
    pub fn https(
        &self,
        host: &str,
        handler: impl Fn(&Seen) -> Reply + Send + Sync + 'static,
    ) -> Origin {
        self.site(host).serve(handler)
    }

    /// Serves plain HTTP/1.1 on port 80 of a new public address named `host`.
    pub fn http(
        &self,
        host: &str,
        handler: impl Fn(&Seen) -> Reply + Send + Sync + 'static,
    ) -> Origin {
        self.site(host).plain().serve(handler)
    }

    /// Listens where Lazaret must never connect, and proves that the place is reachable.
    /// That proof is not counted in [`Origin::connections`].
    pub fn decoy(&self, address: &str) -> Origin {
        let address: SocketAddr = address.parse().expect("an address with a port");
        let site = self.site(&address.ip().to_string()).port(address.port()).plain();
        let decoy = site.raw(|mut wire| wire.send("decoy\n"));
        assert_eq!(Wire::connect(decoy.address()).read_line(), "decoy\n");
        decoy.forget();
        decoy
    }

    /// A command in the working folder, with only `PATH`, `HOME` and `TMPDIR` set.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Cmd {
        let command = match self.unprivileged {
            true => Cmd::unprivileged(program, &self.root),
            false => Cmd::new(program),
        };
        command
            .current_dir(self.work())
            .env("PATH", SYSTEM_PATH)
            .env("HOME", self.home())
            .env("TMPDIR", self.root.join("tmp"))
            .envs(self.is_on_gvisor().then_some(("LAZARET_ISOLATION", "gvisor")))
    }

    /// `lazaret` with these arguments and no others.
    pub fn lazaret(&self, args: &[&str]) -> Cmd {
        self.command(self.binary()).args(args)
    }

    /// `lazaret run ARGS` under the written policy, if any, and writing [`Self::audit`].
    pub fn run(&self, args: &[&str]) -> Cmd {
        let run = self.lazaret(&["run"]).arg("--audit").arg(self.audit().path());
        match self.policy_file().exists() {
            true => run.arg("--policy").arg(self.policy_file()).args(args),
            false => run.env("SSL_CERT_FILE", self.ca_file()).args(args),
        }
    }

    /// Replaces a system file, for this test alone.
    pub fn cover(&self, system_file: &str, content: impl AsRef<[u8]>) {
        let copy = self.write(self.root.join("etc").join(system_file.replace('/', "_")), content);
        if Path::new(system_file).exists() {
            mount_bind(copy, system_file).expect("to cover a system file");
        }
    }
}

/// Mounts memory over an empty folder. Not below `/tmp`, which `run` hides whatever it holds.
fn mount_scratch_folder() -> PathBuf {
    let is_empty = |path: &&str| fs::read_dir(path).is_ok_and(|mut list| list.next().is_none());
    let folder = ["/srv", "/media", "/mnt"].into_iter().find(is_empty).unwrap_or("/media");
    mount("scratch", folder, "tmpfs", MountFlags::empty(), c"mode=755").expect("a scratch mount");
    folder.into()
}
