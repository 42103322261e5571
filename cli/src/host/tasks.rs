//! The work of a run with `tasks:`. Each attempt takes stock and adds one task's card, whose end wakes it again.
//!
//! All that it knows is in the files and in its own history, so any attempt can be cut off and repeated.

use relevo_core::internal::{
    Command, Dossier, Executor, Plan, Request, Source, Status, Steer, Verdict,
};
use relevo_core::{Actor, CardSpec, CardState, Change, Code, ErrorKind, Reason, Result};
use relevo_definitions::flows::for_task;
use relevo_definitions::memory::list::{Item, Mark, items, next_task};
use relevo_definitions::memory::{CURRENT_TASK, MEMORY, QUESTIONS, open_questions, read_list};

use super::Host;
use super::admission::Asker;
use super::memory::{NoteKind, appended};
use crate::output::count;

/// The answer given to a question that someone has ticked off or removed by hand.
const SETTLED: &str = "(settled in the file)";

/// Which of the items with its text a task is, from 0.
const COPY: &str = "RELEVO_TASK_COPY";

struct Turn<'a> {
    host: &'a Host,
    run: Dossier,
    asker: Asker<'a>,
    file: String,
}

impl Host {
    pub(super) fn next_task(&self, plan: &Plan, file: &str) -> Result<Verdict> {
        let asker = Asker {
            actor: &Actor::engine(),
            attempt: Some(plan.attempt),
            request_id: None,
        };
        let turn = Turn {
            host: self,
            run: self.engine.dossier(plan.attempt.card.into())?,
            asker,
            file: self.workspace.as_recorded(file),
        };
        match turn.take(&plan.fields.steps[0]) {
            Err(error) if error.kind() == ErrorKind::Invalid => Ok(Verdict::Failed(Reason::new(
                Code::DefinitionBroken,
                error.to_string(),
            ))),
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
                .filter_map(|run| {
                    Some((run.id, run.reason.filter(|why| why.code == Code::Question)?))
                })
                .collect()
        })?;
        let is_settled = |question: &str| {
            open_questions(&self.workspace.root).is_ok_and(|open| {
                open.iter()
                    .all(|item| self.redactor().text(&item.in_full()) != question)
            })
        };
        let settled = asking
            .into_iter()
            .filter(|(_, reason)| is_settled(&reason.message));
        self.engine
            .submit_all(
                settled
                    .map(|(id, _)| {
                        Request::new(
                            &Actor::engine(),
                            Command::Steer(id, Steer::Answer(SETTLED.to_owned())),
                        )
                    })
                    .collect(),
            )
            .map(drop)
    }
}

