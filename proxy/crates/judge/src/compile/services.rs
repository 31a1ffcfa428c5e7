//! What the compiler knows of well-known services and programs.

use std::path::Path;
use std::sync::{Arc, LazyLock};

use lazaret_rules::{Policy, Task, builtin_preset_names};
use serde_json::{Value, json};

/// Other names by which a text may mean a preset.
const ALIASES: [(&str, &str); 3] =
    [("anthropic", "claude"), ("openai", "chatgpt"), ("huggingface", "hugging")];
/// These names are ordinary words too.
const AMBIGUOUS: [&str; 2] = ["together", "vertex"];
const OTHER_THAN_MODELS: [&str; 5] = ["github", "github-graphql", "gitlab", "huggingface", "s3"];
pub(super) const ABILITIES: [&str; 5] = ["clone", "push", "read", "pull_requests", "issues"];

/// What these programs start in ordinary work.
const USUAL_SPAWNS: [(&str, &str); 5] = [
    ("pytest", "python3"),
    ("npm npx pnpm yarn", "sh ./node_modules/"),
    ("cargo", "rustc rustdoc cc ld /usr/lib/gcc ./target/ /tmp/"),
    ("make", "sh"),
    ("git", "/usr/lib/git-core"),
];

/// Each built-in preset that takes no argument, with its hosts.
static HOSTS: LazyLock<Vec<(&str, Vec<String>)>> = LazyLock::new(|| {
    let hosts = |name| {
        let task = task_of(&json!({"presets": [name]})).ok()?;
        let mut hosts: Vec<_> =
            task.secrets().iter().flat_map(|it| it.to()).map(|it| it.hosts().to_string()).collect();
        hosts.sort();
        hosts.dedup();
        Some((name, hosts))
    };
    builtin_preset_names().filter(|name| !name.contains([':', '@'])).filter_map(hosts).collect()
});

/// A task with nothing else in it, as the engine reads it.
pub(super) fn task_of(task: &Value) -> Result<Arc<Task>, String> {
    let policy = policy_of(task)?;
    policy.choose_task(None).cloned().map_err(|error| error.to_string())
}

pub(super) fn policy_of(task: &Value) -> Result<Policy, String> {
    let text = json!({"version": 1, "tasks": {"draft": task}}).to_string();
    Policy::parse(&text, "draft", Path::new(".")).map_err(|error| error.unplaced().to_string())
}

pub(super) fn family(preset: &str) -> &str {
    preset.split([':', '@']).next().unwrap_or_default()
}

pub(super) fn is_model_api(preset: &str) -> bool {
    !OTHER_THAN_MODELS.contains(&family(preset))
}

pub(super) fn is_code_host(preset: &str) -> bool {
    family(preset).starts_with("git")
}

/// Whether a word in lower case names the service of this preset.
pub(super) fn is_named_by(family: &str, word: &str) -> bool {
    let is_alias =
        |(own, alias): &(&str, &str)| *own == family && word.split('-').next() == Some(alias);
    word == family.split('-').next().unwrap_or(family) || ALIASES.iter().any(is_alias)
}

pub(super) fn hosts_named_by(word: &str) -> Vec<String> {
    let named = HOSTS.iter().find(|(name, _)| is_named_by(name, word) && !AMBIGUOUS.contains(name));
    named.map(|(_, hosts)| hosts.clone()).unwrap_or_default()
}

/// One line for each preset, since their rules would fill a small model's context.
pub(super) fn describe_presets() -> String {
    let describe = |name: &str| {
        let what = match family(name) {
            "github" | "gitlab" if name.contains(':') => {
                "reads EVERY repository; in this one also pushes, and writes issues and pull requests"
            }
            "github" | "gitlab" => "clones and reads EVERY repository",
            "github-graphql" => "all that the token can do",
            "huggingface" => "finds and downloads models and data sets",
            "s3" => "reads, writes and deletes below the prefix",
            _ => "calls that provider's models",
        };
        format!("- {name}: {what}\n")
    };
    builtin_preset_names().filter(|name| !name.contains('@')).map(describe).collect()
}

