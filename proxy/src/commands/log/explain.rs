//! `lazaret log ID`: one line in full, and what would change it.

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, bail};
use lazaret_monitor::{Kind, StoredEvent};
use lazaret_rules::{Destination, Reason, Scheme, narrowest_rule, printable, yaml_writer};

use super::timeline::{has_failed, quoted, subject};
use super::trails::each_line;

/// Ids begin with their time, so a shorter start would name many.
const SHORTEST_ID: usize = 12;

pub(super) fn explain(
    id: &str,
    trails: &[PathBuf],
    json: bool,
    out: &mut impl Write,
) -> anyhow::Result<ExitCode> {
    let (line, text) = find(id, trails)?;
    if json {
        let mut fields: serde_json::Value = serde_json::from_slice(&text)?;
        fields["suggestion"] = suggestion(&line).into();
        writeln!(out, "{fields}")?;
        return Ok(ExitCode::SUCCESS);
    }
    let verdict = match (line.text("reason"), line.is_denied()) {
        (Some(reason), _) if has_failed(&line) => format!("failed with {reason}"),
        (Some(reason), true) => format!("refused as {reason}"),
        (Some(reason), false) => format!("allowed, and broken off with {reason}"),
        (None, _) => line.text("action").or(line.text("verdict")).unwrap_or_default().into(),
    };
    let text = |field| line.text(field).map(str::to_owned);
    let judges = line
        .judge_texts()
        .map(|[name, said, why]| ("judge", Some(format!("{name}: {said}, {why}"))));
    let facts = [
        ("time", Some(format!("{:.3}", line.time))),
        ("sandbox", text("sandbox")),
        ("task", text("task")),
        ("tool", text("tool")),
        ("actor", text("actor")),
        ("trace", text("trace_id")),
        ("step", line.trace.step.map(|step| step.to_string())),
        ("verdict", Some(verdict)),
        ("why", text("detail")),
        ("rule", text("rule")),
    ];
    writeln!(out, "{}", printable(&subject(&line)))?;
    for (name, value) in facts.into_iter().chain(judges) {
        if let Some(value) = value {
            writeln!(out, "  {name:<8} {}", printable(&value))?;
        }
    }
    for advice in remedy(&line) {
        writeln!(out, "{}", printable(&advice))?;
    }
    Ok(ExitCode::SUCCESS)
}

/// A request's last line, which follows its `open` line.
fn find(id: &str, trails: &[PathBuf]) -> anyhow::Result<(StoredEvent, Vec<u8>)> {
    let id = id.trim().trim_end_matches('…').to_ascii_uppercase();
    if id.len() < SHORTEST_ID {
        bail!(
            "`{}` is not the id of a line: give at least its first {SHORTEST_ID} characters",
            printable(&id)
        );
    }
    let mut found: Option<(StoredEvent, Vec<u8>)> = None;
    for trail in trails.iter().rev() {
        each_line(trail, |_, raw| {
            let Some(line) = StoredEvent::parse(&raw.text)
                .ok()
                .filter(|line| line.text("id").is_some_and(|own| own.starts_with(&id)))
            else {
                return Ok(());
            };
            if found.as_ref().is_some_and(|(other, _)| other.id != line.id) {
                bail!("several lines have an id that begins with {id}");
            }
            found = Some((line, raw.text));
            Ok(())
        })?;
        if found.is_some() {
            break;
        }
    }
    found.with_context(|| {
        format!("no line has the id {}\nhelp: name a gateway's trail with --audit; in a flood, refusals share one line", printable(&id))
    })
}

/// The narrowest `allow` rule that admits what a line was refused, or only observed.
fn suggestion(line: &StoredEvent) -> Option<String> {
    if !line.lacks_a_rule() && !line.observed {
        return None;
    }
    match line.port {
        Some(_) => line.exact_rule(),
        None => {
            let by_name =
                Destination { scheme: Scheme::Https, host: line.host.clone()?, port: 443 };
            Some(narrowest_rule(None, &by_name, None))
        }
    }
}

fn remedy(line: &StoredEvent) -> Vec<String> {
    if let Some(rule) = suggestion(line) {
        let owner = line.tool.as_ref().map_or("task".into(), |tool| format!("tool {tool}"));
        let mut advice = vec![
            String::new(),
            "The narrowest rule that allows it:".into(),
            format!("  under the {owner}'s `allow`:  - {}", yaml_writer::quoted(&rule)),
        ];
        advice.extend(
            line.tool.is_none().then(|| format!("  for one run:  --allow {}", quoted(&rule))),
        );
        let can_be_granted = line.is_denied() && line.kind != Kind::Dns;
        advice.extend(can_be_granted.then(|| {
            format!(
                "  while the sandbox runs:  lazaret approve {} --rule {}",
                line.id,
                quoted(&rule)
            )
        }));
        return advice;
    }
    if let Some(entry) = &line.spawns {
        return vec![
            String::new(),
            format!("To allow it, add {} to the tool's `spawns`.", yaml_writer::quoted(entry)),
        ];
    }
    let advice = match line.reason.filter(|_| line.is_denied()) {
        Some(Reason::NotAllowed) if line.kind == Kind::Exec => {
            "Add the command to the tool's `commands`, or the program to its `spawns`."
        }
        Some(Reason::NotAllowed) if line.rule.is_some() && line.user.is_some() => {
            "If it is meant, add the kind to that rule's `sql: {statements: […]}`."
        }
        Some(Reason::NotAllowed) if line.rule.is_some() => {
            "If it is meant, widen that rule's `mcp`, `graphql` or `when`. A plain rule for the URL would allow everything there."
        }
        Some(Reason::ActionDenied) => {
            "No `allow` lifts it. If it is meant, change the key that the detail names."
        }
        Some(Reason::NotAllowed) => {
            "No rule allows this request and no other. Write a wider one if you mean to."
        }
        Some(Reason::DeniedByRule) => "No `allow` lifts a `deny`. Narrow or remove the rule above.",
        Some(Reason::MetadataBlocked) => {
            "Nothing allows cloud metadata. Give the task a secret instead."
        }
        Some(Reason::PrivateAddress) => {
            "If the address is meant, cover it with `upstream.allow_private`."
        }
        Some(Reason::SecretMisuse) => {
            "If this place should get the real key, add it to the secret's `to`."
        }
        Some(Reason::ForeignCredential) => {
            "To admit other keys here, set `others: allow` on the secret."
        }
        Some(Reason::RateLimited) => "Raise the `rate`, or its `burst`.",
        Some(Reason::BudgetExceeded) => {
            let is_named = |cap: &&str| {
                line.text("detail").is_some_and(|it| it.ends_with(&format!("(limits.{cap})")))
            };
            let cap = line
                .text("limit")
                .or(["tokens", "spend"].into_iter().find(is_named))
                .unwrap_or("upload");
            return vec![String::new(), format!("Raise `limits.{cap}`, of the task or the tool.")];
        }
        Some(Reason::JudgeDenied) => {
            "If the judge is wrong, sharpen its `policy` and add this case to `tests`."
        }
        Some(Reason::NotApproved) => {
            "Answer with `lazaret approve` while it waits, or raise `ask_timeout`."
        }
        Some(Reason::Quarantined) => {
            "Start a new sandbox, or reinstate this one in the console or by the admin API."
        }
        _ => return Vec::new(),
    };
    vec![String::new(), advice.into()]
}
