//! One attempt of the run: close the tasks that have ended, and begin the next.
//!
//! Without `parallel`, a task may rely on those before it, so a failure or a question stops the run.
//! With it they are independent, and the run goes on with the others.

use relevo_core::internal::{Attempt, Dossier, Source, Verdict};
use relevo_core::{Actor, CardSpec, CardState, Change, Code, Reason, Result};
use relevo_definitions::flows::for_task;
use relevo_definitions::memory::list::{self, Item, Mark};
use relevo_definitions::memory::{QUESTIONS, open_questions, read_list};

use super::answers::{as_asked, keep_answers};
use super::marks::{COPY, find, has_written, marked, set_current, text_of};
use crate::adding::{Author, add_admitted};
use crate::board::OpenBoard;
use crate::confinement::workspace_guard;
use crate::memory::MemoryWriter;
use crate::wording::count;

const WAITS: Verdict = Verdict::Waits {
    summary: None,
    outputs: Vec::new(),
};

/// Adds a card like `template` for the next open tasks of the plan in `file`, or ends the run.
pub fn next_task(
    memory: &MemoryWriter,
    attempt: Attempt,
    file: &str,
    template: &CardSpec,
) -> Result<Verdict> {
    let board = &*memory.board;
    let turn = Turn {
        board,
        memory,
        run: board.dossier(attempt.card)?,
        author: Author {
            actor: &Actor::engine(),
            attempt: Some(attempt),
            request_id: None,
        },
        file: board.workspace.as_recorded(file),
    };
    turn.take(template)
}

struct Turn<'a> {
    board: &'a OpenBoard,
    memory: &'a MemoryWriter,
    run: Dossier,
    author: Author<'a>,
    /// The plan.
    file: String,
}

