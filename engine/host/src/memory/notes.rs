//! Saving a note or a question.

use chrono::{DateTime, Local, NaiveDate, Utc};
use relevo_core::{Error, Result, Time};
use relevo_definitions::memory::list::items;
use relevo_definitions::memory::{MEMORY, QUESTIONS};
use relevo_definitions::search::slug;
use relevo_protocol::memory::{NewNote, NoteKind};

use super::text::appended;
use super::writer::MemoryWriter;
use crate::adding::Author;

const LONGEST_NOTE: usize = 512 << 10;

/// Returns the file. A note is a file of its own, so no editor that has another open can save over
/// it. Saving the same note again adds nothing.
pub fn save_note(
    memory: &MemoryWriter,
    author: Author,
    note: &NewNote,
    when: Time,
) -> Result<String> {
    let text = note.text.trim();
    if text.is_empty() || text.len() > LONGEST_NOTE || text.contains('\0') {
        return Err(Error::invalid(
            "the text is blank, is not text, or passes the limit of 512 KiB",
        ));
    }
    let topic = note.topic.as_deref();
    let date = DateTime::<Utc>::from(when)
        .with_timezone(&Local)
        .date_naive();
    let name = slug(topic.unwrap_or(text));
    let stem = match note.kind {
        NoteKind::Decision => format!("{MEMORY}/decisions/{date}-{name}"),
        NoteKind::Learning => format!("{MEMORY}/learnings/{name}"),
        NoteKind::Research => format!("{MEMORY}/research/{name}"),
        NoteKind::Question => {
            save_question(memory, author, text, topic)?;
            return Ok(QUESTIONS.to_owned());
        }
    };
    let body = match topic {
        Some(topic) => format!("# {}\n\n{text}\n\n", topic.replace('\n', " ")),
        None => format!("{text}\n\n"),
    };
    Draft {
        stem,
        body,
        text,
        date,
    }
    .save(memory, author)
}

/// A note that has yet to find its file among those with its name.
struct Draft<'a> {
    stem: String,
    body: String,
    text: &'a str,
    date: NaiveDate,
}

impl Draft<'_> {
    fn save(&self, memory: &MemoryWriter, author: Author) -> Result<String> {
        let of_card = author
            .attempt
            .map(|attempt| format!(", card {}", attempt.card));
        let content = format!(
            "{}({}, {}{})\n",
            self.body,
            self.date,
            author.actor,
            of_card.as_deref().unwrap_or_default()
        );
        let mut copy = 1;
        loop {
            let path = self.path(copy);
            let is_latest = !memory
                .board
                .workspace
                .root
                .join(self.path(copy + 1))
                .exists();
            let mut is_ours = false;
            memory.write(author, &path, self.text, |old| {
                // An attempt that is repeated saves the same again, which adds nothing. Going back
                // to an earlier note of someone else's does, since a later one has overruled it.
                let is_by_same_card = of_card
                    .as_ref()
                    .is_some_and(|card| old.contains(&format!("{card})")));
                is_ours = old.is_empty()
                    || (old.starts_with(&self.body) && (is_latest || is_by_same_card));
                if old.is_empty() {
                    content.clone()
                } else {
                    old.to_owned()
                }
            })?;
            if is_ours {
                return Ok(path);
            }
            copy += 1;
        }
    }

    fn path(&self, copy: usize) -> String {
        if copy == 1 {
            format!("{}.md", self.stem)
        } else {
            format!("{}-{copy}.md", self.stem)
        }
    }
}

fn save_question(
    memory: &MemoryWriter,
    author: Author,
    text: &str,
    topic: Option<&str>,
) -> Result<()> {
    let whole = match topic {
        Some(topic) => format!("{topic} - {text}"),
        None => text.to_owned(),
    };
    // On one line and with no comment, so that nothing in it can hide it or the items after it.
    let question = whole
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ")
        .replace("<!--", "<! --");
    let is_asked_in = |list: &str| {
        items(list)
            .iter()
            .any(|item| item.text == question && item.is_open_question())
    };
    let mut is_listed = false;
    memory.write(author, QUESTIONS, text, |old| {
        let new = if is_asked_in(old) {
            old.to_owned()
        } else {
            appended(old, &format!("- [ ] {question}\n"))
        };
        is_listed = is_asked_in(&new);
        if is_listed { new } else { old.to_owned() }
    })?;
    if !is_listed {
        return Err(Error::invalid("the question has no words, or is struck out").at(QUESTIONS));
    }
    Ok(())
}
