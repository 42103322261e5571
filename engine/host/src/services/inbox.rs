//! Turns each note in `board/inbox/` into a card, exactly once.
//!
//! A note that became a card moves to `inbox/taken/`. One that cannot stays, with the reason in a
//! file beside it and in an alert.

use std::collections::BTreeSet;
use std::fs::{self, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use relevo_core::internal::Now;
use relevo_core::{CardId, CardSpec, Code, Error, ErrorKind, Reason, Result, Span, Time};
use relevo_definitions::inbox::parse_note;
use relevo_definitions::rewrite::{move_file, rewrite};
use relevo_definitions::stamp::Stamp;
use relevo_definitions::text::read_definition;
use relevo_definitions::workspace::BOARD_FOLDER;
use relevo_projections::note::Note;

use crate::adding::{Author, add_cards};
use crate::alerts::{Finding, reconcile};
use crate::board::OpenBoard;
use crate::caller::system_user;
use crate::locking::lock;
use crate::supervisor::Service;

/// The inbox's folder, in the board's. It is also the key of its alert.
pub(super) const INBOX: &str = "inbox";
pub(super) const TAKEN: &str = "inbox/taken";
/// An editor saves while someone is still typing, so a note must have been left alone for this long.
pub(super) const TYPING: Span = Span::from_secs(5);
/// Further ahead than the clock of a file server is likely to be.
const FALSELY_DATED: Span = Span::from_secs(60);
const REASON_ENDING: &str = ".error.md";
/// Only a file that begins with this is the engine's to overwrite or remove.
const REASON_OPENING: &str = "The note of this name did not become a card:";
/// File systems allow 255 bytes, and the card's id goes before the name.
const LONGEST_NAME: usize = 200;

/// The service that empties the inbox. Clones take turns.
#[derive(Clone)]
pub struct Inbox {
    board: Arc<OpenBoard>,
    turn: Arc<Mutex<()>>,
}

impl Service for Inbox {
    fn name(&self) -> &'static str {
        "inbox"
    }

    fn run_once(&mut self, _now: Now) -> Result<Duration> {
        self.take_notes(TYPING)?;
        Ok(Duration::from_millis(if self.board.settings().mirror {
            500
        } else {
            1000
        }))
    }
}

impl Inbox {
    /// It does nothing unless the settings have `mirror = true`.
    pub fn new(board: Arc<OpenBoard>) -> Self {
        Self {
            board,
            turn: Arc::default(),
        }
    }

    /// Takes the notes that have not changed for `quiet`.
    pub fn take_notes(&self, quiet: Span) -> Result<()> {
        let _turn = lock(&self.turn);
        let folder = self.folder().join(INBOX);
        let names = self.file_names()?;
        let mut stale_reasons: BTreeSet<_> = names
            .iter()
            .filter(|name| name.ends_with(REASON_ENDING))
            .collect();
        let mut refusals = Vec::new();
        for name in names.iter().filter(|name| is_note(name)) {
            if is_settled(&folder.join(name), quiet) {
                match self.take(name) {
                    Ok(()) => continue,
                    Err(error) if is_the_notes_fault(&error) => {
                        refusals.push(self.refuse(name, &error)?)
                    }
                    Err(error) => return Err(error),
                }
            }
            stale_reasons.remove(&reason_file(name));
        }
        for name in stale_reasons {
            remove_reason(&folder.join(name))?;
        }
        let findings = Vec::from_iter(Finding::covering(INBOX, refusals));
        reconcile(
            &self.board.engine,
            &self.board.workspace,
            &[INBOX],
            findings,
        )
    }

    fn folder(&self) -> PathBuf {
        self.board.workspace.root.join(BOARD_FOLDER)
    }

