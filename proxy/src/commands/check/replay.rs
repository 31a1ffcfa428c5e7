//! `lazaret check --replay`: a trail's decisions, made again under this policy.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::Write;
use std::path::Path;
use std::sync::Arc;

use lazaret_monitor::{Event, Kind};
use lazaret_protocols::sql::Statements;
use lazaret_rules::{Policy, Probe, Reason, Task, printable};

use crate::commands::learn;
use crate::report::counted;

const MAX_CHANGES_SHOWN: usize = 1000;

/// Refusals that the rules do not make, and that do not show whether the rules had agreed.
const UNDECIDED: [Reason; 7] = [
    Reason::ActionDenied,
    Reason::BadRequest,
    Reason::MetadataBlocked,
    Reason::HostMismatch,
    Reason::Unauthenticated,
    Reason::Quarantined,
    Reason::Overloaded,
];

#[derive(Default)]
struct Replay {
    /// Each change in words, with how often it would have happened.
    changes: BTreeMap<String, u64>,
    unchanged: u64,
    now_allowed: u64,
    now_refused: u64,
    skipped: u64,
}

/// One decision made again.
struct Decision {
    subject: String,
    /// Where it is allowed, or why it is not.
    outcome: Result<String, String>,
}

pub(super) fn print(policy: &Policy, trail: &Path, out: &mut impl Write) -> anyhow::Result<()> {
    let mut replay = Replay::default();
    learn::read(trail, |line| replay.take(policy, &line))?;
    for (change, times) in &replay.changes {
        match times {
            1 => writeln!(out, "{change}")?,
            _ => writeln!(out, "{change}, {times} times")?,
        }
    }
    if replay.changes.len() == MAX_CHANGES_SHOWN {
        writeln!(out, "only the first {MAX_CHANGES_SHOWN} different changes are shown")?;
    }
    let Replay { unchanged, now_allowed, now_refused, skipped, .. } = replay;
    let all = counted((unchanged + now_allowed + now_refused) as usize, "decision");
    writeln!(
        out,
        "replayed {all}: {now_refused} now refused, {now_allowed} now allowed, {unchanged} unchanged; \
         {skipped} skipped"
    )?;
    Ok(())
}

impl Replay {
    fn take(&mut self, policy: &Policy, line: &Event) {
        // A command that ran has a second line, at its end.
        let has_ended = line.exit.is_some() && !line.is_denied();
        let is_gated_command = line.kind == Kind::Exec && line.tool.is_some() && !has_ended;
        if !learn::is_traffic(line) && !is_gated_command {
            return;
        }
        // No real line stands for more, and the sums then cannot overflow.
        let times = line.count.unwrap_or(1).min(u32::MAX.into());
        let Some((passed, decision)) = passed_the_rules(line).zip(decide(policy, line)) else {
            self.skipped += times;
            return;
        };
        let (total, verdict, why) = match (passed, decision.outcome) {
            (false, Ok(origin)) => (&mut self.now_allowed, "allowed", origin),
            (true, Err(why)) => (&mut self.now_refused, "refused", why),
            _ => return self.unchanged += times,
        };
        *total += times;
        let change =
            printable(&format!("now {verdict}: {} ({why})", decision.subject)).into_owned();
        if self.changes.len() < MAX_CHANGES_SHOWN || self.changes.contains_key(&change) {
            *self.changes.entry(change).or_default() += times;
        }
    }
}

/// A request that a judge or a rate stopped had passed them.
fn passed_the_rules(line: &Event) -> Option<bool> {
    if !line.is_denied() {
        return Some(true);
    }
    match line.reason? {
        Reason::NotAllowed | Reason::DeniedByRule => Some(false),
        // It rests on what a name resolved to, which the trail does not keep.
        Reason::PrivateAddress => None,
        reason => (!UNDECIDED.contains(&reason)).then_some(true),
    }
}

