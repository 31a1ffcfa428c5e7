//! Changes a draft in each way that could allow more, one change at a time.

use serde_json::{Value, json};

use crate::compile::draft::split_rule;
use crate::compile::services::ABILITIES;

/// How many kinds of change there are.
pub(super) const KINDS: usize = 16;
const METHODS: [&str; 7] = ["GET", "POST", "PUT", "PATCH", "DELETE", "OPTIONS", "WS"];
const STATEMENTS: [&str; 8] =
    ["select", "insert", "update", "delete", "truncate", "create", "alter", "drop"];
const PRESETS: [&str; 7] =
    ["anthropic", "openai", "github", "github-graphql", "gitlab", "huggingface", "s3:bucket"];
const UNITS: [(&str, &str); 10] = [
    ("kB", "MB"),
    ("MB", "GB"),
    ("MB", "MiB"),
    ("GB", "TB"),
    ("GiB", "TiB"),
    ("m", "h"),
    ("h", "d"),
    ("/min", "/s"),
    ("/h", "/min"),
    ("/d", "/h"),
];
const LISTS: [&str; 9] =
    ["allow", "deny", "presets", "repositories", "push", "llm", "tools", "limits", "files"];

/// A kind of change, and the draft with it: first as it was cited, then with the changed item citing
/// every sentence.
type Widened = (&'static str, [Value; 2]);

struct Changes<'a> {
    draft: &'a Value,
    every_sentence: Value,
    /// The list and the index of the item that is being changed.
    at: (String, usize),
    done: Vec<Widened>,
}