impl Turn<'_> {
    fn take(&self, template: &CardSpec) -> Result<Verdict> {
        let id = self.run.status.id;
        let tasks = self
            .board
            .engine
            .look(move |state| state.children(id).to_vec())?;
        let tasks = self.board.engine.dossiers_of(tasks)?;
        let (ended, open): (Vec<_>, Vec<_>) =
            tasks.iter().partition(|task| task.status.state.has_ended());
        for task in &ended {
            self.close(task, &open)?;
        }

        let is_parallel = self.run.fields.parallel.is_some();
        if !is_parallel && !open.is_empty() {
            return Ok(WAITS);
        }
        keep_answers(self.memory, self.author, &self.run, &self.run)?;

        let failure = ended.iter().find_map(|task| self.failure_of(task));
        if !is_parallel && let Some(failure) = &failure {
            return Ok(failure.clone());
        }
        if let Some(hindrance) = self.hindrance(tasks.last())? {
            // Those at work are finished first, and a failure among them is the graver news.
            return Ok(if open.is_empty() {
                failure.unwrap_or(hindrance)
            } else {
                WAITS
            });
        }

        let guard = workspace_guard(&self.board.workspace);
        let plan = read_list(
            &|path| guard.open(path),
            &self.board.workspace.root,
            &self.file,
        )?;
        let begun = self.begin_next(&plan, &tasks, template)?;
        if begun.is_empty() && open.is_empty() {
            return Ok(failure.unwrap_or_else(|| self.nothing_left(&plan, tasks.len())));
        }

        let mut current: Vec<_> = open
            .iter()
            .filter_map(|task| find(&plan, &task.fields, &[]))
            .collect();
        current.extend(begun);
        let current: Vec<_> = current
            .into_iter()
            .map(|position| &plan[position])
            .collect();
        set_current(self.memory, self.author, &current)?;
        Ok(WAITS)
    }

    /// Why no task can be begun, if none can.
    fn hindrance(&self, last: Option<&Dossier>) -> Result<Option<Verdict>> {
        if let Some(task) = last.filter(|task| is_put_off(task)) {
            return Ok(Some(Verdict::Skipped(format!(
                "`when` put off the task `{}`",
                text_of(&task.fields)
            ))));
        }
        let root = &self.board.workspace.root;
        let guard = workspace_guard(&self.board.workspace);
        if let Some(question) = open_questions(&|path| guard.open(path), root)?.first() {
            let hint = format!("tick it off in {QUESTIONS}");
            let reason = Reason::new(Code::Question, as_asked(self.board, question));
            return Ok(Some(Verdict::Blocked(reason.with_hint(hint))));
        }
        if !root.join(&self.file).is_file() {
            let reason = Reason::new(
                Code::InputMissing,
                format!("the plan {} does not exist", self.file),
            );
            return Ok(Some(Verdict::Failed(
                reason.with_hint("`relevo memory init` makes one"),
            )));
        }
        Ok(None)
    }

    /// Fills the free places, and returns the positions of the tasks that it has begun.
    fn begin_next(
        &self,
        plan: &[Item],
        tasks: &[Dossier],
        template: &CardSpec,
    ) -> Result<Vec<usize>> {
        let is_open = |task: &&Dossier| !task.status.state.has_ended();
        let at_work = tasks
            .iter()
            .filter(is_open)
            .filter(|task| task.status.state != CardState::Blocked);
        let places =
            usize::from(self.run.fields.parallel.unwrap_or(1)).saturating_sub(at_work.count());

        let unfinished = tasks
            .iter()
            .filter(|task| task.status.state != CardState::Done);
        let tried: Vec<_> = unfinished
            .filter_map(|task| find(plan, &task.fields, &[]))
            .collect();
        // The line of an open card may have been reworded beyond finding, but it has kept its mark.
        let has_open_cards = tasks.iter().any(|task| is_open(&task));
        let is_taken = |at: &usize| {
            tried.contains(at) || (has_open_cards && plan[*at].mark == Some(Mark::Wip))
        };
        let next: Vec<_> = list::ready_tasks(plan)
            .filter(|at| !is_taken(at))
            .take(places)
            .collect();

        let number_of = |task: &Dossier| {
            task.fields
                .key
                .as_ref()?
                .strip_prefix("task-")?
                .parse::<usize>()
                .ok()
        };
        let first_number = tasks.iter().filter_map(number_of).max().unwrap_or(0) + 1;
        for (number, &position) in (first_number..).zip(&next) {
            let mut card = card_for(plan, position, template);
            card.key = Some(format!("task-{number}"));
            add_admitted(self.board, self.author, vec![card.clone()])?;
            self.mark(
                &card,
                &[],
                Mark::Wip,
                &format!("began: {}", plan[position].text),
            )?;
        }
        Ok(next)
    }

    /// Keeps the answers that a task was given, and marks it as its card ended.
    fn close(&self, task: &Dossier, open: &[&Dossier]) -> Result<()> {
        let status = &task.status;
        let what = format!(
            "card {} is {}: {}",
            status.id,
            status.state,
            text_of(&task.fields)
        );
        if has_written(&self.run, &what) {
            return Ok(());
        }

        let id = status.id;
        let family = self.board.engine.look(move |state| state.family(id))?;
        for card in self.board.engine.dossiers_of(family)? {
            keep_answers(self.memory, self.author, &self.run, &card)?;
        }

        let is_done = status.state == CardState::Done && !is_put_off(task);
        let others: Vec<_> = open.iter().map(|other| &other.fields).collect();
        self.mark(
            &task.fields,
            &others,
            if is_done { Mark::Done } else { Mark::Todo },
            &what,
        )?;
        if open.is_empty() {
            set_current(self.memory, self.author, &[])?;
        }
        Ok(())
    }

    fn failure_of(&self, task: &Dossier) -> Option<Verdict> {
        let cause = &task.status.reason.as_ref()?.message;
        let message = format!(
            "the task `{}`, card {}, did not finish: {cause}",
            text_of(&task.fields),
            task.status.id
        );
        let hint = format!(
            "`relevo retry {}` goes on from that task",
            self.run.status.id
        );
        Some(Verdict::Failed(
            Reason::new(Code::ChildFailed, message).with_hint(hint),
        ))
    }

    fn nothing_left(&self, plan: &[Item], tasks_done: usize) -> Verdict {
        let mut summary = format!(
            "{} done, and {} has no open task",
            count(tasks_done, "task"),
            self.file
        );
        let unmarked = plan.iter().filter(|item| item.mark.is_none()).count();
        if unmarked > 0 {
            summary += &format!("; {unmarked} of its items have no mark, so they are not tasks");
        }
        if tasks_done == 0 {
            return Verdict::Skipped(summary);
        }
        Verdict::Done {
            summary: Some(summary),
            outputs: Vec::new(),
            verified: true,
        }
    }

    fn mark(&self, task: &CardSpec, others: &[&CardSpec], mark: Mark, what: &str) -> Result<()> {
        self.memory.write(self.author, &self.file, what, |list| {
            marked(list, task, others, mark)
        })?;
        Ok(())
    }
}

/// A worker's `skip` says that the task needs nothing. `when` says only that now is not the time.
fn is_put_off(task: &Dossier) -> bool {
    let has_reported = task
        .changes()
        .any(|change| matches!(change, Change::Reported { .. }));
    task.status.skipped && task.fields.when.is_some() && !has_reported
}

/// The card of the task at this position, which is told what the task is a part of.
fn card_for(plan: &[Item], position: usize, template: &CardSpec) -> CardSpec {
    let task = &plan[position];
    let mut details = task.details.clone();
    let mut parent = task.parent;
    while let Some(above) = parent {
        details += &format!("\nIt is part of: {}", plan[above].in_full());
        parent = plan[above].parent;
    }
    let earlier_copies = plan[..position]
        .iter()
        .filter(|item| item.mark.is_some() && item.text == task.text)
        .count();
    let mut card = for_task(template, &task.text, &details);
    card.env.insert(COPY.to_owned(), earlier_copies.to_string());
    card
}
