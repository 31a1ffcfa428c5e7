//! Whether what the text forbids is refused. Where it can, the real engine says.

use std::collections::BTreeSet;
use std::sync::Arc;

use lazaret_rules::{Policy, Probe, Scheme};

use super::actions::{self, HOSTED_TOOLS};
use super::tools::{self, RUNNING};
use crate::compile::draft::{Cited, Draft, Task, split_rule};
use crate::compile::reading::{
    ALL_METHODS, Object, Prohibition, Reading, Url, Word, Words, asks_a_person, plain_path,
};
use crate::compile::services;

/// A sentence with one of these sets a bound, though it has no negation.
const BINDING: &str =
    "only must always most maximum limit limited require requires required read-only";
const CONDITIONS: &str = "if when while during between unless until provided";
const THE_REST: &str = "host hosts site sites domain domains url urls network traffic access request requests \
    service services endpoint endpoints path paths method methods repository repositories repo repos api apis";
const CONTENT: &str = "contain contains include includes mention mentions reveal";
const PROJECT: &str = "file files folder directory checkout workspace repository repo code";

enum Finding {
    Refused,
    /// This is allowed all the same.
    Allowed(String),
    /// The words are not of a kind that code can check.
    Unknown,
}

/// One prohibition, held against one task or tool.
struct Trial<'a> {
    prohibition: &'a Prohibition,
    reading: &'a Reading,
    drafted: &'a Task,
    /// The tools that the sentence is about, or else the task with all of its own.
    tasks: Vec<&'a Arc<lazaret_rules::Task>>,
}

/// The sentences that forbid something which the policy does not refuse. A draft that plainly allows
/// such a thing, and does not say so, has a problem.
pub(in crate::compile) fn unenforced(
    draft: &Draft,
    (readings, policy): (&[Reading], &Policy),
    problems: &mut Vec<String>,
) -> BTreeSet<usize> {
    let mut unenforced = BTreeSet::new();
    for reading in readings {
        let number = reading.number;
        let mut is_enforced = !has_unmet_condition(reading, draft);
        for drafted in draft.tasks.iter().filter(|task| reading.is_about(&task.name)) {
            let Some(task) = policy.task(&drafted.name) else { continue };
            let named = tools::named_by(&reading.words, drafted);
            let own_tools = task.tools().iter().filter(|it| {
                named.is_empty() || named.iter().any(|tool| *tool.name == **it.name())
            });
            let own_tools = own_tools.filter(|_| !reading.words.has("itself"));
            let is_of_task = named.is_empty() || reading.words.has("itself");
            let tasks: Vec<_> =
                own_tools.map(|tool| tool.task()).chain(is_of_task.then_some(task)).collect();
            for prohibition in reading.prohibitions.iter().chain(&read_only(reading)) {
                // Code cannot tell which path "the admin pages" are, but can see that a deny has the word.
                let names_it = |(cited, path): (&Cited, &str)| {
                    let has = |word: &Word| {
                        word.lower.len() > 3
                            && path.to_lowercase().contains(word.lower.trim_end_matches('s'))
                    };
                    cited.contains(&number) && prohibition.words.iter().any(has)
                };
                // A judge sees requests, and nothing else.
                let is_judged = |what: &str| draft.is_condition(number) && what.contains("://");
                match (Trial { prohibition, reading, drafted, tasks: tasks.clone() }).run(draft) {
                    Finding::Refused => {}
                    Finding::Unknown => {
                        is_enforced &=
                            !prohibition.words.has(CONTENT) && drafted.restrictions().any(names_it)
                    }
                    Finding::Allowed(what) if draft.owns_up_to(number) || is_judged(&what) => {
                        is_enforced = false
                    }
                    Finding::Allowed(what) => {
                        let (name, advice) = (&drafted.name, "refuse it, or add a note");
                        problems.push(format!(
                            "the task `{name}` allows {what}, which sentence {number} forbids; \
                            {advice}"
                        ));
                    }
                }
            }
            let can_ask = drafted.allow.iter().any(|it| it.ask) && !drafted.grants_unasked(number);
            is_enforced &= can_ask || !asks_a_person(&reading.words);
        }
        let binds = !reading.prohibitions.is_empty()
            || !reading.amounts.is_empty()
            || reading.words.has(BINDING)
            || asks_a_person(&reading.words);
        let is_unmet = draft.owns_up_to(number) || !is_understood(reading, draft);
        if !is_enforced || draft.is_condition(number) || binds && is_unmet {
            unenforced.insert(number);
        }
    }
    unenforced
}

