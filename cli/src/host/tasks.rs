//! The work of a run with `tasks:`. Each attempt takes stock and adds one task's card, whose end wakes it again.
//!
//! All that it knows is in the files and in its own history, so any attempt can be cut off and repeated.

use relevo_core::internal::{Command, Dossier, Executor, Plan, Request, Source, Status, Steer, Verdict};
use relevo_core::{Actor, CardSpec, CardState, Change, Code, ErrorKind, Reason, Result};
use relevo_definitions::flows::for_task;
use relevo_definitions::memory::list::{Item, Mark, items};
use relevo_definitions::memory::{CURRENT_TASK, MEMORY, QUESTIONS, open_questions, read_list};

use super::Host;
use super::admission::Asker;
use super::memory::NoteKind;
use crate::output::count;

/// The answer given to a question that someone has ticked off or removed by hand.
const SETTLED: &str = "(settled in the file)";

struct Turn<'a> {
    host: &'a Host,
    run: Dossier,
    asker: Asker<'a>,
    file: String,
}

impl Host {
    pub(super) fn next_task(&self, plan: &Plan, file: &str) -> Result<Verdict> {
        let asker = Asker { actor: &Actor::engine(), attempt: Some(plan.attempt), request_id: None };
        let turn = Turn {
            host: self,
            run: self.engine.dossier(plan.attempt.card.into())?,
            asker,
            file: self.workspace.as_recorded(file),
        };
        match turn.take(&plan.fields.steps[0]) {
            Err(error) if error.kind() == ErrorKind::Invalid => {
                Ok(Verdict::Failed(Reason::new(Code::DefinitionBroken, error.to_string())))
            }
            verdict => verdict,
        }
    }

    pub(super) fn release_settled_questions(&self) -> Result<()> {
        let asking: Vec<_> = self.engine.look(|state| {
            let runs = state
                .in_state(CardState::Blocked)
                .iter()
                .filter(|&id| state.flow_of(id).is_some())
                .map(|id| state.status(id));
            runs.filter(|run| run.executor == Executor::Flow)
                .filter_map(|run| Some((run.id, run.reason.filter(|why| why.code == Code::Question)?)))
                .collect()
        })?;
        let is_settled = |question: &str| {
            open_questions(&self.workspace.root)
                .is_ok_and(|open| open.iter().all(|item| self.redactor().text(&item.in_full()) != question))
        };
        let settled = asking.into_iter().filter(|(_, reason)| is_settled(&reason.message));
        self.engine
            .submit_all(
                settled
                    .map(|(id, _)| {
                        Request::new(&Actor::engine(), Command::Steer(id, Steer::Answer(SETTLED.to_owned())))
                    })
                    .collect(),
            )
            .map(drop)
    }
}

