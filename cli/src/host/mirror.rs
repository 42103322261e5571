//! Keeping `board/` in step with the log. It touches only files that are notes of this board's cards.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::{Duration, Instant};
use std::{fs, io};

use relevo_core::internal::create_folder_in;
use relevo_core::internal::{Source, State};
use relevo_core::{CardId, CardState, Code, Error, Result, Seq, Span, Time};
use relevo_definitions::rewrite::{move_file, rewrite};
use relevo_definitions::stamp::Stamp;
use relevo_definitions::text::decode;
use relevo_definitions::workspace::BOARD_FOLDER;
use relevo_projections::note::Note;
use serde_json::json;
use walkdir::WalkDir;

use super::Host;
use super::inbox::{INBOX, TAKEN};

const STRAYS: &str = "archive/strays";
const ARCHIVE: &str = "archive";
/// How far the notes have got. Without it they are all looked at again.
const MARK: &str = "mirrored";
/// An edited note is left alone for this long, so that it does not change under someone who is typing.
const TYPING: Span = Span::from_secs(5);

/// The paths of notes by card, from the board's folder.
type Listing = BTreeMap<CardId, Vec<String>>;

impl Host {
    /// A `thorough` pass also looks at the notes that show no sign of needing it, and so archives the old ones.
    pub fn mirror(&self, thorough: bool) -> Result<()> {
        static MIRRORING: Mutex<()> = Mutex::new(());
        let (_alone, settings, now) = (
            MIRRORING.lock(),
            self.workspace.settings.current(),
            Time::now(),
        );
        if !settings.mirror {
            return Ok(());
        }
        let (board, mark) = (
            self.workspace.root.join(BOARD_FOLDER),
            self.workspace.store.join(MARK),
        );
        create_folder_in(&self.workspace.root, &board.join(INBOX))
            .map_err(|error| Error::io("create", &board, error))?;
        let (head, cards) = (
            self.engine.log().head()?,
            self.engine.look(State::card_count)?,
        );
        let mut listing = list_notes(&board, cards);
        let strays = listing
            .split_off(&(cards + 1))
            .into_values()
            .flatten()
            .chain(listing.remove(&0).into_iter().flatten());
        strays
            .filter(|path| !path.starts_with(INBOX))
            .try_for_each(|path| set_aside(&board, &path))
            .map_err(|error| Error::io("move a note in", &board, error))?;
        let noted = fs::read(&mark)
            .ok()
            .and_then(|bytes| serde_json::from_slice::<(Seq, Time)>(&bytes).ok());
        let (mirrored, looked) = noted
            .filter(|(seq, _)| *seq <= head.seq())
            .unwrap_or_default();
        let mut due = self.misplaced_or_changed(&listing, mirrored, head.seq())?;
        let is_edited = |path: &String| {
            Stamp::of(&board.join(path))
                .is_some_and(|stamp| (looked - TYPING..=now - TYPING).contains(&stamp.changed()))
        };
        let doubtful = listing.iter().filter(|(_, paths)| {
            paths
                .iter()
                .any(|path| !path.starts_with(ARCHIVE) && (thorough || is_edited(path)))
        });
        due.extend(doubtful.map(|(id, _)| *id));
        let mut failure = None;
        for ids in due.iter().copied().collect::<Vec<_>>().chunks(500) {
            for mut card in self.engine.dossiers_of(ids.to_vec())? {
                // How long a wait lasts, and who is running, are not in the log.
                card.status
                    .reason
                    .take_if(|reason| reason.code == Code::NoSlot);
                let (note, known) = (
                    Note::of(&card, now - settings.retention.notes),
                    listing.get(&card.status.id),
                );
                let placed = place(&board, &note, known.map_or(&[], Vec::as_slice));
                failure = failure.or(placed
                    .err()
                    .map(|error| Error::io("write", &board.join(&note.path), error)));
            }
        }
        failure.map_or(Ok(()), Err)?;
        match (mirrored, due.is_empty()) == (head.seq(), true) {
            true => Ok(()),
            false => fs::write(&mark, json!((head.seq(), now)).to_string())
                .map_err(|error| Error::io("write", &mark, error)),
        }
    }

    fn misplaced_or_changed(
        &self,
        listing: &Listing,
        mirrored: Seq,
        head: Seq,
    ) -> Result<BTreeSet<CardId>> {
        let (mut due, sets) = (
            BTreeSet::new(),
            self.engine
                .look(|state| CardState::ALL.map(|each| (each, state.in_state(each).clone())))?,
        );
        self.engine.log().scan(mirrored, |event| {
            due.extend(event.card);
            ControlFlow::Continue(())
        })?;
        for (state, ids) in sets {
            let folder = format!("{state}/");
            let is_placed = |path: &String| {
                path.starts_with(&folder) || (state.has_ended() && path.starts_with(ARCHIVE))
            };
            // Why an open card waits can change with the events of others.
            let may_differ = !state.has_ended() && mirrored < head;
            due.extend(ids.iter().filter(|id| {
                may_differ
                    || !listing
                        .get(id)
                        .is_some_and(|paths| paths.len() == 1 && is_placed(&paths[0]))
            }));
        }
        Ok(due)
    }

