//! What only the user can decide: a host that the text leaves out, and a prohibition that is not enforced.

use std::io::{self, IsTerminal, Write};

use lazaret_judge::compile::{Leftover, Proposal};
use lazaret_rules::Host;

use crate::report;
use crate::trusted::confirm;

/// The host that the user means, by `--host` or on a terminal.
pub(super) fn host(Proposal { citation, host }: &Proposal, confirmed: &[String]) -> Option<String> {
    if confirmed.iter().any(|own| own.trim().eq_ignore_ascii_case(host)) {
        return Some(host.clone());
    }
    io::stdin().is_terminal().then_some(())?;
    report::line(citation);
    loop {
        write!(io::stderr(), "Does that mean {host}? [y, another host, or N] ").ok()?;
        let mut answer = String::new();
        io::stdin().read_line(&mut answer).ok()?;
        match &*answer.trim().to_lowercase() {
            "y" | "yes" => return Some(host.clone()),
            "" | "n" | "no" => return None,
            other => match Host::parse(other) {
                Ok(own) if other.contains('.') => return Some(own.to_string()),
                _ => report::line("expected a host such as docs.example.com"),
            },
        }
    }
}

/// Whether each sentence that forbids in vain is accepted, by `--accept` or on a terminal.
pub(super) fn accepts_unenforced(leftovers: &[Leftover], accepted: &[usize]) -> io::Result<bool> {
    let mut open = Vec::new();
    for leftover in leftovers.iter().filter(|it| it.forbids() && !accepted.contains(&it.line())) {
        if !io::stdin().is_terminal()
            || !confirm(&format!("{leftover}\nNothing enforces that. Go on without it?"))?
        {
            open.push(leftover);
        }
    }
    if !open.is_empty() {
        report::line(
            "error: these sentences forbid something and are not enforced, so nothing was written:",
        );
        open.iter().for_each(|leftover| report::line(format_args!("  {leftover}")));
        let mut lines: Vec<_> = open.iter().map(|leftover| leftover.line().to_string()).collect();
        lines.dedup();
        report::line(format_args!(
            "help: name the host, path or command that each is about, use --judge \
                for content, or go on with --accept {}",
            lines.join(",")
        ));
    }
    Ok(open.is_empty())
}
