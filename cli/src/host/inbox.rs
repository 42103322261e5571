//! Turning the notes in `board/inbox/` into cards, each exactly once.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use relevo_core::{Code, Error, ErrorKind, Reason, Result, Span, Time};
use relevo_definitions::inbox::parse_note;
use relevo_definitions::rewrite::{move_file, rewrite};
use relevo_definitions::stamp::Stamp;
use relevo_definitions::text::read_definition;
use relevo_definitions::workspace::BOARD_FOLDER;
use relevo_projections::note::Note;
use relevo_service::alerts::{Finding, reconcile};

use super::admission::Asker;
use super::{Host, user};

pub const INBOX: &str = "inbox";
pub const TAKEN: &str = "inbox/taken";
/// Further ahead than the clock of a file server is likely to be.
const FALSELY_DATED: relevo_core::Span = relevo_core::Span::from_secs(60);
const REASON_ENDING: &str = ".error.md";

impl Host {
    /// Takes those that have not changed for `quiet`: an editor saves while someone is still typing.
    pub fn take_in_notes(&self, quiet: Span) -> Result<()> {
        static TAKING: Mutex<()> = Mutex::new(());
        let (_alone, board, mut findings) = (
            TAKING.lock(),
            self.workspace.root.join(BOARD_FOLDER),
            Vec::new(),
        );
        let entries = self
            .workspace
            .settings
            .current()
            .mirror
            .then(|| board.join(INBOX).read_dir().ok())
            .flatten();
        let mut names: Vec<_> = entries
            .into_iter()
            .flatten()
            .flatten()
            .filter_map(|entry| entry.file_name().into_string().ok())
            .collect();
        names.sort();
        let is_note = |name: &&String| {
            [".md", ".markdown", ".txt"]
                .iter()
                .any(|ending| name.to_lowercase().ends_with(ending))
                && !name.starts_with('.')
                && !name.ends_with(REASON_ENDING)
        };
        let reason_file = |name: &str| {
            format!(
                "{}{REASON_ENDING}",
                name.strip_suffix(".md").unwrap_or(name)
            )
        };
        let mut stale: BTreeSet<_> = names
            .iter()
            .filter(|name| name.ends_with(REASON_ENDING))
            .cloned()
            .collect();
        for name in names.iter().filter(is_note) {
            let (path, beside) = (
                board.join(INBOX).join(name),
                board.join(INBOX).join(reason_file(name)),
            );
            let is_settled = Stamp::of(&path).is_some_and(|stamp| {
                // A note that a false clock dated in the future would wait until then.
                Time::now().since(stamp.changed()) >= quiet
                    || stamp.changed().since(Time::now()) > FALSELY_DATED
            });
            match is_settled.then(|| self.take_in(&board, name)) {
                Some(Ok(())) => continue,
                Some(Err(error))
                    if !matches!(
                        error.kind(),
                        ErrorKind::Invalid | ErrorKind::NotFound | ErrorKind::Refused
                    ) =>
                {
                    return Err(error);
                }
                Some(Err(error)) => {
                    let (cause, hint) = (
                        self.redactor().text(&error.to_string()),
                        error
                            .hint()
                            .unwrap_or("correct the note; it is read again by itself"),
                    );
                    let text = format!(
                        "{REASON_OPENING}\n\n    {}\n\n    {hint}\n",
                        cause.replace('\n', "\n    ")
                    );
                    rewrite(&beside, |old| {
                        Ok(old
                            .filter(|old| !old.starts_with(REASON_OPENING.as_bytes()))
                            .unwrap_or(text.as_bytes())
                            .to_vec())
                    })
                    .map_err(|error| Error::io("write", &beside, error))?;
                    findings.push(
                        Reason::new(
                            Code::DefinitionBroken,
                            format!("a note in the inbox cannot become a card: {cause}"),
                        )
                        .with_hint(hint),
                    );
                }
                None => {}
            }
            stale.remove(&reason_file(name));
        }
        let is_ours = |path: &PathBuf| {
            fs::read(path).is_ok_and(|text| text.starts_with(REASON_OPENING.as_bytes()))
        };
        stale
            .iter()
            .map(|name| board.join(INBOX).join(name))
            .filter(is_ours)
            .for_each(|path| drop(fs::remove_file(path)));
        reconcile(
            &self.engine,
            &self.workspace,
            &[INBOX],
            Finding::covering(INBOX, findings).into_iter().collect(),
        )
    }

    fn take_in(&self, board: &Path, name: &str) -> Result<()> {
        let (path, file) = (
            board.join(INBOX).join(name),
            format!("{BOARD_FOLDER}/{INBOX}/{name}"),
        );
        let Some(saved) = path.metadata().ok().filter(|file| file.is_file()) else {
            return Ok(());
        };
        let text = read_definition(&path, &file)?;
        // An editor makes an empty note first.
        if text.trim().is_empty() {
            return Ok(());
        }
        if Note::owner(&text).is_some() {
            return Err(Error::invalid("it is the note of a card that exists")
                .at(&file)
                .with_hint("for a new card, write a new note"));
        }
        // After a crash between the card and the move, the same saving of the same note is the same request.
        let request = format!(
            "{INBOX} {} {}.{}",
            blake3::hash(format!("{name}\n{text}").as_bytes()),
            saved.mtime(),
            saved.mtime_nsec()
        );
        let asker = Asker {
            actor: &user(saved.uid()),
            attempt: None,
            request_id: Some(&request),
        };
        let card = parse_note(&file, &text)?;
        let added = self.add_cards(&asker, vec![card.clone()]);
        let id = added
            .map_err(|error| {
                if error.place().is_some() {
                    error
                } else {
                    error.at(&file)
                }
            })?
            .ids[0];
        let made = self.engine.card(id)?.fields;
        if let Some(key) = card.key.filter(|_| {
            (&made.title, &made.run) != (&card.title, &card.run)
                || (card.body.is_some() && made.body != card.body)
        }) {
            return Err(
                Error::invalid(format!("card {id} has the key `{key}` already"))
                    .at(&file)
                    .with_hint("give it another key, or none"),
            );
        }
        let names = (1..).map(|copy| {
            board.join(TAKEN).join(format!(
                "{id}{} {}",
                if copy > 1 {
                    format!("-{copy}")
                } else {
                    String::new()
                },
                &name[name.ceil_char_boundary(name.len().saturating_sub(200))..]
            ))
        });
        let taken = names
            .take(1000)
            .find(|path| !path.exists())
            .unwrap_or_default();
        move_file(&path, &taken).map_err(|error| Error::io("move", &path, error))
    }
}

const REASON_OPENING: &str = "The note of this name did not become a card:";
