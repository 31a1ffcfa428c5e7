//! Explains why a host refuses user namespaces.

use std::fmt::Display;

use crate::Error;

/// A container's default profiles forbid the namespaces, and it masks parts of `/proc`.
pub(crate) const IN_A_CONTAINER: &str = "in a container, start it with `--security-opt seccomp=unconfined \
    --security-opt apparmor=unconfined --security-opt systempaths=unconfined` (Podman: `--security-opt unmask=ALL`), \
    or run `lazaret serve` outside it as its only way out; docs/install.md has recipes";

/// A kernel setting that forbids user namespaces when it has this value.
struct Switch {
    name: &'static str,
    forbidding: &'static str,
    fix: &'static str,
}

const SWITCHES: [Switch; 3] = [
    Switch {
        name: "user.max_user_namespaces",
        forbidding: "0",
        fix: "run `sudo sysctl user.max_user_namespaces=15000`",
    },
    Switch {
        name: "kernel.unprivileged_userns_clone",
        forbidding: "0",
        fix: "run `sudo sysctl kernel.unprivileged_userns_clone=1`",
    },
    Switch {
        name: "kernel.apparmor_restrict_unprivileged_userns",
        forbidding: "1",
        fix: "allow them for Lazaret alone: `lazaret doctor --apparmor-profile | sudo tee \
              /etc/apparmor.d/lazaret && sudo apparmor_parser -r /etc/apparmor.d/lazaret`",
    },
];

/// The error for a namespace that could not be made or used.
pub(crate) fn explain(failure: impl Display) -> Error {
    explain_with(failure, |name| {
        std::fs::read_to_string(format!("/proc/sys/{}", name.replace('.', "/"))).ok()
    })
}

fn explain_with(failure: impl Display, setting: impl Fn(&str) -> Option<String>) -> Error {
    let is_set =
        |switch: &&Switch| setting(switch.name).is_some_and(|v| v.trim() == switch.forbidding);
    match SWITCHES.iter().find(is_set) {
        Some(Switch { name, forbidding, fix }) => {
            Error::Forbidden { cause: format!("{name} is {forbidding}"), fix: (*fix).into() }
        }
        None => Error::Forbidden { cause: failure.to_string(), fix: IN_A_CONTAINER.into() },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ubuntu_restriction_is_named_with_its_fix() {
        let error = explain_with("denied", |_| Some("1\n".into())).to_string();
        assert!(error.contains("apparmor_restrict_unprivileged_userns is 1"), "{error}");
        assert!(error.contains("--apparmor-profile"), "{error}");
    }
}
