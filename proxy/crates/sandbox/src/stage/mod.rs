//! The processes that build a sandbox. They start from a fresh image, and never have threads.

mod capture;
mod cgroup;
mod children;
mod closed_ports;
mod covers;
mod exec_allowlist;
mod exec_check;
pub(crate) mod gvisor;
mod idmapped_mounts;
mod init;
mod leftovers;
mod meter;
mod mounts;
mod netlink;
mod network;
mod nftables;
mod pause;
mod pod;
mod privileges;
mod processes;
mod program;
mod seccomp;
mod supervisor;
mod syscalls;
mod tree;

use std::ffi::OsString;
use std::io;
use std::os::fd::AsFd;

use rustix::process::{Pid, Signal, WaitOptions, set_parent_process_death_signal, setsid, waitpid};
use rustix::thread::{UnshareFlags, set_thread_groups};

pub(crate) use self::cgroup::{HOLDER_MARKER, Parent, hold};
pub(crate) use self::network::make_every_address_local;
pub use self::pod::PodRules;
pub(crate) use self::privileges::enter_user_namespace;
use crate::channel::Channel;
use crate::error::{Result, Step, checked};
use crate::message::{Report, Setup};
use crate::{HOST_NAME, restrictions};

/// The only argument of a process that is to become a stage.
pub(crate) const MARKER: &str = "--become-sandbox";

const NAMESPACES: UnshareFlags = UnshareFlags::NEWNS
    .union(UnshareFlags::NEWNET)
    .union(UnshareFlags::NEWPID)
    .union(UnshareFlags::NEWIPC)
    .union(UnshareFlags::NEWUTS);

/// What the keeper gets ready for init, while it still has the caller's rights.
struct Prepared<'a> {
    contents: &'a [Vec<u8>],
    idmapped: idmapped_mounts::Copies,
    cgroups: &'a cgroup::Cgroups,
}

/// Builds the sandbox that the control socket, on standard input, describes.
pub(crate) fn main() -> ! {
    // SAFETY: nothing in this process owns a descriptor yet. These are the caller's leaks.
    let closed = checked(unsafe { libc::syscall(libc::SYS_close_range, 3, u32::MAX, 0) });
    let Ok(socket) = io::stdin().as_fd().try_clone_to_owned() else { std::process::exit(1) };
    let channel = Channel::from(socket);
    finish(&channel, keep(&channel, closed.map(drop)))
}

/// Makes the namespaces, and then waits for init, which only a child can become.
fn keep(channel: &Channel, closed: io::Result<()>) -> Result<()> {
    leave_caller()?;
    let (setup, contents, idmapped) = read_setup(channel).step("read the sandbox's description")?;
    closed.step("close inherited descriptors (Linux 5.12 or later is needed)")?;
    // Only root may drop its groups, and only root's matter: they open the system's files.
    let _ = set_thread_groups(&[]);
    let cgroups =
        cgroup::Cgroups::create(&setup.caps.for_cgroups(setup.gvisor), &setup.shared_caps)?;
    enter_user_namespace((setup.uid, setup.gid), NAMESPACES).map_err(restrictions::explain)?;
    // The first use of a capability: AppArmor grants the namespace and withholds these.
    rustix::system::sethostname(HOST_NAME.as_bytes()).map_err(restrictions::explain)?;

    match fork().step("start the sandbox's init")? {
        Some(init) => {
            rustix::io::retry_on_intr(|| waitpid(Some(init), WaitOptions::empty()))
                .step("wait for the sandbox")?;
            Ok(())
        }
        None => {
            let prepared = Prepared { contents: &contents, idmapped, cgroups: &cgroups };
            let tied =
                set_parent_process_death_signal(Some(Signal::KILL)).step("tie init to its keeper");
            // The cgroups are the keeper's to remove, once they are empty.
            finish(channel, tied.and_then(|()| init::main(channel, &setup, prepared)))
        }
    }
}

fn leave_caller() -> Result<()> {
    // A service manager signals every process. This one goes with its caller, and tidies up first.
    block_only(&[libc::SIGHUP, libc::SIGINT, libc::SIGTERM]);
    // The terminal's signals are the caller's to pass on.
    setsid().map(drop).step("leave the caller's session")
}

fn finish(channel: &Channel, outcome: Result<()>) -> ! {
    let status = i32::from(outcome.is_err());
    if let Err(error) = outcome {
        let _ = channel.send(&Report::Failed(error), &[]);
    }
    std::process::exit(status)
}

fn read_setup(channel: &Channel) -> io::Result<(Setup, Vec<Vec<u8>>, idmapped_mounts::Copies)> {
    let idmapped = idmapped_mounts::copy(&channel.receive::<Vec<OsString>>()?.0);
    channel.send(&idmapped.keys().collect::<Vec<_>>(), &[])?;
    let (setup, _) = channel.receive::<Setup>()?;
    let frames = (0..setup.generated_files).map(|_| Ok(channel.receive_frame()?.0));
    let contents = frames.collect::<io::Result<_>>()?;
    Ok((setup, contents, idmapped))
}

/// Returns the child's id in the parent, and none in the child.
fn fork() -> io::Result<Option<Pid>> {
    // SAFETY: a stage has one thread, so the child inherits no lock that is held.
    checked(unsafe { libc::fork() }).map(Pid::from_raw)
}

fn block_only(signals: &[i32]) {
    // SAFETY: the set is initialised before use.
    unsafe {
        let mut set = std::mem::zeroed();
        libc::sigemptyset(&mut set);
        for &signal in signals {
            libc::sigaddset(&mut set, signal);
        }
        libc::sigprocmask(libc::SIG_SETMASK, &set, std::ptr::null_mut());
    }
}
