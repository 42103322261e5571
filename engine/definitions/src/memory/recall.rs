//! Chooses what of the memory a task needs, within a budget of characters.
//!
//! The goals, the current task and the open questions come first, whatever the task is. The notes
//! follow, best match first, for as long as they fit. A last section says what was left out.

use std::path::Path;

use relevo_core::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::files::{CURRENT_TASK, GOALS, QUESTIONS, TASKS, open_questions, read_list};
use super::list::ready_tasks;
use super::notes::{Note, note_files, notes_of, read_text};
use crate::search::rank;
use crate::text::Opener;

/// A note that scores under this share of the best one matches only by chance.
const WEAKEST_MATCH: f32 = 0.15;
/// The most that is kept back for saying what was left out.
const ROOM_FOR_OMISSIONS: usize = 600;
/// About what the heading of a section takes.
const ROOM_FOR_HEADING: usize = 80;
const SECTION_END: &str = "\n\n";
const CUT: &str = "\n[cut here; the file has the rest]";

/// What of the shared memory a task is told.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Recall {
    /// What an agent gets. It has at most the budget's characters.
    pub text: String,
    /// The files that the text comes from.
    pub loaded: Vec<String>,
    /// The other files.
    pub left_out: Vec<LeftOut>,
}

/// A file that is not in the text, or not all of it.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct LeftOut {
    /// From the workspace.
    pub file: String,
    /// `unrelated`, `over budget`, `cut short`, or why it cannot be read.
    pub why: String,
}

impl Recall {
    /// With no `task`, notes are ranked for the current one. If there is no current task either,
    /// the newest notes come first.
    pub fn of(open: Opener, root: &Path, task: Option<&str>, budget: usize) -> Self {
        let mut selection = Selection {
            open,
            root,
            room: budget - (budget / 5).min(ROOM_FOR_OMISSIONS),
            text: String::new(),
            loaded: Vec::new(),
            omissions: Vec::new(),
        };
        let current_task = selection.current_task();
        let blockers = selection.blockers();
        let goals = selection.goals();
        selection.add_essentials(&[&goals, &current_task, &blockers]);

        let query = match task {
            None if !current_task.text.is_empty() => Some(current_task.text.as_str()),
            given => given,
        };
        selection.add_notes(query);
        selection.finish(budget)
    }
}

/// A part that every task is told, unless its text is empty.
struct Essential {
    title: &'static str,
    file: &'static str,
    text: String,
}

struct Omission {
    file: String,
    reason: Reason,
}

#[derive(PartialEq)]
enum Reason {
    Unrelated,
    OverBudget,
    CutShort,
    Unreadable(String),
}

impl Reason {
    fn as_str(&self) -> &str {
        match self {
            Self::Unrelated => "unrelated",
            Self::OverBudget => "over budget",
            Self::CutShort => "cut short",
            Self::Unreadable(cause) => cause,
        }
    }
}

/// A [`Recall`] in the making.
struct Selection<'a> {
    open: Opener<'a>,
    root: &'a Path,
    /// How many characters may still be added.
    room: usize,
    text: String,
    loaded: Vec<String>,
    omissions: Vec<Omission>,
}

