//! The test's network: the namespace where Lazaret runs, and one link to an "outside" namespace.
//!
//! Servers live outside, because Lazaret treats its own host's addresses as private. Neither
//! namespace has an uplink, so even a broken guard reaches only what the test put there.

use std::fs::File;
use std::io::Write;
use std::net::{IpAddr, Ipv4Addr};
use std::os::fd::AsFd;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicU8, Ordering};

use rustix::thread::{LinkNameSpaceType, move_into_link_name_space};

use crate::tools::SYSTEM_PATH;

/// The address of the host on which Lazaret runs.
pub(crate) const HOST_ADDRESS: Ipv4Addr = Ipv4Addr::new(192, 168, 77, 2);

pub(crate) struct Network {
    outside: File,
    next_public: AtomicU8,
}

impl Network {
    /// Makes the outside namespace, pinned at `pin`, and routes everything to it.
    pub(crate) fn build(pin: &Path) -> Self {
        // A namespace that `unshare` just made has no route at all; any other is not ours to change.
        let routes = std::fs::read_to_string("/proc/self/net/route").expect("the routing table");
        assert!(routes.lines().count() <= 1, "not in a network namespace of the test's own");

        File::create(pin).expect("a file to pin the namespace to");
        let mut unshare = Command::new("unshare");
        let made = unshare.arg(format!("--net={}", pin.display())).arg("true").status();
        assert!(made.is_ok_and(|status| status.success()), "cannot make the outside namespace");
        let outside = File::open(pin).expect("the outside namespace");
        let network = Self { outside, next_public: AtomicU8::new(10) };

        ip(&format!(
            "link set lo up
             link add near type veth peer name far netns {}
             address add {HOST_ADDRESS}/24 dev near
             address add fd77::2/64 dev near nodad
             address add fe80::2/64 dev near nodad
             link set near up
             route add default via 192.168.77.1
             route add ::/0 via fd77::1",
            pin.display()
        ));
        network.outside(|| {
            ip("link set lo up
                address add 192.168.77.1/24 dev far
                address add fd77::1/64 dev far nodad
                address add fe80::1/64 dev far nodad
                link set far up
                route add default via 192.168.77.2
                route add ::/0 via fd77::2");
            // So that an unprivileged server gets its usual port. Each namespace has its own setting.
            std::fs::write("/proc/sys/net/ipv4/ip_unprivileged_port_start", "0")
                .expect("to open the low ports outside");
        });
        network
    }

    /// An address that Lazaret classes as public, and that no other server in this test has.
    pub(crate) fn public_address(&self) -> IpAddr {
        Ipv4Addr::new(93, 184, 216, self.next_public.fetch_add(1, Ordering::Relaxed)).into()
    }

    /// Runs `bind` where `address` lives, having put it outside unless it is this host's.
    pub(crate) fn at<T: Send>(&self, address: IpAddr, bind: impl FnOnce() -> T + Send) -> T {
        if address.is_loopback() || address.is_unspecified() || is_on_this_host(address) {
            return bind();
        }
        self.outside(|| {
            add_address(address);
            bind()
        })
    }

    /// Runs `action` on a thread in the outside namespace. Its sockets and children stay there.
    pub(crate) fn outside<T: Send>(&self, action: impl FnOnce() -> T + Send) -> T {
        let enter_and_act = || {
            move_into_link_name_space(self.outside.as_fd(), Some(LinkNameSpaceType::Network))
                .expect("to enter the outside namespace");
            action()
        };
        std::thread::scope(|scope| scope.spawn(enter_and_act).join())
            .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}

/// Puts `address` on this thread's `lo`.
pub(crate) fn add_address(address: IpAddr) {
    let flags = if address.is_ipv6() { "nodad" } else { "" };
    ip(&format!("address replace {address} dev lo {flags}"));
    crate::wait_until("the address to be usable", || is_on_this_host(address));
}

fn is_on_this_host(address: IpAddr) -> bool {
    std::net::UdpSocket::bind((address, 0)).is_ok()
}

fn ip(script: &str) {
    let mut command = Command::new("ip");
    command.args(["-batch", "-"]).env("PATH", SYSTEM_PATH).stdin(Stdio::piped());
    let mut child = command.spawn().expect("the tests need ip, from iproute2");
    writeln!(child.stdin.take().expect("a pipe"), "{script}").expect("ip to read its script");
    assert!(child.wait().is_ok_and(|status| status.success()), "ip failed on: {script}");
}
