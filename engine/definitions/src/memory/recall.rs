//! Choosing what of the memory a task needs.

use std::cmp::Reverse;
use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::list::{next_task, without_comments};
use super::{CURRENT_TASK, MEMORY, QUESTIONS, TASKS, files, open_questions, read_list};
use crate::library::stem;
use crate::search::rank;
use crate::text::read_definition;

const GOALS: &str = ".memory/goals.md";
/// A longer file is ranked a section at a time.
const LONG_NOTE: usize = 2000;
/// A note that scores under this share of the best one matches only by chance.
const WEAKEST_MATCH: f64 = 0.15;
const CUT: &str = "\n[cut here; the file has the rest]";

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Recall {
    /// What an agent gets. It has at most the budget's characters.
    pub text: String,
    pub loaded: Vec<String>,
    pub left_out: Vec<LeftOut>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct LeftOut {
    pub file: String,
    /// `unrelated`, `over budget`, `cut short`, or why it cannot be read.
    pub why: String,
}

struct Note {
    file: String,
    title: String,
    text: String,
}

fn length(text: &str) -> usize {
    text.chars().count()
}

impl Recall {
    /// With no `task`, notes are ranked for the current one; with none of either, the newest come first.
    pub fn of(root: &Path, task: Option<&str>, budget: usize) -> Self {
        let mut recall = Self::default();
        // Kept back for saying what was left out.
        let mut room = budget - (budget / 5).min(600);
        let next = read_list(root, TASKS)
            .map_err(|error| recall.leave(TASKS, error.message()))
            .unwrap_or_default();
        let next = next_task(&next).map(|at| &next[at]);
        let current = recall
            .read(root, CURRENT_TASK)
            .map(|text| (CURRENT_TASK, text))
            .or(next.map(|task| (TASKS, task.in_full())));
        let questions = open_questions(root)
            .map_err(|error| recall.leave(QUESTIONS, error.message()))
            .unwrap_or_default();
        let blockers = questions
            .iter()
            .map(|question| format!("- {}", question.in_full()))
            .reduce(|all, next| all + "\n" + &next);
        let fixed = [
            ("Goals", recall.read(root, GOALS).map(|text| (GOALS, text))),
            ("Current task", current.clone()),
            (
                "Blockers: open questions",
                blockers.map(|text| (QUESTIONS, text)),
            ),
        ];
        // None of the three may crowd out the others, or all the notes.
        let share = room / 4;
        let fits = fixed
            .iter()
            .flat_map(|(_, part)| part)
            .map(|(_, text)| length(text) + 80)
            .sum::<usize>()
            <= 3 * share;
        for (title, (file, text)) in fixed
            .into_iter()
            .filter_map(|(title, part)| Some((title, part?)))
        {
            let mut section = format!("### {title} ({file})\n\n{text}");
            if !fits && length(&section) + 2 > share {
                recall.leave(file, "cut short");
                section = section
                    .chars()
                    .take(share.saturating_sub(length(CUT) + 2))
                    .collect::<String>()
                    + CUT;
            }
            recall.add(file, &section, &mut room);
        }
        let notes = recall.notes(root);
        let query = task.or(current.as_ref().map(|(_, text)| text.as_str()));
        let ranked = query.map_or_else(
            || (0..notes.len()).map(|at| (at, 1.0)).collect(),
            |query| {
                rank(
                    query,
                    notes
                        .iter()
                        .map(|note| (note.title.as_str(), note.text.as_str())),
                )
            },
        );
        let weakest = ranked.first().map_or(0.0, |(_, best)| best * WEAKEST_MATCH);
        for Note { file, text, .. } in ranked
            .iter()
            .filter(|(_, score)| *score >= weakest)
            .map(|&(at, _)| &notes[at])
        {
            recall.add(file, &format!("### {file}\n\n{text}"), &mut room);
        }
        for Note { file, .. } in &notes {
            if !recall.loaded.contains(file) {
                recall.leave(file, "unrelated");
            }
        }
        recall.say_what_is_left_out(budget);
        recall
    }

    fn add(&mut self, file: &str, section: &str, room: &mut usize) {
        let Some(left) = room.checked_sub(length(section) + 2) else {
            return self.leave(file, "over budget");
        };
        *room = left;
        self.text += &format!("{section}\n\n");
        self.loaded
            .extend((!self.loaded.iter().any(|known| known == file)).then(|| file.to_owned()));
    }

    fn leave(&mut self, file: &str, why: &str) {
        if self.left_out.iter().all(|known| known.file != file) {
            self.left_out.push(LeftOut {
                file: file.to_owned(),
                why: why.to_owned(),
            });
        }
    }

    /// `None` if it has nothing but comments, or only the title that it starts with.
    fn read(&mut self, root: &Path, file: &str) -> Option<String> {
        let path = Some(root.join(file)).filter(|path| path.exists())?;
        let text = read_definition(&path, file)
            .map_err(|error| self.leave(file, error.message()))
            .ok()?;
        let lines: Vec<_> = without_comments(&text)
            .trim()
            .lines()
            .map(|line| line.trim_end().to_owned())
            .collect();
        let is_fixed = [GOALS, CURRENT_TASK].contains(&file);
        let has_title = is_fixed
            && lines.first().is_some_and(|line| {
                ["# goals", "# current task"].contains(&line.to_lowercase().as_str())
            });
        Some(lines[usize::from(has_title)..].join("\n").trim().to_owned())
            .filter(|text| !text.is_empty())
    }

    /// Newest first, which settles ties.
    fn notes(&mut self, root: &Path) -> Vec<Note> {
        let is_note = |file: &String| {
            ![
                GOALS,
                CURRENT_TASK,
                TASKS,
                QUESTIONS,
                &format!("{MEMORY}/README.md"),
            ]
            .contains(&file.as_str())
        };
        let mut files: Vec<_> = files(root).into_iter().filter(is_note).collect();
        files.sort_by_cached_key(|file| {
            Reverse((
                root.join(file)
                    .metadata()
                    .and_then(|file| file.modified())
                    .ok(),
                file.clone(),
            ))
        });
        let mut notes = Vec::new();
        for (file, text) in files
            .iter()
            .filter_map(|file| Some((file, self.read(root, file)?)))
        {
            let title = stem(file)
                .trim_start_matches(|c: char| c.is_ascii_digit() || c == '-')
                .to_owned();
            let mut parts = vec![String::new()];
            for piece in text.split_inclusive([' ', '\n']) {
                let so_far = parts.last().map_or("", String::as_str);
                let at_break =
                    so_far.ends_with('\n') && (piece == "## " || so_far.len() > LONG_NOTE);
                if text.len() > LONG_NOTE && (at_break || so_far.len() > LONG_NOTE * 3 / 2) {
                    parts.push(String::new());
                }
                parts.last_mut().into_iter().for_each(|part| *part += piece);
            }
            notes.extend(parts.iter().map(|part| Note {
                file: file.clone(),
                title: title.clone(),
                text: part.trim().to_owned(),
            }));
        }
        notes
    }

    fn say_what_is_left_out(&mut self, budget: usize) {
        let (unrelated, missed): (Vec<_>, Vec<_>) = self
            .left_out
            .iter()
            .partition(|left| left.why == "unrelated");
        if !self.left_out.is_empty() {
            self.text += &format!(
                "### Left out\n\n{} unrelated, and {} that did not fit or cannot be read",
                unrelated.len(),
                missed.len()
            );
            let mut room = budget.saturating_sub(length(&self.text));
            let names = missed
                .iter()
                .map(|left| format!("\n- {}: {}", left.file, left.why));
            self.text.extend(names.take_while(|line| {
                room.checked_sub(length(line))
                    .inspect(|left| room = *left)
                    .is_some()
            }));
        }
        self.text = self.text.trim_end().chars().take(budget).collect();
    }
}
