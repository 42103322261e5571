//! The one pen for `.memory/`: each write is atomic and an event, and so is each edit that is made without it.

use std::collections::HashMap;
use std::sync::Mutex;
use std::{fs, io};

use include_dir::{Dir, include_dir};
use relevo_core::internal::{Command, Source, composed};
use relevo_core::{Actor, Change, Error, FileRecord, Result, Time};
use relevo_definitions::memory;
use relevo_definitions::memory::list::items;
use relevo_definitions::memory::{MEMORY, QUESTIONS};
use relevo_definitions::rewrite::rewrite;
use relevo_definitions::search::slug;
use relevo_definitions::stamp::Stamp;
use relevo_definitions::text::edit_as_saved;
use relevo_runner::describe_file;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Host;
use super::admission::Asker;
use super::agents::lock;
use crate::examples::files_in;

static STARTER: Dir = include_dir!("$CARGO_MANIFEST_DIR/starter");
const SECTION: &str = "section.md";

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum NoteKind {
    Decision,
    Learning,
    Research,
    Question,
}

/// How each file looked when it was last compared with the log.
#[derive(Default)]
pub struct Pen(Mutex<HashMap<String, Stamp>>);

impl Host {
    /// Returns the files that it made or added to. It overwrites nothing.
    pub fn start_memory(&self, asker: &Asker) -> Result<Vec<String>> {
        let (root, mut written) = (&self.workspace.root, Vec::new());
        for folder in
            ["decisions", "learnings", "research"].map(|name| root.join(MEMORY).join(name))
        {
            fs::create_dir_all(&folder).map_err(|error| Error::io("create", &folder, error))?;
        }
        let mut guides: Vec<_> = ["CLAUDE.md", "AGENTS.md"]
            .into_iter()
            .filter(|name| root.join(name).exists())
            .collect();
        guides.extend(guides.is_empty().then_some("CLAUDE.md"));
        for file in files_in(&STARTER) {
            let (path, content) = (
                file.path().to_string_lossy(),
                file.contents_utf8().unwrap_or_default(),
            );
            for target in if path == SECTION {
                guides.clone()
            } else {
                vec![&*path]
            } {
                let change = |old: &str| match path == SECTION {
                    true if !old.contains("relevo memory") => appended(
                        old,
                        &format!("{}{content}", if old.is_empty() { "" } else { "\n" }),
                    ),
                    false if old.is_empty() => content.to_owned(),
                    _ => old.to_owned(),
                };
                written.extend(
                    self.write_memory(asker, target, "set up", change)?
                        .then(|| target.to_owned()),
                );
            }
        }
        written.sort();
        Ok(written)
    }

    /// Returns the file. A note is a file of its own, so no editor that has another open can save over it.
    pub fn save_note(
        &self,
        asker: &Asker,
        kind: NoteKind,
        text: &str,
        topic: Option<&str>,
        when: Time,
    ) -> Result<String> {
        let (text, date) = (
            text.trim(),
            chrono::DateTime::<chrono::Utc>::from(when)
                .with_timezone(&chrono::Local)
                .date_naive(),
        );
        if text.is_empty() || text.len() > 1 << 19 || text.contains('\0') {
            return Err(Error::invalid(
                "the text is blank, is not text, or passes the limit of 512 KiB",
            ));
        }
        let name = slug(topic.unwrap_or(text));
        let stem = match kind {
            NoteKind::Decision => format!("{MEMORY}/decisions/{date}-{name}"),
            NoteKind::Learning => format!("{MEMORY}/learnings/{name}"),
            NoteKind::Research => format!("{MEMORY}/research/{name}"),
            NoteKind::Question => {
                return self
                    .save_question(asker, text, topic)
                    .map(|()| QUESTIONS.to_owned());
            }
        };
        let card = asker
            .attempt
            .map(|attempt| format!(", card {}", attempt.card))
            .unwrap_or_default();
        let body = format!(
            "{}{text}\n\n",
            topic
                .map(|topic| format!("# {}\n\n", topic.replace('\n', " ")))
                .unwrap_or_default()
        );
        for copy in 1.. {
            let (path, mut is_ours) = (
                if copy == 1 {
                    format!("{stem}.md")
                } else {
                    format!("{stem}-{copy}.md")
                },
                false,
            );
            let is_latest = !self
                .workspace
                .root
                .join(format!("{stem}-{}.md", copy + 1))
                .exists();
            // An attempt that is repeated saves the same again, which adds nothing. Going back to an earlier note does.
            let write = |old: &str| {
                is_ours = old.is_empty()
                    || (old.starts_with(&body)
                        && (is_latest || (!card.is_empty() && old.contains(&format!("{card})")))));
                if old.is_empty() {
                    format!("{body}({date}, {}{card})\n", asker.actor)
                } else {
                    old.to_owned()
                }
            };
            self.write_memory(asker, &path, text, write)?;
            if is_ours {
                return Ok(path);
            }
        }
        unreachable!("some name is free")
    }