    fn file_names(&self) -> Result<BTreeSet<String>> {
        let folder = self.folder().join(INBOX);
        // The mirror makes the folder, and says so if it cannot.
        if !self.board.settings().mirror || !folder.is_dir() {
            return Ok(BTreeSet::new());
        }
        let list = || -> io::Result<_> {
            folder
                .read_dir()?
                .map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()))
                .collect()
        };
        list().map_err(|error| Error::io("list", &folder, error))
    }

    fn take(&self, name: &str) -> Result<()> {
        let path = self.folder().join(INBOX).join(name);
        let shown = format!("{BOARD_FOLDER}/{INBOX}/{name}");
        let Some(saved) = path.metadata().ok().filter(Metadata::is_file) else {
            return Ok(());
        };
        let text = read_definition(&path, &shown)?;
        // An editor makes an empty note first.
        if text.trim().is_empty() {
            return Ok(());
        }
        if Note::owner(&text).is_some() {
            return Err(Error::invalid("it is the note of a card that exists")
                .at(&shown)
                .with_hint("for a new card, write a new note"));
        }
        // After a crash between the card and the move, the same saving of a note is the same request.
        let content = blake3::hash(format!("{name}\n{text}").as_bytes());
        let request_id = format!("{INBOX} {content} {}.{}", saved.mtime(), saved.mtime_nsec());
        let author = Author {
            actor: &system_user(saved.uid()),
            attempt: None,
            request_id: Some(&request_id),
        };
        let card = parse_note(&shown, &text)?;
        let id = self.add(author, card).map_err(|error| {
            if error.place().is_some() {
                error
            } else {
                error.at(&shown)
            }
        })?;
        move_file(&path, &self.place_when_taken(id, name))
            .map_err(|error| Error::io("move", &path, error))
    }

    fn add(&self, author: Author, card: CardSpec) -> Result<CardId> {
        let id = add_cards(&self.board, author, vec![card.clone()])?.ids[0];
        // Adding a key again returns the card that has it, which would lose a note that differs.
        let made = self.board.engine.card(id)?.fields;
        let differs = made.title != card.title
            || made.run != card.run
            || (card.body.is_some() && made.body != card.body);
        match card.key {
            Some(key) if differs => Err(Error::invalid(format!(
                "card {id} has the key `{key}` already"
            ))
            .with_hint("give it another key, or none")),
            _ => Ok(id),
        }
    }

    fn place_when_taken(&self, id: CardId, name: &str) -> PathBuf {
        let taken = self.folder().join(TAKEN);
        let name = &name[name.ceil_char_boundary(name.len().saturating_sub(LONGEST_NAME))..];
        let mut path = taken.join(format!("{id} {name}"));
        let mut copy = 1;
        while path.exists() {
            copy += 1;
            path = taken.join(format!("{id}-{copy} {name}"));
        }
        path
    }

    /// Writes the reason beside the note, and returns it for the alert.
    fn refuse(&self, name: &str, error: &Error) -> Result<Reason> {
        let cause = self.board.redactor().text(&error.to_string());
        let hint = error
            .hint()
            .unwrap_or("correct the note; it is read again by itself");
        let text = format!(
            "{REASON_OPENING}\n\n    {}\n\n    {hint}\n",
            cause.replace('\n', "\n    ")
        );
        let file = self.folder().join(INBOX).join(reason_file(name));
        let written = rewrite(&file, |old| match old {
            Some(someone_elses) if !is_reason(someone_elses) => Ok(someone_elses.to_vec()),
            _ => Ok(text.clone().into_bytes()),
        });
        written.map_err(|error| Error::io("write", &file, error))?;
        let reason = Reason::new(
            Code::DefinitionBroken,
            format!("a note in the inbox cannot become a card: {cause}"),
        );
        Ok(reason.with_hint(hint))
    }
}

fn is_note(name: &str) -> bool {
    let is_text = [".md", ".markdown", ".txt"]
        .iter()
        .any(|ending| name.to_lowercase().ends_with(ending));
    is_text && !name.starts_with('.') && !name.ends_with(REASON_ENDING)
}

fn is_settled(note: &Path, quiet: Span) -> bool {
    let Some(changed) = Stamp::of(note).map(|stamp| stamp.changed()) else {
        return false;
    };
    // A note that a false clock dated in the future would wait until then.
    Time::now().since(changed) >= quiet || changed.since(Time::now()) > FALSELY_DATED
}

fn is_the_notes_fault(error: &Error) -> bool {
    matches!(
        error.kind(),
        ErrorKind::Invalid | ErrorKind::NotFound | ErrorKind::Refused
    )
}

fn reason_file(note: &str) -> String {
    format!(
        "{}{REASON_ENDING}",
        note.strip_suffix(".md").unwrap_or(note)
    )
}

fn is_reason(content: &[u8]) -> bool {
    content.starts_with(REASON_OPENING.as_bytes())
}

fn remove_reason(file: &Path) -> Result<()> {
    if fs::read(file).is_ok_and(|content| is_reason(&content)) {
        fs::remove_file(file).map_err(|error| Error::io("remove", file, error))?;
    }
    Ok(())
}
