//! One attempt of the run: close the last task, and begin the next.

use relevo_core::internal::{Attempt, Dossier, Source, Verdict};
use relevo_core::{Actor, CardSpec, CardState, Change, Code, Reason, Result};
use relevo_definitions::flows::for_task;
use relevo_definitions::memory::list::{self, Item, Mark};
use relevo_definitions::memory::{QUESTIONS, open_questions, read_list};

use super::answers::{as_asked, keep_answers};
use super::marks::{COPY, has_written, marked, set_current, text_of};
use crate::adding::{Author, add_admitted};
use crate::board::OpenBoard;
use crate::confinement::workspace_guard;
use crate::memory::MemoryWriter;
use crate::wording::count;

const WAITS: Verdict = Verdict::Waits {
    summary: None,
    outputs: Vec::new(),
};

/// Adds a card like `template` for the next open task of the plan in `file`, or ends the run.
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
        let root = &self.board.workspace.root;
        let earlier = self
            .board
            .engine
            .look(move |state| state.children(id).to_vec())?;
        let last = earlier
            .last()
            .map(|&task| self.board.dossier(task))
            .transpose()?;
        if last
            .as_ref()
            .is_some_and(|task| !task.status.state.has_ended())
        {
            return Ok(WAITS);
        }
        self.keep_answers(last.as_ref())?;
        if let Some(last) = &last
            && let Some(verdict) = self.close(last)?
        {
            return Ok(verdict);
        }
        let guard = workspace_guard(&self.board.workspace);
        if let Some(question) = open_questions(&|path| guard.open(path), root)?.first() {
            let hint = format!("relevo answer {id} \"your answer\", or tick it off in {QUESTIONS}");
            return Ok(Verdict::Blocked(
                Reason::new(Code::Question, as_asked(self.board, question)).with_hint(hint),
            ));
        }
        if !root.join(&self.file).is_file() {
            let reason = Reason::new(
                Code::InputMissing,
                format!("the plan {} does not exist", self.file),
            );
            return Ok(Verdict::Failed(
                reason.with_hint("`relevo memory init` makes one"),
            ));
        }
        let plan = read_list(&|path| guard.open(path), root, &self.file)?;
        let Some(position) = list::next_task(&plan) else {
            return Ok(self.nothing_left(&plan, earlier.len()));
        };
        let task = &plan[position];
        let mut card = card_for(&plan, position, template);
        card.key = Some(format!("task-{}", earlier.len() + 1));
        add_admitted(self.board, self.author, vec![card.clone()])?;
        self.mark(&card, Mark::Wip, &format!("began: {}", task.text))?;
        set_current(self.memory, self.author, Some(task))?;
        Ok(WAITS)
    }

    /// Those given to the last task, to the cards under it, and to the run itself.
    fn keep_answers(&self, last: Option<&Dossier>) -> Result<()> {
        if let Some(last) = last {
            let id = last.status.id;
            let family = self.board.engine.look(move |state| state.family(id))?;
            for card in self.board.engine.dossiers_of(family)? {
                keep_answers(self.memory, self.author, &self.run, &card)?;
            }
        }
        keep_answers(self.memory, self.author, &self.run, &self.run)
    }

    /// Marks a task as its card ended. Returns how the run ends, if it ends here.
    fn close(&self, task: &Dossier) -> Result<Option<Verdict>> {
        let status = &task.status;
        let text = text_of(&task.fields);
        // A worker's `skip` says that the task needs nothing. `when` says only that now is not the time.
        let has_reported = task
            .changes()
            .any(|change| matches!(change, Change::Reported { .. }));
        let is_put_off = status.skipped && task.fields.when.is_some() && !has_reported;
        let what = format!("card {} is {}: {text}", status.id, status.state);
        if !has_written(&self.run, &what) {
            let is_done = status.state == CardState::Done && !is_put_off;
            self.mark(
                &task.fields,
                if is_done { Mark::Done } else { Mark::Todo },
                &what,
            )?;
            set_current(self.memory, self.author, None)?;
        }
        if let Some(reason) = &status.reason {
            let message = format!(
                "the task `{text}`, card {}, did not finish: {}",
                status.id, reason.message
            );
            let hint = format!(
                "`relevo retry {}` goes on from that task",
                self.run.status.id
            );
            return Ok(Some(Verdict::Failed(
                Reason::new(Code::ChildFailed, message).with_hint(hint),
            )));
        }
        if is_put_off {
            return Ok(Some(Verdict::Skipped(format!(
                "`when` put off the task `{text}`"
            ))));
        }
        Ok(None)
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

    fn mark(&self, task: &CardSpec, mark: Mark, what: &str) -> Result<()> {
        self.memory.write(self.author, &self.file, what, |list| {
            marked(list, task, mark)
        })?;
        Ok(())
    }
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