    fn save_question(&self, asker: &Asker, text: &str, topic: Option<&str>) -> Result<()> {
        // On one line, where nothing in it can hide it or the items after it.
        let words: Vec<_> = topic
            .iter()
            .flat_map(|topic| [*topic, "-"])
            .chain([text])
            .flat_map(str::split_whitespace)
            .collect();
        let question = words.join(" ").replace("<!--", "<! --");
        let is_asked = |list: &str| {
            items(list)
                .iter()
                .any(|item| item.text == question && item.is_open_question())
        };
        let mut is_listed = false;
        self.write_memory(asker, QUESTIONS, text, |old| {
            let new = if is_asked(old) {
                old.to_owned()
            } else {
                appended(old, &format!("- [ ] {question}\n"))
            };
            is_listed = is_asked(&new);
            if is_listed { new } else { old.to_owned() }
        })?;
        if is_listed {
            Ok(())
        } else {
            Err(Error::invalid("the question has no words, or is struck out").at(QUESTIONS))
        }
    }

    /// `change` gets the file's text, with its own line ends; it may be asked again. Returns whether it changed anything.
    pub(super) fn write_memory(
        &self,
        asker: &Asker,
        path: &str,
        what: &str,
        mut change: impl FnMut(&str) -> String,
    ) -> Result<bool> {
        let mut stamps = lock(&self.pen.0);
        self.record_edits(&mut stamps)?;
        let (file, mut content) = (self.workspace.root.join(path), Vec::new());
        let wrote = rewrite(&file, |old| {
            content = edit_as_saved(old.unwrap_or_default(), path, &mut change)
                .map_err(io::Error::other)?;
            Ok(content.clone())
        });
        if !wrote.map_err(|error| {
            error
                .downcast::<Error>()
                .unwrap_or_else(|error| Error::io("write", &file, error))
        })? {
            return Ok(false);
        }
        let written = Change::MemoryWritten {
            files: vec![self.keep(path, &content)?],
            text: what.to_owned(),
        };
        self.engine
            .command(asker.actor, Command::Remember(asker.attempt, written))
            .map(|_| true)
    }

    pub fn notice_memory_edits(&self) -> Result<()> {
        self.record_edits(&mut lock(&self.pen.0))
    }

    fn record_edits(&self, stamps: &mut HashMap<String, Stamp>) -> Result<()> {
        let root = &self.workspace.root;
        let present: HashMap<_, _> = memory::files(root)
            .into_iter()
            .filter_map(|path| Some((Stamp::of(&root.join(&path))?, path)))
            .map(|(stamp, path)| (path, stamp))
            .collect();
        if present == *stamps && !present.is_empty() {
            return Ok(());
        }
        let (mut known, mut files) = (
            self.engine.look(|state| state.memory().clone())?,
            Vec::new(),
        );
        for (path, stamp) in &present {
            let hash = known.remove(&composed(path));
            let file = (stamps.get(path) != Some(stamp))
                .then(|| describe_file(root, path))
                .flatten();
            if let Some(file) = file.filter(|file| Some(&file.hash) != hash.as_ref()) {
                let content = (file.bytes <= 1 << 20)
                    .then(|| fs::read(root.join(path)).ok())
                    .flatten();
                files.push(content.map_or(Ok(file), |content| self.keep(path, &content))?);
            }
        }
        files.sort_by(|a, b| a.path.cmp(&b.path));
        if !files.is_empty() || !known.is_empty() {
            self.engine.command(
                &Actor::engine(),
                Command::Remember(
                    None,
                    Change::MemoryEdited {
                        files,
                        removed: known.into_keys().collect(),
                    },
                ),
            )?;
        }
        *stamps = present;
        Ok(())
    }

    fn keep(&self, path: &str, content: &[u8]) -> Result<FileRecord> {
        if !self.redactor().finds_secret(content) {
            self.blobs
                .put(content)
                .map_err(|error| Error::io("write in", &self.workspace.store, error))?;
        }
        Ok(FileRecord {
            path: composed(path),
            bytes: content.len() as u64,
            hash: blake3::hash(content).to_string(),
        })
    }
}

/// With the line ends that the file has.
pub(super) fn appended(old: &str, more: &str) -> String {
    let more = format!(
        "{}{more}",
        if old.is_empty() || old.ends_with('\n') {
            ""
        } else {
            "\n"
        }
    );
    old.to_owned()
        + &if old.contains("\r\n") {
            more.replace('\n', "\r\n")
        } else {
            more
        }
}
