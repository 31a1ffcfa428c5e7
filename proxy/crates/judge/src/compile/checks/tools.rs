//! The grounds for tools and for files.

use super::{Check, Checked, Grounds, require};
use crate::compile::draft::{ACCESSES, File, Task, Tool};
use crate::compile::reading::{Object, Place, Reading, Verbs, Word, Words, plain_path};
use crate::compile::services::usual_spawns;

pub(super) const RUNNING: &str =
    "run runs running execute executes invoke command commands program programs";
/// Outside backticks, a command ends before one of these.
const AFTER_A_COMMAND: &str = "and or but with to on in for when which only from using as if it its \
    that at by without of may can must is \
    are has have gets so then before after once";
/// A command that ends in one of these is of no use without more words.
const NEED_ARGUMENTS: &str = "... install add commit checkout switch clone show";

/// A command with one of these words is run for what it does on the network.
const NETWORK_CLIENTS: &str = "install ci add sync update fetch download deploy publish curl wget git \
    gh glab psql cargo go mvn gradle uv";

pub(super) fn check(check: &mut Check<'_>) {
    let task = check.task;
    for tool in &task.tools {
        check.item((format!("the tool `{}`", tool.name), ""), &tool.sentences, |grounds| {
            tool.commands.iter().try_for_each(|command| {
                let is_named =
                    |words: &[Word]| (0..words.len()).any(|at| names_command(words, at, command));
                require(grounds.permit(is_named), format_args!("`{command}`"))
            })?;
            let is_usual =
                |name: &String| tool.programs().flat_map(usual_spawns).any(|usual| usual == name);
            tool.spawns.iter().try_for_each(|name| {
                require(is_usual(name) || grounds.permit(|words| words.names(name)), name)
            })
        });
    }
    for file in &task.files {
        check.item((format!("the path `{}`", file.path), &file.tool), &file.sentences, |it| {
            check_file(file, it, task)
        });
    }
    let is_exclusive = |reading: &&Reading| {
        let is_run = |[a, b]: &[Word; 2]| {
            a.is("only one sole") && b.is(RUNNING) || a.is("run execute") && b.is("only")
        };
        reading.permitted.array_windows().any(is_run)
            && (task.tools.iter().any(|it| position(it, &reading.words).is_some())
                || reading.amounts.is_empty() && reading.words.has("command commands"))
    };
    let lacking = check.sentences().filter(is_exclusive).filter(|_| task.tools_only.is_empty());
    check.problems.extend(lacking.map(|it| {
        format!(
            "sentence {} allows only some commands, so the task needs \"tools_only\"",
            it.number
        )
    }));
}

/// Whether the command that begins at `at` is this one, or wider.
fn names_command(words: &[Word], at: usize, command: &str) -> bool {
    let (first, rest) = (&words[at], &words[at..]);
    let length = match first.code {
        Some(_) if at > 0 && words[at - 1].code == first.code => return false,
        Some(_) => rest.iter().take_while(|word| word.code == first.code).count(),
        None if !words[..at].has(RUNNING) && !words[..at].has("use") => return false,
        None => {
            rest.array_windows()
                .take_while(|[word, next]| word.pause.is_none() && !next.is(AFTER_A_COMMAND))
                .count()
                + 1
        }
    };
    let named: Vec<_> =
        rest[..length].iter().map(|word| &*word.text).filter(|text| *text != "...").collect();
    let own: Vec<_> =
        command.split_whitespace().map(|word| word.trim_matches(['"', '\''])).collect();
    let is_open = length == 1
        || rest[length - 1].is(NEED_ARGUMENTS)
        || words.has("arguments argument options flags");
    let is_same = |(named, own): (&&str, &&str)| named == own || named.is_empty() && *own == ".";
    own.len() >= named.len()
        && named.iter().zip(&own).all(is_same)
        && (is_open || own.len() == named.len())
}

