//! Joins two parts of a policy. Lists add up, maps join key by key, and of two single values the
//! later wins, but for the keys that are listed here.

use crate::error::Result;
use crate::sections::{limits, monitor};
use crate::yaml::Node;
use crate::{Limits, Signal};

/// Joins top-level sections.
pub(super) fn sections(earlier: &Node, later: &Node) -> Result<Node> {
    join(&[], earlier, later)
}

pub(super) fn tasks(earlier: &Node, later: &Node) -> Result<Node> {
    join(&["task"], earlier, later)
}

fn join(path: &[&str], earlier: &Node, later: &Node) -> Result<Node> {
    let later_if = |condition: bool| Ok(if condition { later } else { earlier }.clone());
    let is = |node: &Node, word: &str| node.name().eq_ignore_ascii_case(word);
    match path {
        ["judges", name] => Err(later
            .error(format!("the judge `{name}` is also defined at {}", earlier.origin()))
            .help("rename one of the two")),
        ["secrets", _] | ["upstream", "proxy" | "dns"] | ["upstream", "hosts", _] => later_if(true),
        ["presets", _, "git"] | ["task", "tools" | "env" | "params", _] => later_if(true),
        // A project's lower price would loosen the user's `limits.spend`.
        ["prices", _] => later_if(false),
        ["task", "nested" | "tools_only"] => later_if(!earlier.boolean()?),
        ["task", "isolation"] => later_if(!is(earlier, "gvisor")),
        ["task", "mode"] => {
            later_if(is(earlier, "observe") || earlier.origin().is_in_same_document(later.origin()))
        }
        ["task", "files", "dotenv"] => later_if(!is(earlier, "hide")),
        ["task", "llm" | "push"] => {
            let each = |node: &Node| match node.is_list() {
                true => node.items().map(<[_]>::to_vec),
                false => Ok(vec![Node::map(node.origin(), node.entries()?.to_vec())]),
            };
            Ok(Node::list(earlier.origin(), [each(earlier)?, each(later)?].concat()))
        }
        ["task", "limits"] => tighter_limits(earlier, later),
        ["task", "monitor"] => graver_actions(earlier, later),
        _ if later.is_null() => later_if(false),
        _ if earlier.is_list() && later.is_list() => {
            let mut items = earlier.items()?.to_vec();
            let known: Vec<_> = items.iter().map(Node::to_json).collect();
            items
                .extend(later.items()?.iter().filter(|it| !known.contains(&it.to_json())).cloned());
            Ok(Node::list(earlier.origin(), items))
        }
        _ if earlier.is_map() && later.is_map() => by_key(earlier, later, |key, earlier, later| {
            join(&[path, &[key]].concat(), earlier, later)
        }),
        _ => later_if(true),
    }
}

/// A key that both maps have gets what `choose` makes of its two values.
fn by_key(
    earlier: &Node,
    later: &Node,
    choose: impl Fn(&str, &Node, &Node) -> Result<Node>,
) -> Result<Node> {
    let mut entries = earlier.entries()?.to_vec();
    for (key, value) in later.entries()? {
        let Some(entry) = entries.iter_mut().find(|(known, _)| known.name() == key.name()) else {
            entries.push((key.clone(), value.clone()));
            continue;
        };
        entry.1 = choose(key.name(), &entry.1, value)?;
        if entry.1.origin().is_in_same_document(key.origin()) {
            entry.0 = key.clone();
        }
    }
    Ok(Node::map(earlier.origin(), entries))
}

fn tighter_limits(earlier: &Node, later: &Node) -> Result<Node> {
    let (old, new) = (limits::read(earlier)?, limits::read(later)?);
    // A rate with no `burst` has one all the same, and the lower of the two holds.
    let spelled_out = |node: &Node, limits: &Limits| {
        let mut entries = node.entries()?.to_vec();
        let unwritten = limits.rate.zip(node.get("rate")).filter(|_| node.get("burst").is_none());
        entries.extend(unwritten.map(|(rate, at)| {
            (Node::scalar(at.origin(), "burst"), Node::scalar(at.origin(), rate.burst.to_string()))
        }));
        Result::<_>::Ok(Node::map(node.origin(), entries))
    };
    let size = |key: &str, it: &Limits| match key {
        "rate" => it.rate.map(|rate| f64::from(rate.count.get()) / rate.per.as_secs_f64()),
        "burst" => it.rate.map(|rate| rate.burst.get().into()),
        "upload" => it.upload.map(|bytes| bytes as f64),
        "tokens" => it.tokens.map(|count| count as f64),
        "spend" => it.spend.map(|money| money.dollars()),
        "memory" => it.memory.map(|bytes| bytes as f64),
        "cpu" => it.cpu,
        "pids" => it.pids.map(f64::from),
        "disk" => it.disk.map(|bytes| bytes as f64),
        "time" => it.time.map(|time| time.as_secs_f64()),
        "output" => it.output.map(|bytes| bytes as f64),
        _ => None,
    };
    by_key(&spelled_out(earlier, &old)?, &spelled_out(later, &new)?, |key, earlier, later| {
        Ok(if size(key, &new) < size(key, &old) { later } else { earlier }.clone())
    })
}

/// Keeps a tool of one part from loosening the `mode`, `dotenv` or a signal that another part's task sets.
pub(super) fn tool_under(mut tool: Node, task: &Node) -> Result<Node> {
    let mode = |node: &Node, word| {
        node.get("mode").filter(|it| it.name().eq_ignore_ascii_case(word)).cloned()
    };
    if let Some((own, other)) = mode(&tool, "observe").zip(mode(task, "enforce")) {
        return Err(own
            .error(format!("a tool observes, and {} says `mode: enforce`", other.origin()))
            .help("remove one of the two"));
    }
    let dotenv = task.get("files").and_then(|files| files.get("dotenv"));
    if dotenv.is_some_and(|it| it.name().eq_ignore_ascii_case("hide")) {
        tool.get_mut("files").and_then(|files| files.remove("dotenv"));
    }
    if let Some((own, monitor)) = tool.get_mut("monitor").zip(task.get("monitor")) {
        let mut monitor = monitor.clone();
        monitor.remove(Signal::UploadVolume.as_str());
        *own = graver_actions(&monitor, own)?;
    }
    Ok(tool)
}

/// For each signal the graver action wins, and of two equal ones the lower threshold.
fn graver_actions(earlier: &Node, later: &Node) -> Result<Node> {
    let (old, new) = (monitor::read(earlier)?, monitor::read(later)?);
    by_key(earlier, later, |key, earlier, later| {
        let is_graver = |signal: &Signal| {
            let (old, new) = (old.get(*signal), new.get(*signal));
            signal.as_str() == key && (new.action, old.amount) > (old.action, new.amount)
        };
        Ok(if Signal::ALL.iter().any(is_graver) { later } else { earlier }.clone())
    })
}