impl Selection<'_> {
    fn goals(&mut self) -> Essential {
        Essential {
            title: "Goals",
            file: GOALS,
            text: self.or_omit(GOALS, read_text(self.open, self.root, GOALS)),
        }
    }

    /// The one that has a file of its own, or else the next of the plan.
    fn current_task(&mut self) -> Essential {
        let plan = self.or_omit(TASKS, read_list(self.open, self.root, TASKS));
        let mut task = Essential {
            title: "Current task",
            file: CURRENT_TASK,
            text: self.or_omit(CURRENT_TASK, read_text(self.open, self.root, CURRENT_TASK)),
        };
        if task.text.is_empty()
            && let Some(next) = ready_tasks(&plan).next()
        {
            task.file = TASKS;
            task.text = plan[next].in_full();
        }
        task
    }

    fn blockers(&mut self) -> Essential {
        let questions = self.or_omit(QUESTIONS, open_questions(self.open, self.root));
        let lines: Vec<_> = questions
            .iter()
            .map(|question| format!("- {}", question.in_full()))
            .collect();
        Essential {
            title: "Blockers: open questions",
            file: QUESTIONS,
            text: lines.join("\n"),
        }
    }

    /// If together they need over three quarters of the room, each is cut to one quarter. So none
    /// crowds out the others, or all the notes.
    fn add_essentials(&mut self, parts: &[&Essential]) {
        let parts = parts.iter().filter(|part| !part.text.is_empty());
        let quarter = self.room / 4;
        let needed: usize = parts
            .clone()
            .map(|part| length(&part.text) + ROOM_FOR_HEADING)
            .sum();
        for Essential { title, file, text } in parts {
            let mut section = format!("### {title} ({file})\n\n{text}");
            if needed > 3 * quarter && length(&section) + SECTION_END.len() > quarter {
                self.omit(file, Reason::CutShort);
                let kept = quarter.saturating_sub(length(CUT) + SECTION_END.len());
                section = first_characters(&section, kept) + CUT;
            }
            self.add(file, &section);
        }
    }

    fn add_notes(&mut self, query: Option<&str>) {
        let mut notes = Vec::new();
        for file in note_files(self.root) {
            let text = self.or_omit(&file, read_text(self.open, self.root, &file));
            if !text.is_empty() {
                notes.extend(notes_of(&file, &text));
            }
        }
        let chosen = match query {
            Some(query) => best_matches(query, &notes),
            None => notes.iter().collect(),
        };
        for Note { file, text, .. } in chosen {
            self.add(file, &format!("### {file}\n\n{text}"));
        }
        for Note { file, .. } in &notes {
            if !self.loaded.contains(file) {
                self.omit(file, Reason::Unrelated);
            }
        }
    }

    fn add(&mut self, file: &str, section: &str) {
        let needed = length(section) + SECTION_END.len();
        if needed > self.room {
            self.omit(file, Reason::OverBudget);
            return;
        }
        self.room -= needed;
        self.text += section;
        self.text += SECTION_END;
        if !self.loaded.iter().any(|loaded| loaded == file) {
            self.loaded.push(file.to_owned());
        }
    }

    /// Only the first reason for a file is kept.
    fn omit(&mut self, file: &str, reason: Reason) {
        if self.omissions.iter().all(|omission| omission.file != file) {
            let file = file.to_owned();
            self.omissions.push(Omission { file, reason });
        }
    }

    /// A file that cannot be read counts as empty, and is reported as left out.
    fn or_omit<T: Default>(&mut self, file: &str, content: Result<T>) -> T {
        content.unwrap_or_else(|error| {
            self.omit(file, Reason::Unreadable(error.message().to_owned()));
            T::default()
        })
    }

    fn finish(mut self, budget: usize) -> Recall {
        if !self.omissions.is_empty() {
            self.list_omissions(budget);
        }
        let left_out = self.omissions.into_iter().map(|omission| LeftOut {
            file: omission.file,
            why: omission.reason.as_str().to_owned(),
        });
        Recall {
            text: first_characters(self.text.trim_end(), budget),
            loaded: self.loaded,
            left_out: left_out.collect(),
        }
    }

    /// Counts the unrelated files, and names as many of the others as fit.
    fn list_omissions(&mut self, budget: usize) {
        let omissions = self.omissions.iter();
        let missed: Vec<_> = omissions
            .filter(|omission| omission.reason != Reason::Unrelated)
            .collect();
        self.text += &format!(
            "### Left out\n\n{} unrelated, and {} that did not fit or cannot be read",
            self.omissions.len() - missed.len(),
            missed.len()
        );
        let mut used = length(&self.text);
        for Omission { file, reason } in missed {
            let line = format!("\n- {file}: {}", reason.as_str());
            used += length(&line);
            if used > budget {
                break;
            }
            self.text += &line;
        }
    }
}

fn best_matches<'a>(query: &str, notes: &'a [Note]) -> Vec<&'a Note> {
    let documents = notes.iter().map(|note| (&*note.title, &*note.text));
    let matches = rank(query, documents);
    let best = matches.first().map_or(0.0, |best| best.score);
    matches
        .iter()
        .filter(|found| found.score >= best * WEAKEST_MATCH)
        .map(|found| &notes[found.index])
        .collect()
}

fn length(text: &str) -> usize {
    text.chars().count()
}

fn first_characters(text: &str, count: usize) -> String {
    text.chars().take(count).collect()
}