    /// A resident's own pass. Returns how long until the next.
    pub fn keep_mirror(&self, last_thorough: &mut Option<Instant>) -> Duration {
        let (start, thorough) = (
            Instant::now(),
            last_thorough.is_none_or(|last| last.elapsed() > Duration::from_secs(3600)),
        );
        let failure = self.mirror(thorough).and(self.take_in_notes(TYPING)).err();
        *last_thorough = if thorough && failure.is_none() {
            Some(start)
        } else {
            *last_thorough
        };
        let _ = self.report_chore(MARK, "the board's folders are out of date", failure);
        // However many notes there are, looking at them takes a tenth of the time at most.
        (start.elapsed() * 10).clamp(Duration::from_millis(500), Duration::from_secs(60))
    }
}

/// To save reading them all, a note is taken for what its name says while nothing speaks against that.
fn list_notes(board: &Path, cards: CardId) -> Listing {
    let is_shown = |entry: &walkdir::DirEntry| {
        entry.depth() == 0
            || !(entry.file_name().as_encoded_bytes().starts_with(b".")
                || entry.path().ends_with(TAKEN)
                || entry.path().ends_with(STRAYS))
    };
    let files = WalkDir::new(board)
        .into_iter()
        .filter_entry(is_shown)
        .flatten()
        .filter(|entry| entry.file_type().is_file());
    let mut by_name = BTreeMap::<Option<CardId>, Vec<String>>::new();
    for path in
        files.filter_map(|file| Some(file.path().strip_prefix(board).ok()?.to_str()?.to_owned()))
    {
        let Some(stem) = path
            .strip_suffix(".md")
            .and_then(|stem| stem.rsplit('/').next())
        else {
            continue;
        };
        let id = stem
            .split(' ')
            .next()
            .and_then(|id| id.parse().ok())
            .filter(|id| {
                (1..=cards).contains(id) && path.contains('/') && !path.starts_with(INBOX)
            });
        by_name.entry(id).or_default().push(path);
    }
    let mut listing = Listing::new();
    for (named, paths) in by_name {
        let trusted = named.filter(|_| paths.len() == 1);
        for path in paths {
            let id = trusted.or_else(|| {
                Note::owner(&text_of(&fs::read(board.join(&path)).ok()?))?
                    .0
                    .or(named)
            });
            id.into_iter()
                .for_each(|id| listing.entry(id).or_default().push(path.clone()));
        }
    }
    listing
}

fn text_of(bytes: &[u8]) -> String {
    decode(bytes, "").unwrap_or_else(|_| String::from_utf8_lossy(bytes).into_owned())
}

/// Moves the card's note to where it belongs, brings it up to date, and folds any copies of it into it.
fn place(board: &Path, note: &Note, known: &[String]) -> io::Result<()> {
    let (target, mut copies) = (board.join(&note.path), Vec::new());
    for path in known {
        let text = text_of(&fs::read(board.join(path)).unwrap_or_default());
        match Note::owner(&text) {
            Some((_, uuid)) if uuid != note.uuid => set_aside(board, path)?,
            Some(_) if *path != note.path => copies.push((path, text)),
            _ => {}
        }
    }
    copies.sort_by_key(|(path, _)| path.starts_with(INBOX));
    if !target.exists() && !copies.is_empty() {
        move_file(&board.join(copies.remove(0).0), &target)?;
    }
    // The inbox says what is wrong with a copy that is put there.
    let (paths, texts): (Vec<_>, Vec<_>) = copies
        .into_iter()
        .filter(|(path, _)| !path.starts_with(INBOX))
        .unzip();
    rewrite(&target, |existing| {
        Ok(note
            .over(&text_of(existing.unwrap_or_default()), &texts)
            .into_bytes())
    })?;
    let is_unchanged =
        |(path, text): &(PathBuf, String)| fs::read(path).is_ok_and(|now| text_of(&now) == *text);
    paths
        .into_iter()
        .map(|path| board.join(path))
        .zip(texts)
        .filter(is_unchanged)
        .try_for_each(|(path, _)| fs::remove_file(path))
}

/// For the note of a card that this board does not have, as after a restore.
fn set_aside(board: &Path, path: &str) -> io::Result<()> {
    move_file(
        &board.join(path),
        &board
            .join(STRAYS)
            .join(Time::now().millis().to_string())
            .join(path),
    )
}