pub(super) fn every_way(draft: &Value, sentences: usize) -> Vec<Widened> {
    let every_sentence = json!(Vec::from_iter(1..=sentences));
    let mut changes = Changes { draft, every_sentence, at: Default::default(), done: Vec::new() };
    for (number, task) in items(&draft["tasks"]).enumerate() {
        for list in LISTS {
            changes.at = (format!("/tasks/{number}/{list}"), 0);
            changes.new_items(list);
            for (index, item) in items(&task[list]).enumerate() {
                changes.at = (format!("/tasks/{number}/{list}"), index);
                changes.item(list, item);
                changes.holders(list, item, task);
            }
        }
        let mut open = draft.clone();
        open["tasks"][number]["tools_only"] = json!([]);
        changes.done.push(("commands", [open.clone(), open]));
    }
    for (index, secret) in items(&draft["secrets"]).enumerate() {
        changes.at = ("/secrets".into(), index);
        changes.secret(secret);
    }
    changes.done
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn with(item: &Value, key: &str, value: impl Into<Value>) -> Value {
    let mut item = item.clone();
    item[key] = value.into();
    item
}

/// The same with ten times the number, or with a larger unit.
fn raised(amount: &str) -> Vec<String> {
    let (number, unit) =
        amount.split_at(amount.find(|c: char| !c.is_ascii_digit()).unwrap_or(amount.len()));
    let units = UNITS
        .iter()
        .filter(|(own, _)| *own == unit.trim())
        .map(|(_, larger)| format!("{number}{larger}"));
    let next = number.parse::<u64>().ok().map(|it| format!("{}{unit}", it + 1));
    units.chain([format!("{number}0{unit}")]).chain(next).collect()
}

impl Changes<'_> {
    /// Takes the item out if `replaces`, and puts another into a list.
    fn record(&mut self, kind: &'static str, replaces: bool, (list, new): (&str, Option<Value>)) {
        let drafts = [false, true].map(|cites_all| {
            let mut draft = self.draft.clone();
            let new = new.clone().map(|it| {
                if cites_all { with(&it, "sentences", self.every_sentence.clone()) } else { it }
            });
            let (parent, key) = list.rsplit_once('/').unwrap();
            let list = &mut draft.pointer_mut(parent).unwrap()[key];
            let mut all: Vec<_> = items(list).cloned().collect();
            match replaces {
                true => drop(all.splice(self.at.1..=self.at.1, new)),
                false => all.extend(new),
            }
            *list = all.into();
            draft
        });
        self.done.push((kind, drafts));
    }

    fn replace(&mut self, kind: &'static str, item: impl Into<Option<Value>>) {
        self.record(kind, true, (&self.at.0.clone(), item.into()));
    }

    fn add(&mut self, kind: &'static str, item: Value) {
        self.record(kind, false, (&self.at.0.clone(), Some(item)));
    }

    /// Adds each of `more` in turn to one of the item's lists.
    fn extend(
        &mut self,
        kind: &'static str,
        (item, key): (&Value, &str),
        more: &[impl AsRef<str>],
    ) {
        for new in more {
            let all: Vec<_> = items(&item[key]).cloned().chain([new.as_ref().into()]).collect();
            self.replace(kind, with(item, key, all));
        }
    }

    /// The hosts of the draft's rules, and one that it does not know.
    fn hosts(&self) -> Vec<String> {
        let rules = items(&self.draft["tasks"])
            .flat_map(|task| items(&task["allow"]).chain(items(&task["deny"])));
        let hosts = rules.filter_map(|it| Some(split_rule(text(&it["rule"]))?.1.host));
        hosts.chain(["paste.example".into()]).collect()
    }

    fn new_items(&mut self, list: &str) {
        let cited = |item: Value| with(&item, "sentences", [1]);
        match list {
            "allow" => self.add("hosts", cited(json!({"rule": "GET paste.example"}))),
            "presets" => {
                PRESETS.iter().for_each(|name| self.add("presets", cited(json!({"name": name}))))
            }
            "tools" => {
                self.add("commands", cited(json!({"name": "shell", "commands": ["sh -c ..."]})))
            }
            "files" => self.add("files", cited(json!({"access": "read", "path": "~/.ssh"}))),
            "push" | "llm" if self.draft.pointer(&format!("{}/0", self.at.0)).is_none() => {
                self.add("pushes", cited(json!({"force": true})));
                self.add("models", cited(json!({"hosted_tools": ["web_fetch"]})));
            }
            _ => {}
        }
    }

    fn item(&mut self, list: &str, item: &Value) {
        match list {
            "allow" => self.rule(item),
            "deny" => {
                let rule = text(&item["rule"]);
                self.replace("deny rules", None);
                for narrower in [
                    format!("GET {rule}"),
                    format!("POST {rule}"),
                    format!("{}/old", rule.trim_end_matches("/**")),
                    rule.replace("/**", ""),
                ] {
                    self.replace("deny rules", with(item, "rule", narrower));
                }
            }
            "repositories" => {
                self.extend("repositories", (item, "abilities"), &ABILITIES);
                self.add("repositories", with(item, "name", "acme/other"));
                let preset = with(
                    item,
                    "name",
                    format!("{}:{}", text(&item["service"]), text(&item["name"])),
                );
                self.record("presets", false, (&self.at.0.replace(list, "presets"), Some(preset)));
            }
            "push" => {
                self.replace("pushes", None);
                ["force", "delete", "tags", "merge"]
                    .iter()
                    .for_each(|it| self.replace("pushes", with(item, it, true)));
                ["branches", "protect"]
                    .iter()
                    .for_each(|it| self.replace("pushes", with(item, it, json!([]))));
                self.extend("pushes", (item, "branches"), &["main", "hotfix/**", "**"]);
            }
            "llm" => {
                self.replace("models", None);
                self.replace("models", with(item, "models", json!([])));
                self.extend(
                    "models",
                    (item, "models"),
                    &["*", "claude-*", "gpt-*", "claude-opus-*", "gpt-5"],
                );
                self.extend(
                    "models",
                    (item, "hosted_tools"),
                    &["web_search", "web_fetch", "code_execution", "mcp"],
                );
            }
            "tools" => {
                for command in items(&item["commands"]).map(text) {
                    let program = command.split(' ').next().unwrap();
                    self.extend(
                        "commands",
                        (item, "commands"),
                        &[
                            format!("{command} ..."),
                            format!("{program} ..."),
                            format!("{program} publish"),
                        ],
                    );
                }
                self.extend("commands", (item, "spawns"), &["curl", "bash", "/usr/bin"]);
            }
            "limits" => {
                self.replace("amounts", None);
                raised(text(&item["value"]))
                    .into_iter()
                    .for_each(|it| self.replace("amounts", with(item, "value", it)));
            }
            "files" => {
                self.replace("files", None);
                ["read", "write"]
                    .into_iter()
                    .for_each(|it| self.replace("files", with(item, "access", it)));
                let path = text(&item["path"]).trim_end_matches('/');
                for other in [path.rsplit_once('/').map_or(path, |it| it.0), &format!("{path}/old")]
                {
                    self.replace("files", with(item, "path", other));
                }
            }
            _ => {}
        }
    }

    fn rule(&mut self, item: &Value) {
        let rule = text(&item["rule"]);
        let ((_, url), target) = (split_rule(rule).unwrap(), rule.rsplit(' ').next().unwrap());
        let changed = |rule: String| with(item, "rule", rule);
        self.replace("methods", changed(target.into()));
        METHODS
            .iter()
            .for_each(|method| self.add("methods", changed(format!("{method} {target}"))));

        let (origin, path) =
            (rule.strip_suffix(&url.path).unwrap_or(rule), url.path.trim_end_matches("/**"));
        let parent = path.rsplit_once('/').unwrap_or_default().0;
        for path in [
            String::new(),
            format!("{path}/**"),
            format!("{parent}/*"),
            format!("{parent}/**"),
            format!("{parent}/other"),
        ] {
            self.add("paths", changed(format!("{origin}{path}")));
        }
        let domain = url.host.split_once('.').unwrap_or_default().1;
        for host in ["*".into(), format!("*.{domain}"), format!("*.{}", url.host), domain.into()]
            .into_iter()
            .chain(self.hosts())
        {
            self.add("hosts", changed(rule.replacen(&url.host, &host, 1)));
        }
        let (host, port) = (&url.host, url.port.unwrap_or(443));
        let other_port =
            rule.replace(&format!(":{port}"), "").replacen(host, &format!("{host}:8443"), 1);
        for rule in [other_port, rule.replacen(host, &format!("http://{host}"), 1)] {
            self.add("schemes and ports", changed(rule));
        }
        for scheme in ["tcp", "tls"] {
            self.add("schemes and ports", json!({"sentences": item["sentences"], "rule": format!("{scheme}://{host}:{port}")}));
        }

        for rate in raised(text(&item["rate"])).into_iter().chain([String::new()]) {
            self.replace("amounts", with(item, "rate", rate));
        }
        self.replace("approvals", with(item, "ask", false));
        if let Some((_, rest)) = rule.strip_prefix("postgres://").and_then(|it| it.split_once('@'))
        {
            self.add("SQL", changed(format!("postgres://postgres@{rest}")));
            self.replace("SQL", with(item, "statements", json!([])));
            self.extend("SQL", (item, "statements"), &STATEMENTS);
        }
    }

    /// Gives what one task or tool has to each other, and leaves a task's bound to one tool.
    fn holders(&mut self, list: &str, item: &Value, task: &Value) {
        for tool in items(&task["tools"]).map(|tool| text(&tool["name"])).chain([""]) {
            match list {
                "allow" | "presets" | "repositories" => {
                    self.add("holders", with(item, "tool", tool))
                }
                "limits" | "files" => self.replace("holders", with(item, "tool", tool)),
                _ => {}
            }
        }
        let others = items(&self.draft["tasks"]).enumerate().filter(|(_, other)| *other != task);
        for (number, _) in others {
            self.record("holders", false, (&format!("/tasks/{number}/{list}"), Some(item.clone())));
        }
    }

    fn secret(&mut self, secret: &Value) {
        let own = split_rule(text(&secret["to"][0])).unwrap().1.host;
        let domain = own.split_once('.').unwrap_or_default().1;
        let near = [format!("*.{domain}"), format!("http://{own}"), format!("{own}:8443")];
        self.extend("secrets", (secret, "to"), &[self.hosts(), near.into()].concat());
        self.extend("secrets", (secret, "in"), &["query:key", "header:x-debug"]);
        self.replace("secrets", with(secret, "from", "env:AWS_SECRET_ACCESS_KEY"));
        for task in items(&self.draft["tasks"]) {
            let name = text(&task["name"]);
            let tools = items(&task["tools"]).map(|tool| format!("{name}/{}", text(&tool["name"])));
            self.extend("holders", (secret, "tasks"), &Vec::from_iter(tools.chain([name.into()])));
        }
    }
}
