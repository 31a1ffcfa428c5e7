//! Checks a draft against the English: it grants nothing that its sentences do not, and keeps every
//! bound that they set.

mod actions;
mod bounds;
mod network;
mod prohibitions;
mod secrets;
mod sql;
mod tools;

pub(super) use self::prohibitions::unenforced;
use super::draft::{Cited, Draft, Task};
use super::reading::{Reading, Word};

const MAX_ITEMS: usize = 2000;

type Checked = Result<(), String>;

/// The sentences that an item cites, and that are about its task.
struct Grounds<'a>(Vec<&'a Reading>);

struct Check<'a> {
    readings: &'a [Reading],
    task: &'a Task,
    problems: &'a mut Vec<String>,
}

/// Whatever is malformed, has no ground in the text, or leaves out a bound.
pub(super) fn problems(draft: &Draft, readings: &[Reading]) -> Vec<String> {
    if draft.citations().count() > MAX_ITEMS {
        return vec![format!("the draft has more than {MAX_ITEMS} items")];
    }
    let mut problems = Vec::new();
    for task in &draft.tasks {
        let mut check = Check { readings, task, problems: &mut problems };
        network::check(&mut check);
        actions::check(&mut check);
        tools::check(&mut check);
        secrets::check(&mut check, draft);
        bounds::check(&mut check, draft);
    }
    let exists = |name: &String| draft.tasks.iter().any(|task| task.is_or_has(name));
    let astray =
        draft.secrets.iter().filter(|it| it.tasks.is_empty() || !it.tasks.iter().all(exists));
    problems.extend(
        astray.map(|it| format!("the secret `{}`: it must list tasks that exist", it.name)),
    );
    let rules = draft.tasks.iter().flat_map(|task| &task.allow);
    let others =
        rules.flat_map(|rule| &rule.conditions).chain(draft.notes.iter().map(|n| &n.sentence));
    let unknown = others.filter(|number| !(1..=readings.len()).contains(number));
    problems.extend(unknown.map(|number| format!("there is no sentence {number}")));
    problems
}

impl<'a> Check<'a> {
    /// `tool` is the one that the item is for, or empty.
    fn item(
        &mut self,
        (what, tool): (String, &str),
        cited: &Cited,
        check: impl Fn(&Grounds<'a>) -> Checked,
    ) {
        let found: Option<Vec<_>> =
            cited.iter().map(|number| self.readings.get(number.checked_sub(1)?)).collect();
        let outcome = match found.filter(|found| !found.is_empty()) {
            None => Err("it must cite sentences that exist".into()),
            Some(_) if !tool.is_empty() && self.task.tool(tool).is_none() => {
                Err(format!("there is no tool `{tool}`"))
            }
            Some(mut found) => {
                found.retain(|reading| reading.is_about(&self.task.name));
                match found.is_empty() {
                    true => Err(format!(
                        "the sentences that it cites are not about the task `{}`",
                        self.task.name
                    )),
                    false => check(&Grounds(found)),
                }
            }
        };
        self.problems.extend(outcome.err().map(|problem| format!("{what}: {problem}")));
    }

    /// An item that gives network or a secret, which a tool gets only on grounds of its own.
    fn grant(
        &mut self,
        (what, tool): (String, &str),
        cited: &Cited,
        check: impl Fn(&Grounds<'a>) -> Checked,
    ) {
        let task = self.task;
        self.item((what, tool), cited, |grounds| {
            let own =
                grounds.0.iter().filter(|it| tool.is_empty() || tools::may_hold(tool, it, task));
            let own = Grounds(own.copied().collect());
            require(!own.0.is_empty(), format_args!("giving it to the tool `{tool}`"))?;
            check(&own)
        });
    }

    /// The sentences that are about the task.
    fn sentences(&self) -> impl Iterator<Item = &'a Reading> + use<'a> {
        let name = &self.task.name;
        self.readings.iter().filter(move |reading| reading.is_about(name))
    }
}

impl Grounds<'_> {
    /// Whether what one of them permits passes a test.
    fn permit(&self, test: impl Fn(&[Word]) -> bool) -> bool {
        self.0.iter().any(|reading| test(&reading.permitted))
    }
}

fn require(has_ground: bool, what: impl std::fmt::Display) -> Checked {
    has_ground
        .then_some(())
        .ok_or_else(|| format!("the sentences that it cites give no ground for {what}"))
}