impl Turn<'_> {
    fn take(&self, template: &CardSpec) -> Result<Verdict> {
        let (engine, id, root) = (
            &self.host.engine,
            self.run.status.id,
            &self.host.workspace.root,
        );
        let tasks = engine.dossiers_of(engine.look(move |state| state.children(id).to_vec())?)?;
        let latest = tasks.last();
        let waits = Verdict::Waits {
            summary: None,
            outputs: Vec::new(),
        };
        if latest.is_some_and(|task| !task.status.state.has_ended()) {
            return Ok(waits);
        }
        let family = latest
            .map(|task| task.status.id)
            .map(|task| engine.dossiers_of(engine.look(move |state| state.family(task))?))
            .transpose()?;
        family
            .iter()
            .flatten()
            .chain([&self.run])
            .try_for_each(|card| self.keep_answers(card))?;
        if let Some(stop) = latest.map(|task| self.close(task)).transpose()?.flatten() {
            return Ok(stop);
        }
        if let Some(question) = open_questions(root)?.first() {
            let hint = format!("relevo answer {id} \"your answer\", or tick it off in {QUESTIONS}");
            return Ok(Verdict::Blocked(
                Reason::new(
                    Code::Question,
                    self.host.redactor().text(&question.in_full()),
                )
                .with_hint(hint),
            ));
        }
        if !root.join(&self.file).is_file() {
            return Ok(Verdict::Failed(
                Reason::new(
                    Code::InputMissing,
                    format!("the plan {} does not exist", self.file),
                )
                .with_hint("`relevo memory init` makes one"),
            ));
        }
        let list = read_list(root, &self.file)?;
        let Some(at) = next_task(&list) else {
            let unmarked = list.iter().filter(|item| item.mark.is_none()).count();
            let aside = if unmarked > 0 {
                format!("; {unmarked} of its items have no mark, so they are not tasks")
            } else {
                String::new()
            };
            let summary = format!(
                "{} done, and {} has no open task{aside}",
                count(tasks.len(), "task"),
                self.file
            );
            return Ok(if tasks.is_empty() {
                Verdict::Skipped(summary)
            } else {
                Verdict::Done {
                    summary: Some(summary),
                    outputs: Vec::new(),
                    verified: true,
                }
            });
        };
        let (task, above) = (
            &list[at],
            std::iter::successors(list[at].parent, |&above| list[above].parent),
        );
        let details = above.fold(task.details.clone(), |details, above| {
            format!("{details}\nIt is part of: {}", list[above].in_full())
        });
        let mut card = CardSpec {
            key: Some(format!("task-{}", tasks.len() + 1)),
            ..for_task(template, &task.text, &details)
        };
        card.env.insert(
            COPY.to_owned(),
            list[..at]
                .iter()
                .filter(|item| item.mark.is_some() && item.text == task.text)
                .count()
                .to_string(),
        );
        self.host.add_admitted(&self.asker, vec![card.clone()])?;
        self.mark(&card, Mark::Wip, &format!("began: {}", task.text))?;
        self.set_current(Some(task)).map(|()| waits)
    }

    /// Marks a task as its card ended. Returns how the run ends, if it ends here.
    fn close(&self, task: &Dossier) -> Result<Option<Verdict>> {
        let (
            Status {
                id,
                state,
                reason,
                skipped,
                ..
            },
            text,
        ) = (&task.status, text_of(&task.fields));
        // A worker's `skip` says that the task needs nothing. `when` says only that now is not the time.
        let is_put_off = *skipped
            && task.fields.when.is_some()
            && !task
                .changes()
                .any(|change| matches!(change, Change::Reported { .. }));
        let what = format!("card {id} is {state}: {text}");
        if !self.has_written(&what) {
            self.mark(
                &task.fields,
                if *state == CardState::Done && !is_put_off {
                    Mark::Done
                } else {
                    Mark::Todo
                },
                &what,
            )?;
            self.set_current(None)?;
        }
        let failure = reason.as_ref().map(|reason| {
            Reason::new(
                Code::ChildFailed,
                format!(
                    "the task `{text}`, card {id}, did not finish: {}",
                    reason.message
                ),
            )
            .with_hint(format!(
                "`relevo retry {}` goes on from that task",
                self.run.status.id
            ))
        });
        Ok(failure
            .map(Verdict::Failed)
            .or(is_put_off.then(|| Verdict::Skipped(format!("`when` put off the task `{text}`")))))
    }

    /// Its line may have been marked or reworded meanwhile, by a person or by its worker.
    fn mark(&self, task: &CardSpec, mark: Mark, what: &str) -> Result<()> {
        let (text, copy) = (
            text_of(task),
            task.env
                .get(COPY)
                .and_then(|copy| copy.parse().ok())
                .unwrap_or(0),
        );
        let change = |list: &str| {
            let all: Vec<_> = items(list)
                .into_iter()
                .filter(|item| item.mark.is_some())
                .collect();
            let only = |fits: &dyn Fn(&&Item) -> bool| {
                Some(all.iter().filter(fits).collect::<Vec<_>>())
                    .filter(|found| found.len() == 1)
                    .map(|found| found[0])
            };
            let same = all.iter().filter(|item| item.text == text).nth(copy);
            let item = same
                .or_else(|| only(&|item| item.mark == Some(Mark::Wip)))
                .or_else(|| only(&|item| item.text.starts_with(&format!("{text} "))));
            item.map_or_else(|| list.to_owned(), |item| item.marked(list, mark))
        };
        self.host
            .write_memory(&self.asker, &self.file, what, change)
            .map(drop)
    }

    /// The engine's part stands between two comments; whatever else the file holds stays.
    fn set_current(&self, task: Option<&Item>) -> Result<()> {
        const OPENING: &str = "<!-- the loop's task -->";
        const CLOSING: &str = "<!-- end of the loop's task -->";
        let part = format!(
            "{OPENING}\n{}{CLOSING}",
            task.map(|task| task.in_full() + "\n").unwrap_or_default()
        );
        let change = |old: &str| match old
            .split_once(OPENING)
            .and_then(|(before, rest)| Some((before, rest.split_once(CLOSING)?.1)))
        {
            Some((before, after)) => format!(
                "{before}{}{after}",
                if old.contains("\r\n") {
                    part.replace('\n', "\r\n")
                } else {
                    part.clone()
                }
            ),
            None => appended(old, &format!("\n{part}\n")),
        };
        let has_memory = self.host.workspace.root.join(MEMORY).is_dir();
        has_memory
            .then(|| {
                self.host.write_memory(
                    &self.asker,
                    CURRENT_TASK,
                    task.map_or("no task", |task| &task.text),
                    change,
                )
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
                    let (asker, answered) = (
                        Asker {
                            actor: &event.actor,
                            ..self.asker
                        },
                        format!("answered in event {}", event.seq),
                    );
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
                    let is_it = |item: &Item| {
                        item.is_open_question()
                            && self.host.redactor().text(&item.in_full()) == question
                    };
                    let tick = |list: &str| {
                        items(list)
                            .into_iter()
                            .find(is_it)
                            .map_or_else(|| list.to_owned(), |item| item.marked(list, Mark::Done))
                    };
                    if !self.has_written(&answered)
                        && self.host.workspace.root.join(QUESTIONS).exists()
                    {
                        self.host.write_memory(&asker, QUESTIONS, &answered, tick)?;
                    }
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn has_written(&self, what: &str) -> bool {
        self.run
            .changes()
            .any(|change| matches!(change, Change::MemoryWritten { text, .. } if text == what))
    }
}

fn text_of(task: &CardSpec) -> &str {
    task.env.get("RELEVO_TASK").map_or("", String::as_str)
}
