//! What a run writes about its tasks: their marks in the plan, and the current task's file.

use relevo_core::internal::Dossier;
use relevo_core::{CardSpec, Change, Result};
use relevo_definitions::memory::list::{Item, Mark, items};
use relevo_definitions::memory::{CURRENT_TASK, MEMORY};

use crate::adding::Author;
use crate::memory::{MemoryWriter, appended, with_line_ends_of};

/// The variable that says which of the items with its text a task is, counting from 0.
pub(super) const COPY: &str = "RELEVO_TASK_COPY";

const OPENING: &str = "<!-- the loop's task -->";
const CLOSING: &str = "<!-- end of the loop's task -->";

/// The text of the item that a card was made for.
pub(super) fn text_of(task: &CardSpec) -> &str {
    task.env.get("RELEVO_TASK").map_or("", String::as_str)
}

/// Whether an earlier attempt of the run has made the write with this description.
pub(super) fn has_written(run: &Dossier, what: &str) -> bool {
    run.changes()
        .any(|change| matches!(change, Change::MemoryWritten { text, .. } if text == what))
}

/// The plan with this task's mark changed. It is unchanged if the task is no longer there.
pub(super) fn marked(list: &str, task: &CardSpec, others: &[&CardSpec], mark: Mark) -> String {
    let plan = items(list);
    match find(&plan, task, others) {
        Some(position) => plan[position].marked(list, mark),
        None => list.to_owned(),
    }
}

/// The position of a task's item. Its line may have been marked or reworded meanwhile, by a person or
/// by its worker. `others` are the tasks that are being worked beside it.
pub(super) fn find(plan: &[Item], task: &CardSpec, others: &[&CardSpec]) -> Option<usize> {
    let text = text_of(task);
    let copy = task
        .env
        .get(COPY)
        .and_then(|copy| copy.parse().ok())
        .unwrap_or(0);
    let tasks = || (0..plan.len()).filter(|&at| plan[at].mark.is_some());
    let unclaimed =
        || tasks().filter(|&at| others.iter().all(|other| text_of(other) != plan[at].text));

    let same_text = tasks().filter(|&at| plan[at].text == text).nth(copy);
    let in_progress = || the_only(unclaimed().filter(|&at| plan[at].mark == Some(Mark::Wip)));
    let lengthened =
        || the_only(unclaimed().filter(|&at| plan[at].text.starts_with(&format!("{text} "))));
    same_text.or_else(in_progress).or_else(lengthened)
}

fn the_only<T>(mut found: impl Iterator<Item = T>) -> Option<T> {
    match (found.next(), found.next()) {
        (Some(only), None) => Some(only),
        _ => None,
    }
}

/// The engine's part of the file stands between two comments. Whatever else it holds stays.
pub(super) fn set_current(memory: &MemoryWriter, author: Author, tasks: &[&Item]) -> Result<()> {
    if !memory.board.workspace.root.join(MEMORY).is_dir() {
        return Ok(());
    }
    let text: String = tasks.iter().map(|task| task.in_full() + "\n").collect();
    let part = format!("{OPENING}\n{text}{CLOSING}");
    let what = tasks.last().map_or("no task", |task| &task.text);
    memory.write(author, CURRENT_TASK, what, |old| {
        if let Some((before, rest)) = old.split_once(OPENING)
            && let Some((_earlier_part, after)) = rest.split_once(CLOSING)
        {
            return format!("{before}{}{after}", with_line_ends_of(old, &part));
        }
        appended(old, &format!("\n{part}\n"))
    })?;
    Ok(())
}