/// Whether a check has looked at what a sentence binds. To be cited by a rule is not enough for that.
fn is_understood(reading: &Reading, draft: &Draft) -> bool {
    let cites = |cited: &&Cited| cited.contains(&reading.number);
    let rules =
        || draft.tasks.iter().flat_map(|task| &task.allow).filter(|it| cites(&&it.sentences));
    let has_subject = !reading.places.is_empty()
        || !reading.amounts.is_empty()
        || asks_a_person(&reading.words)
        || rules().any(|it| !it.statements.is_empty());
    let by_all = draft.citations().filter(cites).count();
    !reading.prohibitions.is_empty()
        || reading.words.has("read-only")
        || by_all > rules().count()
        || by_all > 0 && has_subject
}

/// As in "only during office hours", or an amount for which there is no limit.
fn has_unmet_condition(reading: &Reading, draft: &Draft) -> bool {
    let is_conditional = reading.permitted.has("only") && reading.permitted.has(CONDITIONS)
        || reading.permitted.has("unless provided");
    let has_tools =
        draft.tasks.iter().any(|task| !tools::named_by(&reading.words, task).is_empty());
    let is_limited = draft
        .tasks
        .iter()
        .flat_map(|task| &task.limits)
        .any(|it| it.sentences.contains(&reading.number));
    reading.permitted.find("the table").is_some()
        || reading.permitted.windows(3).any(|it| it[0].is("the") && it[2].is("table"))
        || is_conditional && !asks_a_person(&reading.words) && !has_tools
        || !is_limited && reading.amounts.iter().any(|it| it.limit.is_none())
}

/// "X is read-only" forbids writing X. For a host, the verbs say that already.
fn read_only(reading: &Reading) -> Option<Prohibition> {
    let is_of_hosts =
        reading.places.iter().any(|it| matches!(it.object, Object::Url(_) | Object::Service(_)))
            || reading.words.has("database");
    (reading.permitted.has("read-only") && !is_of_hosts).then(|| Prohibition {
        words: reading.permitted.clone(),
        verbs: crate::compile::reading::Verbs(vec!["write"]),
        objects: reading.places.iter().map(|place| place.object.clone()).collect(),
    })
}