impl Turn<'_> {
    fn take(&self, template: &CardSpec) -> Result<Verdict> {
        let (engine, id, root) = (&self.host.engine, self.run.status.id, &self.host.workspace.root);
        let tasks = engine.dossiers_of(engine.look(move |state| state.children(id).to_vec())?)?;
        let latest = tasks.last();
        let waits = Verdict::Waits { summary: None, outputs: Vec::new() };
        if latest.is_some_and(|task| !task.status.state.has_ended()) {
            return Ok(waits);
        }
        let family = latest
            .map(|task| task.status.id)
            .map(|task| engine.dossiers_of(engine.look(move |state| state.family(task))?))
            .transpose()?;
        family.iter().flatten().chain([&self.run]).try_for_each(|card| self.keep_answers(card))?;
        if let Some(failure) = latest.map(|task| self.close(task)).transpose()?.flatten() {
            return Ok(Verdict::Failed(failure));
        }
        if let Some(question) = open_questions(root)?.first() {
            let hint = format!("relevo answer {id} \"your answer\", or tick it off in {QUESTIONS}");
            return Ok(Verdict::Blocked(
                Reason::new(Code::Question, self.host.redactor().text(&question.in_full())).with_hint(hint),
            ));
        }
        if !root.join(&self.file).is_file() {
            return Ok(Verdict::Failed(
                Reason::new(Code::InputMissing, format!("the plan {} does not exist", self.file))
                    .with_hint("`relevo memory init` makes one"),
            ));
        }
        let list = read_list(root, &self.file)?;
        let Some(task) = list.iter().find(|item| item.is_open_task()) else {
            let unmarked = list.iter().filter(|item| item.mark.is_none()).count();
            let aside = if unmarked > 0 {
                format!("; {unmarked} of its items have no mark, so they are not tasks")
            } else {
                String::new()
            };
            let summary = format!("{} done, and {} has no open task{aside}", count(tasks.len(), "task"), self.file);
            return Ok(if tasks.is_empty() {
                Verdict::Skipped(summary)
            } else {
                Verdict::Done { summary: Some(summary), outputs: Vec::new(), verified: true }
            });
        };
        let card = CardSpec {
            key: Some(format!("task-{}", tasks.len() + 1)),
            ..for_task(template, &task.text, &task.details)
        };
        self.host.add_admitted(&self.asker, vec![card])?;
        self.mark(&task.text, Mark::Wip, &format!("began: {}", task.text))?;
        self.set_current(Some(task)).map(|()| waits)
    }

    /// Marks a task as its card ended. Returns why the run stops here, if it does.
    fn close(&self, task: &Dossier) -> Result<Option<Reason>> {
        let (Status { id, state, reason, .. }, text) =
            (&task.status, task.fields.env.get("RELEVO_TASK").map_or("", String::as_str));
        let what = format!("card {id} is {state}: {text}");
        if !self.has_written(&what) {
            self.mark(text, if *state == CardState::Done { Mark::Done } else { Mark::Todo }, &what)?;
            self.set_current(None)?;
        }
        Ok(reason.as_ref().map(|reason| {
            Reason::new(Code::ChildFailed, format!("the task `{text}`, card {id}, did not finish: {}", reason.message))
                .with_hint(format!("`relevo retry {}` goes on from that task", self.run.status.id))
        }))
    }

    fn mark(&self, text: &str, mark: Mark, what: &str) -> Result<()> {
        let change = |list: &str| {
            let same: Vec<_> =
                items(list).into_iter().filter(|item| item.mark.is_some() && item.text == text).collect();
            // A worker may have marked its task done itself, and then failed.
            let item = same.iter().find(|item| item.is_open_task()).or(same.last());
            item.map_or_else(|| list.to_owned(), |item| item.marked(list, mark))
        };
        self.host.write_memory(&self.asker, &self.file, what, change).map(drop)
    }

    /// The engine's part stands between two comments; whatever else the file holds stays.
    fn set_current(&self, task: Option<&Item>) -> Result<()> {
        const OPENING: &str = "<!-- the loop's task -->";
        const CLOSING: &str = "<!-- end of the loop's task -->";
        let part = format!("{OPENING}\n{}{CLOSING}", task.map(|task| task.in_full() + "\n").unwrap_or_default());
        let change = |old: &str| match old
            .split_once(OPENING)
            .and_then(|(before, rest)| Some((before, rest.split_once(CLOSING)?.1)))
        {
            Some((before, after)) => format!("{before}{part}{after}"),
            None => format!("{old}\n{part}\n"),
        };
        let has_memory = self.host.workspace.root.join(MEMORY).is_dir();
        has_memory
            .then(|| {
                self.host.write_memory(&self.asker, CURRENT_TASK, task.map_or("no task", |task| &task.text), change)
            })
            .transpose()
            .map(drop)
    }

    /// Each answer becomes a dated decision, and ticks its question off.
    fn keep_answers(&self, card: &Dossier) -> Result<()> {
        let mut question = "";
        for event in &card.history {
            match &event.change {
                Change::Blocked { reason } => question = &reason.message,
                Change::Answered { text } if text != SETTLED => {
                    let (asker, answered) =
                        (Asker { actor: &event.actor, ..self.asker }, format!("answered in event {}", event.seq));
                    let decision = format!("{question}\n\nAnswer: {}", text.trim());
                    if !self.has_written(&decision) {
                        self.host.save_note(
                            &asker,
                            NoteKind::Decision,
                            &decision,
                            Some(&question[..question.floor_char_boundary(80)]),
                            event.time,
                        )?;
                    }
                    let is_it =
                        |item: &Item| item.is_open_question() && self.host.redactor().text(&item.in_full()) == question;
                    let tick = |list: &str| {
                        items(list)
                            .into_iter()
                            .find(is_it)
                            .map_or_else(|| list.to_owned(), |item| item.marked(list, Mark::Done))
                    };
                    if !self.has_written(&answered) && self.host.workspace.root.join(QUESTIONS).exists() {
                        self.host.write_memory(&asker, QUESTIONS, &answered, tick)?;
                    }
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn has_written(&self, what: &str) -> bool {
        self.run.changes().any(|change| matches!(change, Change::MemoryWritten { text, .. } if text == what))
    }
}
