//! `lazaret doctor`.

#[cfg(target_os = "linux")]
mod sandbox;
mod sources;

use std::io::Write;
use std::process::ExitCode;

use anyhow::Context;

use crate::flags::{ParamFlags, Shared};

/// Show what this host can enforce, and try each secret's source
#[derive(clap::Args)]
pub(crate) struct Args {
    /// Print the AppArmor profile that lets this binary use user namespaces on Ubuntu
    #[arg(long)]
    apparmor_profile: bool,

    #[command(flatten)]
    params: ParamFlags,

    #[command(flatten)]
    shared: Shared,
}

/// How one control fares on this host.
#[derive(Clone, Copy, PartialEq)]
enum Grade {
    Works,
    /// `run` works, with less than it could have.
    Gap,
    /// `run` refuses to start.
    Broken,
}

struct Finding {
    grade: Grade,
    control: &'static str,
    /// For anything but [`Grade::Works`], it ends with the fix.
    text: String,
}

impl Finding {
    fn new(grade: Grade, control: &'static str, text: impl ToString) -> Self {
        Self { grade, control, text: text.to_string() }
    }
}

/// Exits with 1 if `run` cannot work here.
pub(crate) fn main(args: Args) -> anyhow::Result<ExitCode> {
    let mut out = std::io::stdout().lock();
    if args.apparmor_profile {
        out.write_all(apparmor_profile()?.as_bytes())?;
        return Ok(ExitCode::SUCCESS);
    }
    #[cfg(target_os = "linux")]
    let mut findings = sandbox::examine()?;
    #[cfg(not(target_os = "linux"))]
    let mut findings = vec![Finding::new(
        Grade::Broken,
        "sandbox",
        "it needs Linux\nhelp: put a container or a VM behind `lazaret serve`",
    )];
    findings.extend([state_folder(&args.shared), public_roots()]);
    findings.extend(sources::examine(&args.shared, &args.params.values()?));

    for Finding { grade, control, text } in &findings {
        let grade = match grade {
            Grade::Works => "ok",
            Grade::Gap => "gap",
            Grade::Broken => "FAIL",
        };
        writeln!(out, "{grade:<5}{control:<14}{}", text.replace('\n', &format!("\n{:19}", "")))?;
    }
    Ok(u8::from(findings.iter().any(|finding| finding.grade == Grade::Broken)).into())
}

fn state_folder(shared: &Shared) -> Finding {
    let try_writing = || {
        let state = shared.state()?;
        // The folder itself is left for the first command that needs it.
        let nearest =
            state.path().ancestors().find(|folder| folder.exists()).unwrap_or(state.path());
        tempfile::tempfile_in(nearest).with_context(|| {
            format!("cannot write in {}; name another folder with --state", nearest.display())
        })?;
        anyhow::Ok(state)
    };
    match try_writing() {
        Ok(state) => Finding::new(Grade::Works, "state folder", state.path().display()),
        Err(error) => Finding::new(Grade::Broken, "state folder", format!("{error:#}")),
    }
}

fn public_roots() -> Finding {
    match lazaret_ca::certificates(&lazaret_ca::system_roots_pem()) {
        Ok(roots) => {
            Finding::new(Grade::Works, "public roots", format!("{} certificates", roots.len()))
        }
        Err(_) => Finding::new(
            Grade::Gap,
            "public roots",
            "none were found, so no public server can be verified\n\
             help: install the ca-certificates package, or set SSL_CERT_FILE",
        ),
    }
}

fn apparmor_profile() -> anyhow::Result<String> {
    let binary = std::env::current_exe().context("cannot find this binary's path")?;
    let binary = binary.display();
    Ok(format!(
        "abi <abi/4.0>,\ninclude <tunables/global>\n\n\
         profile lazaret \"{binary}\" flags=(unconfined) {{\n  userns,\n}}\n"
    ))
}
