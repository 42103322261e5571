//! One pass of the mirror.

use std::collections::BTreeSet;
use std::fs;
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use relevo_core::internal::{Now, Source, State, create_folder_in};
use relevo_core::{CardId, CardState, Code, Error, Result, Seq, Time};
use relevo_definitions::stamp::Stamp;
use relevo_definitions::workspace::BOARD_FOLDER;
use relevo_projections::note::Note;
use serde::{Deserialize, Serialize};

use super::notes::{ARCHIVE, Listing, list_notes, place, set_aside};
use crate::board::OpenBoard;
use crate::locking::lock;
use crate::services::inbox::{INBOX, TYPING};
use crate::supervisor::Service;

const THOROUGH_EVERY_MS: u64 = 3_600_000;
const SHORTEST_WAIT: Duration = Duration::from_millis(500);
const LONGEST_WAIT: Duration = Duration::from_secs(60);
const CARDS_READ_AT_ONCE: usize = 500;

/// Which notes a pass looks at.
#[derive(Clone, Copy, PartialEq)]
pub enum Depth {
    /// Those whose card has changed, and those that have been moved or edited.
    Changes,
    /// Also all others that are not archived, which is how old ones get there.
    Thorough,
}

/// How far the notes have got: the last event in them, and when they were last looked at.
#[derive(Default, Serialize, Deserialize)]
struct Mark(Seq, Time);

/// The service that writes the notes. Clones take turns.
#[derive(Clone)]
pub struct Mirror {
    board: Arc<OpenBoard>,
    turn: Arc<Mutex<()>>,
    /// In awake time.
    last_thorough: Option<u64>,
}

impl Service for Mirror {
    fn name(&self) -> &'static str {
        "mirror"
    }

    fn run_once(&mut self, now: Now) -> Result<Duration> {
        let began = Instant::now();
        if self
            .last_thorough
            .is_none_or(|last| now.awake > last + THOROUGH_EVERY_MS)
        {
            self.update(Depth::Thorough)?;
            self.last_thorough = Some(now.awake);
        } else {
            self.update(Depth::Changes)?;
        }
        // However many notes there are, looking at them takes a tenth of the time at most.
        Ok((began.elapsed() * 10).clamp(SHORTEST_WAIT, LONGEST_WAIT))
    }

    /// The first pass over a large board writes a note for every card.
    fn patience(&self) -> Duration {
        Duration::from_secs(3600)
    }
}

impl Mirror {
    /// It does nothing unless the settings have `mirror = true`.
    pub fn new(board: Arc<OpenBoard>) -> Self {
        Self {
            board,
            turn: Arc::default(),
            last_thorough: None,
        }
    }

    /// Brings the notes up to date.
    pub fn update(&self, depth: Depth) -> Result<()> {
        let _turn = lock(&self.turn);
        if !self.board.settings().mirror {
            return Ok(());
        }
        let now = Time::now();
        let head = self.board.engine.log().head()?.seq();
        let listing = self.list_own_notes()?;
        let Mark(mirrored, last_look) = self.mark(head);
        let mut due = self.changed_or_misplaced(&listing, mirrored, head)?;
        for (id, paths) in &listing {
            let mut in_sight = paths.iter().filter(|path| !path.starts_with(ARCHIVE));
            if in_sight
                .any(|path| depth == Depth::Thorough || self.was_edited(path, last_look, now))
            {
                due.insert(*id);
            }
        }
        if mirrored == head && due.is_empty() {
            return Ok(());
        }
        self.write_notes(&listing, due, now)?;
        let mark = serde_json::json!(Mark(head, now)).to_string();
        fs::write(self.mark_file(), mark)
            .map_err(|error| Error::io("write", &self.mark_file(), error))
    }

    fn folder(&self) -> PathBuf {
        self.board.workspace.root.join(BOARD_FOLDER)
    }

    fn mark_file(&self) -> PathBuf {
        self.board.workspace.store.join("mirrored")
    }

    /// Without a mark that fits this log, every note is looked at again.
    fn mark(&self, head: Seq) -> Mark {
        let json = fs::read(self.mark_file()).unwrap_or_default();
        match serde_json::from_slice(&json) {
            Ok(Mark(seq, time)) if seq <= head => Mark(seq, time),
            _ => Mark::default(),
        }
    }

    /// Lists the notes, and sets aside those of cards that this board does not have.
    fn list_own_notes(&self) -> Result<Listing> {
        let folder = self.folder();
        create_folder_in(&self.board.workspace.root, &folder.join(INBOX))
            .map_err(|error| Error::io("create", &folder, error))?;
        let cards = self.board.engine.look(State::card_count)?;
        let (own, foreign): (Listing, Listing) = list_notes(&folder, cards)
            .into_iter()
            .partition(|(id, _)| (1..=cards).contains(id));
        for path in foreign
            .values()
            .flatten()
            .filter(|path| !path.starts_with(INBOX))
        {
            set_aside(&folder, path)
                .map_err(|error| Error::io("move a note in", &folder, error))?;
        }
        Ok(own)
    }

    /// An edit counts once it is a few seconds old, so that no note changes under someone's typing.
    fn was_edited(&self, path: &str, last_look: Time, now: Time) -> bool {
        let settled_since_last_look = last_look - TYPING..=now - TYPING;
        Stamp::of(&self.folder().join(path))
            .is_some_and(|stamp| settled_since_last_look.contains(&stamp.changed()))
    }

    fn changed_or_misplaced(
        &self,
        listing: &Listing,
        mirrored: Seq,
        head: Seq,
    ) -> Result<BTreeSet<CardId>> {
        let engine = &self.board.engine;
        let by_state =
            engine.look(|state| CardState::ALL.map(|each| (each, state.in_state(each).clone())))?;
        let mut due = BTreeSet::new();
        engine.log().scan(mirrored, |event| {
            due.extend(event.card);
            ControlFlow::Continue(())
        })?;
        for (state, ids) in by_state {
            let folder = format!("{state}/");
            let is_placed = |id: &CardId| match listing.get(id).map(Vec::as_slice) {
                Some([path]) => {
                    path.starts_with(&folder) || (state.has_ended() && path.starts_with(ARCHIVE))
                }
                _ => false,
            };
            // Why an open card waits can change with the events of others.
            let may_differ = !state.has_ended() && mirrored < head;
            due.extend(ids.iter().filter(|id| may_differ || !is_placed(id)));
        }
        Ok(due)
    }

    /// A note that cannot be written stops no other. Its error is returned at the end.
    fn write_notes(&self, listing: &Listing, due: BTreeSet<CardId>, now: Time) -> Result<()> {
        let folder = self.folder();
        let archived_before = now - self.board.settings().retention.notes;
        let due: Vec<_> = due.into_iter().collect();
        let mut outcome = Ok(());
        for ids in due.chunks(CARDS_READ_AT_ONCE) {
            for mut card in self.board.engine.dossiers_of(ids.to_vec())? {
                // Whether an engine is running is not in the log, so the note does not say.
                card.status
                    .reason
                    .take_if(|reason| reason.code == Code::NoSlot);
                let note = Note::of(&card, archived_before);
                let known = listing.get(&card.status.id).map_or(&[][..], Vec::as_slice);
                let placed = place(&folder, &note, known);
                outcome = outcome.and(
                    placed.map_err(|error| Error::io("write", &folder.join(&note.path), error)),
                );
            }
        }
        outcome
    }
}