pub(super) fn usual_spawns(program: &str) -> impl Iterator<Item = &'static str> {
    let name = program.rsplit('/').next().unwrap_or(program);
    let known =
        USUAL_SPAWNS.iter().filter(move |(programs, _)| programs.split(' ').any(|it| it == name));
    known.flat_map(|(_, spawns)| spawns.split(' '))
}

/// Where a code host's token goes, the variables that hold it, and the user of git's login.
pub(super) fn login(
    service: &str,
) -> (&'static [&'static str], &'static [&'static str], &'static str) {
    match service {
        "gitlab" => (&["gitlab.com"], &["GITLAB_TOKEN"], "oauth2"),
        _ => (&["github.com", "api.github.com"], &["GH_TOKEN", "GITHUB_TOKEN"], "x-access-token"),
    }
}

/// The fields of a code host's answers that hold a credential.
pub(super) fn withheld(service: &str) -> Value {
    match service {
        "gitlab" => json!({"gitlab.com/api/v4/projects/*": ["runners_token"]}),
        _ => json!({"api.github.com/**": ["temp_clone_token"]}),
    }
}

/// Whether one preset has both hosts.
pub(super) fn are_of_one_service(known: &str, other: &str) -> bool {
    let mut names = HOSTS.iter().filter(|(_, hosts)| hosts.iter().any(|it| it == known));
    names.any(|(name, _)| {
        task_of(&json!({"presets": [name]}))
            .is_ok_and(|task| task.allow().iter().any(|rule| rule.hosts().to_string() == other))
    })
}

/// The rules for one of [`ABILITIES`] in one repository. The built-in presets read every repository.
pub(super) fn repository_rules(service: &str, name: &str, ability: &str) -> Vec<Value> {
    let host = login(service).0[0];
    let git = |program: &str| {
        let rules = |base: String| {
            let refs =
                json!({"url": format!("GET {base}/info/refs"), "query": {"service": program}});
            [refs, json!(format!("POST {base}/{program}"))]
        };
        ["", ".git"].into_iter().flat_map(|end| rules(format!("{host}/{name}{end}"))).collect()
    };
    let rules: &[&str] = match (service, ability) {
        (_, "clone") => return git("git-upload-pack"),
        (_, "push") => return git("git-receive-pack"),
        ("gitlab", "read") => &[
            "GET,HEAD @",
            "GET,HEAD @/repository/**",
            "GET,HEAD @/issues/**",
            "GET,HEAD @/merge_requests/**",
        ],
        ("gitlab", "pull_requests") => &[
            "GET,HEAD @/merge_requests/**",
            "POST @/merge_requests",
            "PUT @/merge_requests/*",
            "POST @/merge_requests/*/notes",
        ],
        ("gitlab", "issues") => {
            &["GET,HEAD @/issues/**", "POST @/issues", "PUT @/issues/*", "POST @/issues/*/notes"]
        }
        (_, "read") => &[
            "GET,HEAD @",
            "GET,HEAD @/branches/**",
            "GET,HEAD @/commits/**",
            "GET,HEAD @/compare/**",
            "GET,HEAD @/contents/**",
            "GET,HEAD @/issues/**",
            "GET,HEAD @/pulls/**",
        ],
        (_, "pull_requests") => {
            &["GET,HEAD @/pulls/**", "POST @/pulls", "PATCH @/pulls/*", "POST @/pulls/*/comments"]
        }
        (_, "issues") => &[
            "GET,HEAD @/issues/**",
            "POST @/issues",
            "PATCH @/issues/*",
            "POST @/issues/*/comments",
        ],
        _ => &[],
    };
    let api = match service {
        "gitlab" => format!("{host}/api/v4/projects/{}", name.replace('/', "%2F")),
        _ => format!("api.{host}/repos/{name}"),
    };
    rules.iter().map(|rule| json!(rule.replace('@', &api))).collect()
}