fn decide(policy: &Policy, line: &Event) -> Option<Decision> {
    let name = line.task.as_deref()?;
    let task = policy.task(name).ok_or_else(|| "the policy has no such task".to_owned());
    let task = task.and_then(|task| {
        let made = task.with_params(&task.relevant_params(&line.params));
        made.map_err(|_| "its values do not suit the task's `params`".to_owned())
    });
    let task = task.as_ref().map_err(Clone::clone);
    let tool = line
        .tool
        .as_deref()
        .map(|tool| task.clone()?.tool(tool).map_err(|_| "the task has no such tool".to_owned()));
    let grants = tool.clone().map_or(task, |tool| tool.map(|tool| tool.task()));
    let (what, outcome) = match line.kind {
        _ if line.is_of_descendant() => {
            let program = Path::new(line.whole_command()?.first()?);
            let listed = tool?.and_then(|tool| {
                let is_it =
                    |it: &&String| line.spawns.as_ref() == Some(it) || names_program(it, program);
                let listed =
                    tool.spawns().iter().find(is_it).map(|it| format!("`spawns` has {it}"));
                let observed = tool.task().observes().then(|| "the tool observes".into());
                listed.or(observed).ok_or_else(|| "`spawns` does not list it".into())
            });
            (format!("the program {}", program.display()), listed)
        }
        Kind::Exec => {
            let command = line.whole_command()?;
            let argv: Vec<_> = command.iter().map(OsString::from).collect();
            let admitted = tool?.and_then(|tool| {
                tool.admit(&argv, Path::new(".")).map_err(|refusal| refusal.to_string())
            });
            let what = format!("`{}`", command.join(" "));
            (what, admitted.map(|admitted| admitted.origin().to_string()))
        }
        _ if let Some(login) = line.login() => {
            let statements = Statements::of_kinds(learn::kinds_of(line));
            let decide = |task: &Arc<Task>| {
                let allowed = task.open_login(&login)?;
                allowed.check(&statements).map(|()| allowed.rules()[0].origin().to_string())
            };
            let kinds =
                Some(statements.kinds).filter(|it| !it.is_empty()).map(|it| format!(" ({it})"));
            let outcome =
                grants.and_then(|task| decide(task).map_err(|refusal| refusal.to_string()));
            (format!("{login}{}", kinds.unwrap_or_default()), outcome)
        }
        Kind::Connect => {
            let to = line.likely_destination()?;
            let opened = grants.and_then(|task| {
                task.open_tunnel(&to.host, to.port).map_err(|refusal| refusal.to_string())
            });
            let outcome = opened.map(|_| "the host is listed".to_owned());
            (format!("CONNECT {}:{}", to.host, to.port), outcome)
        }
        _ => {
            let url = format!("{}{}", line.likely_destination()?, line.whole_path()?);
            let probe = Probe::parse(line.rule_method()?, &url).ok()?;
            let rules =
                grants.clone().and_then(|task| task.explain(&probe).map_err(|r| r.to_string()));
            // The trail keeps no query, no header and no body.
            let is_unknown = |task: &Arc<Task>| {
                task.depends_on_content(&probe) || rules.is_ok() && task.depends_on_query(&probe)
            };
            if grants.is_ok_and(is_unknown) {
                return None;
            }
            let origin = rules.map(|rules| rules.first().map(|rule| rule.origin().to_string()));
            (probe.to_string(), origin.map(Option::unwrap_or_default))
        }
    };
    let tool = line.tool.as_ref().map(|tool| format!("/{tool}")).unwrap_or_default();
    Some(Decision { subject: format!("{what} in task {name}{tool}"), outcome })
}

/// By its name or its folder, since the files of that run may be gone.
fn names_program(entry: &str, program: &Path) -> bool {
    let listed = Path::new(entry.trim_start_matches("./").trim_start_matches("~/"));
    let is_folder = entry.contains('/');
    program
        .ancestors()
        .take(if is_folder { usize::MAX } else { 1 })
        .any(|path| path.ends_with(listed))
}