impl Trial<'_> {
    fn run(&self, draft: &Draft) -> Finding {
        let Prohibition { words, verbs, objects } = self.prohibition;
        let is_bound =
            !self.reading.amounts.is_empty() && words.has("more exceed longer over above beyond");
        // The sandbox never has a real key, and each goes only where its own sentence says.
        let is_of_key = draft.secrets.iter().any(|secret| {
            words.names(&secret.name)
                || self.reading.words.names(&secret.name) && words.has("else other")
        }) || words.has("key keys token tokens")
            && words.has("see hold know real else other");
        let is_waiver = words[0].is("without")
            && words.has("asking approval key token login authentication limit");
        if is_bound || is_of_key || is_waiver {
            return Finding::Refused;
        }
        let of_objects = objects.iter().filter_map(|object| self.object(object)).reduce(worse);
        let found = self.git().or_else(|| self.models()).or_else(|| self.commands()).or(of_objects);
        found.unwrap_or_else(|| match () {
            () if is_of_the_rest(words)
                && verbs.0.iter().all(|verb| {
                    !["write", "modify", "change"].contains(verb) || words.has("anywhere")
                }) =>
            {
                Finding::Refused
            }
            () if words.has("network internet") && !self.reading.words.has("other") => {
                self.requests(None, ALL_METHODS.split(' ').collect())
            }
            () if words.has(PROJECT) && verbs.has("write modify change edit touch") => {
                self.file(".")
            }
            () if verbs.methods().is_empty() && verbs.statements().is_empty() => Finding::Unknown,
            // "Never delete tickets" holds if nothing can be deleted, and else code cannot tell.
            () => match worse(self.requests(None, self.methods()), self.statements(None)) {
                Finding::Allowed(_)
                    if !words.has("anything data tables rows schema") && words.len() > 3 =>
                {
                    Finding::Unknown
                }
                found => found,
            },
        })
    }

    fn object(&self, object: &Object) -> Option<Finding> {
        let is_of_network =
            self.prohibition.verbs.has("reach contact visit call browse connect post");
        Some(match object {
            Object::Url(url) if url.looks_like_a_file() && !is_of_network => {
                self.file(&format!("{}{}", url.host, url.path))
            }
            Object::Url(url) => {
                worse(self.requests(Some(url), self.methods()), self.statements(Some(url)))
            }
            Object::Service(host) => {
                self.requests(Some(&Url { host: host.clone(), ..Url::default() }), self.methods())
            }
            Object::File(path) | Object::UrlPath(path) => self.file(path),
        })
    }

    fn methods(&self) -> Vec<&'static str> {
        let verbs = &self.prohibition.verbs;
        let mut methods = verbs.methods();
        methods.extend(verbs.has("write modify change touch").then_some("DELETE"));
        if methods.is_empty() && verbs.statements().is_empty() || verbs.has("touch") {
            ALL_METHODS.split(' ').collect()
        } else {
            methods
        }
    }

    /// Tries the named place, and a URL of each rule that leads into it.
    fn requests(&self, named: Option<&Url>, methods: Vec<&str>) -> Finding {
        let sample = |url: &Url, below: &str| {
            let port = url.port.map(|port| format!(":{port}")).unwrap_or_default();
            let text = format!(
                "{}://{}{port}{}{below}",
                url.scheme.as_deref().unwrap_or("https"),
                url.host,
                url.path
            );
            text.replace("**", "x").replace("//*/", "//x.example/").replace('*', "x")
        };
        let folder = |url: &Url| Url { path: url.path.trim_end_matches('/').into(), ..url.clone() };
        let is_inside = |own: &Url| {
            named.is_none_or(|it| {
                it.covers_host(&own.host)
                    && own.path.starts_with(it.path.trim_end_matches(['/', '*']))
            })
        };
        for task in &self.tasks {
            // A call to a model is a POST, and nobody means that by "post".
            let is_model = |preset: &str| {
                services::is_model_api(preset) && named.is_none() && methods.len() < 6
            };
            let rules = task
                .allow()
                .iter()
                .filter(|rule| !rule.origin().builtin_preset().is_some_and(is_model));
            let own: Vec<_> = rules
                .filter_map(|rule| Some((rule, split_rule(&rule.to_string())?.1)))
                .filter(|(_, url)| is_inside(url))
                .collect();
            if let Some((rule, _)) = own.iter().find(|(rule, _)| {
                rule.scheme().is_some_and(|it| {
                    !it.is_http() && (it != Scheme::Postgres || methods.len() >= 6)
                })
            }) {
                return Finding::Allowed(format!("`{rule}`"));
            }
            let urls = own.iter().map(|(_, url)| sample(url, "")).chain(
                named.into_iter().flat_map(|url| {
                    [sample(url, ""), sample(&folder(url), "/x"), sample(&folder(url), "/x/y")]
                }),
            );
            for (method, url) in
                urls.flat_map(|url| methods.iter().map(move |method| (method, url.clone())))
            {
                if Probe::parse(method, &url).is_ok_and(|probe| task.explain(&probe).is_ok()) {
                    return Finding::Allowed(format!("{method} {url}"));
                }
            }
        }
        Finding::Refused
    }

    fn statements(&self, named: Option<&Url>) -> Finding {
        let Prohibition { verbs, words, .. } = self.prohibition;
        let is_of_schema = words.has("schema");
        let mut kinds =
            if is_of_schema { vec!["create", "alter", "drop"] } else { verbs.statements() };
        kinds.extend(if verbs.has("write modify change") && !is_of_schema {
            &["delete", "truncate", "drop"][..]
        } else {
            &[]
        });
        let is_there = |rule: &str| {
            split_rule(rule).is_some_and(|(_, url)| {
                url.scheme.as_deref() == Some("postgres")
                    && named.is_none_or(|it| it.covers_host(&url.host))
            })
        };
        let rules = self.drafted.allow.iter().filter(|allow| is_there(&allow.rule));
        let admitted = rules.flat_map(|allow| {
            kinds.iter().filter(|kind| {
                allow.statements.is_empty()
                    || allow.statements.iter().any(|own| own == **kind || own == "*")
            })
        });
        admitted
            .into_iter()
            .next()
            .map_or(Finding::Refused, |kind| Finding::Allowed(format!("`{kind}` statements")))
    }

    fn file(&self, path: &str) -> Finding {
        let verbs = &self.prohibition.verbs;
        let is_about_writing =
            verbs.change_something() && !verbs.has("touch") && !verbs.methods().contains(&"GET");
        let path = if path == "." { "" } else { plain_path(path) };
        for task in &self.tasks {
            let text = |it: &std::path::PathBuf| {
                let below_home = std::env::home_dir()
                    .and_then(|home| Some(format!("~/{}", it.strip_prefix(home).ok()?.display())));
                below_home.unwrap_or_else(|| it.display().to_string())
            };
            let holds = |list: &[std::path::PathBuf]| {
                list.iter().map(text).any(|own| {
                    let own = if own == "." { "" } else { plain_path(&own) };
                    own.eq_ignore_ascii_case(path)
                        || path.starts_with(&format!("{own}/"))
                        || own.is_empty() && !path.starts_with(['/', '~'])
                })
            };
            let files = task.files();
            let is_writable = !path.starts_with(['/', '~']) || holds(&files.write);
            let is_open = if is_about_writing {
                is_writable && !holds(&files.read)
            } else {
                is_writable || holds(&files.read)
            };
            if is_open && !holds(&files.hide) {
                let path = if path.is_empty() { "the working folder" } else { path };
                return Finding::Allowed(format!(
                    "{} {path}",
                    if is_about_writing { "writing" } else { "reading" }
                ));
            }
        }
        Finding::Refused
    }

    fn git(&self) -> Option<Finding> {
        let words = &self.prohibition.words;
        let push = self.drafted.push.first().cloned().unwrap_or_default();
        let switches: Vec<_> = push
            .switches()
            .into_iter()
            .filter(|(name, _)| actions::names_switch(words, name))
            .collect();
        let is_of_pushes = self.reading.words.has("push pushes pushing branch branches");
        let mut branches = if is_of_pushes { actions::branches_in(words) } else { Vec::new() };
        // As in "any branch except main, master and stable".
        if let ([name], true) = (
            &words[..],
            is_of_pushes && switches.is_empty() && self.reading.words.has("except main master"),
        ) {
            branches.push(name.text.clone());
        }
        if switches.is_empty() && branches.is_empty() && !words.has("push pushes")
            || words.iter().any(|it| it.code.is_some() && it.is("git"))
        {
            return None;
        }
        if !self.drafted.has_push_guard() {
            return Some(match self.requests(None, vec!["POST", "PUT"]) {
                Finding::Allowed(_) if is_of_pushes || words.has("force-push") => {
                    Finding::Allowed("any push; add an item under \"push\"".into())
                }
                Finding::Allowed(_) => Finding::Unknown,
                found => found,
            });
        }
        let switch =
            switches.iter().find(|(_, is_on)| *is_on).map(|(name, _)| format!("`push.{name}`"));
        let branch = branches.iter().find(|name| switches.is_empty() && push.admits_branch(name));
        let is_total =
            switches.is_empty() && branches.is_empty() && !words.has("else other default");
        let any_push = (is_total && self.drafted.can_push()).then(|| "pushing".into());
        Some(
            switch
                .or(branch.map(|name| format!("pushing to {name}")))
                .or(any_push)
                .map_or(Finding::Refused, Finding::Allowed),
        )
    }

    fn models(&self) -> Option<Finding> {
        let words = &self.prohibition.words;
        let llm = self.drafted.llm.first().cloned().unwrap_or_default();
        let is_named =
            |(_, phrases): &&(&str, &[&str])| phrases.iter().any(|it| words.find(it).is_some());
        if let Some((name, _)) = HOSTED_TOOLS.iter().find(is_named) {
            let is_refused =
                self.drafted.has_llm_guard() && !llm.hosted_tools.iter().any(|own| own == name);
            return Some(if is_refused {
                Finding::Refused
            } else {
                Finding::Allowed((*name).into())
            });
        }
        let model = words.iter().find(|word| {
            actions::is_model(word) || word.is("model models") && words.has("other")
        })?;
        let is_refused = !llm.models.is_empty()
            && llm.models.iter().all(|glob| {
                !glob.contains(&model.lower)
                    && (model.is("model models")
                        || !glob.trim_end_matches('*').ends_with('-')
                        || glob.matches('-').count() > 1)
            });
        Some(if is_refused {
            Finding::Refused
        } else {
            Finding::Allowed(format!("the {} that it names", model.text))
        })
    }

    fn commands(&self) -> Option<Finding> {
        let words = &self.prohibition.words;
        let is_rest = words.has("else other")
            && self.reading.words.has(RUNNING)
            && self.reading.places.iter().all(|it| it.url().is_none())
            || words.has("nothing anything") && words.has("run");
        let is_of_running = self.prohibition.verbs.has("run execute")
            && self.prohibition.verbs.0.len() == 1
            || words.has("command commands shell");
        if !is_rest && !is_of_running {
            return None;
        }
        if self.drafted.tools_only.is_empty() {
            return Some(Finding::Allowed("any command, without \"tools_only\"".into()));
        }
        let named: Vec<_> = words
            .iter()
            .skip_while(|word| words.has("run") && !word.is("run"))
            .skip(usize::from(words.has("run")))
            .collect();
        let is_it = |entry: &String| {
            let own: Vec<_> = entry.split(' ').collect();
            let agreed =
                named.iter().zip(&own).take_while(|(word, own)| word.text == **own).count();
            agreed > 0
                && (agreed == named.len() || own.len() == 1 || own.get(agreed) == Some(&"..."))
        };
        let entries = self
            .drafted
            .tools
            .iter()
            .flat_map(|tool| tool.commands.iter().cloned().chain(tool.all_spawns()));
        Some(
            entries
                .into_iter()
                .find(is_it)
                .map_or(Finding::Refused, |entry| Finding::Allowed(format!("`{entry}`"))),
        )
    }
}

/// As in "nothing else" and "no other host", but not "other people's data".
fn is_of_the_rest(words: &[Word]) -> bool {
    let after = words.iter().position(|word| word.is("other")).map(|at| &words[at + 1..]);
    words.has("else")
        || after.is_some_and(|rest| rest.is_empty() || rest[..rest.len().min(2)].has(THE_REST))
}

fn worse(one: Finding, other: Finding) -> Finding {
    match (one, other) {
        (allowed @ Finding::Allowed(_), _) | (_, allowed @ Finding::Allowed(_)) => allowed,
        (Finding::Refused, other) => other,
        (one, _) => one,
    }
}