/// Where a sentence names one of a tool's commands, and with how many of its words.
fn position(tool: &Tool, words: &[Word]) -> Option<(usize, usize)> {
    let of_command = |command: &String| {
        let own: Vec<_> = command.split_whitespace().collect();
        let agreed = |at: usize| {
            (
                words[at..]
                    .iter()
                    .zip(&own)
                    .take_while(|(word, own)| {
                        word.text == **own || own.ends_with(&format!("/{}", word.text))
                    })
                    .count(),
                at,
            )
        };
        (0..words.len()).map(agreed).filter(|(count, _)| *count > 0).max()
    };
    tool.commands.iter().filter_map(of_command).max().map(|(count, at)| (at, count))
}

/// The tools that a sentence is about: by their commands, or else by their names.
pub(super) fn named_by<'a>(words: &[Word], task: &'a Task) -> Vec<&'a Tool> {
    let most = task.tools.iter().filter_map(|tool| Some(position(tool, words)?.1)).max();
    let is_named = |tool: &&Tool| match most {
        Some(most) => position(tool, words).is_some_and(|(_, count)| {
            count >= most.min(2)
                || tool
                    .commands
                    .iter()
                    .any(|it| it.trim_end_matches(" ...").split(' ').count() == count)
        }),
        None => tool.name.split(['-', '_']).filter(|part| *part != "run").any(|part| {
            words.iter().any(|it| it.lower.trim_end_matches('s') == part.trim_end_matches('s'))
        }),
    };
    task.tools.iter().filter(is_named).collect()
}

/// Whether what a sentence grants can be meant for this tool.
pub(super) fn may_hold(tool: &str, reading: &Reading, task: &Task) -> bool {
    let mut words =
        task.tool(tool).into_iter().flat_map(|it| &it.commands).flat_map(|it| it.split([' ', '/']));
    let is_client = words.any(|word| NETWORK_CLIENTS.split(' ').any(|it| it == word));
    let named = named_by(&reading.words, task);
    named.iter().any(|it| it.name == tool)
        || named.is_empty()
            && (is_client
                || reading.refers_back()
                || reading.words.has("command commands tool tools"))
}

/// Whether a place may be given to this tool, or with none to the task. In "pip may reach A", it is
/// pip's alone; in "run pip and read A" it is not.
pub(super) fn may_go_to(tool: &str, (reading, place): (&Reading, &Place), task: &Task) -> bool {
    let words = &reading.permitted;
    let owns = |tool: &&Tool| {
        position(tool, words).is_some_and(|(at, _)| {
            let end = if at < place.at { place.verb_at.max(at) } else { place.at };
            let between = &words[at.min(end)..at.max(end).min(words.len())];
            !between.has("and or also")
                || between.has("which may") && at < place.at && !between.has("it")
        })
    };
    let owners: Vec<_> = named_by(words, task).into_iter().filter(owns).collect();
    owners.is_empty() || owners.iter().any(|owner| owner.name == tool)
}

fn check_file(file: &File, grounds: &Grounds<'_>, task: &Task) -> Checked {
    if !ACCESSES.contains(&file.access.as_str()) {
        return Err("its access is not read, write or hide".into());
    }
    let is_it = |object: &Object| match object {
        Object::File(path) | Object::UrlPath(path) => plain_path(path) == plain_path(&file.path),
        Object::Url(url) => url.host.eq_ignore_ascii_case(&file.path) || url.path == file.path,
        Object::Service(_) => false,
    };
    let permitted = |test: &dyn Fn(&Verbs) -> bool| {
        grounds.0.iter().any(|reading| {
            reading.places.iter().any(|it| {
                is_it(&it.object) && test(&it.verbs) && may_go_to(&file.tool, (reading, it), task)
            })
        })
    };
    let forbidden =
        || grounds.0.iter().flat_map(|it| &it.prohibitions).filter(|it| it.words.names(&file.path));
    let has_ground = match &*file.access {
        "write" => permitted(&|verbs| verbs.change_something() || verbs.are_general()),
        "hide" => {
            grounds.0.iter().any(|it| it.words.names(&file.path))
                && (forbidden().next().is_some() || !permitted(&|verbs| !verbs.0.is_empty()))
        }
        // In the working folder, `read` is what takes writing away.
        _ => {
            file.path == "."
                || permitted(&|_| true)
                || !file.path.starts_with(['/', '~'])
                    && forbidden().any(|it| it.verbs.change_something() && !it.verbs.has("read"))
        }
    };
    require(has_ground, format_args!("{} ({})", file.path, file.access))
}
