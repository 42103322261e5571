//! One pass of the mirror.

use std::collections::{BTreeSet, HashSet};
use std::fs;
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use relevo_core::internal::{Now, Source, State, create_folder_in};
use relevo_core::{CardId, CardState, Change, Code, Error, Result, Seq, Time};
use relevo_definitions::stamp::Stamp;
use relevo_definitions::workspace::BOARD_FOLDER;
use relevo_projections::note::Note;
use serde::{Deserialize, Serialize};

use super::notes::{ARCHIVE, Listing, discard, find_by_name, list_notes, place, set_aside};
use super::routine::Routine;
use crate::board::OpenBoard;
use crate::locking::lock;
use crate::services::inbox::{INBOX, TYPING};
use crate::supervisor::Service;

const THOROUGH_EVERY_MS: u64 = 3_600_000;
const SHORTEST_WAIT: Duration = Duration::from_millis(500);
const LONGEST_WAIT: Duration = Duration::from_secs(60);
const CARDS_READ_AT_ONCE: usize = 500;
const CARDS_IN_A_LOOK: usize = 10_000;

/// Which notes a pass looks at.
#[derive(Clone, Copy, PartialEq)]
pub enum Depth {
    /// Only those whose card has changed, so that a command costs the same on any board.
    Events,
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
        let Mark(mirrored, last_look) = self.mark(head);
        let routine = Routine::of(&self.board.workspace);
        let mut due = self.changed(mirrored, head)?;
        if depth == Depth::Events
            && mirrored > 0
            && let Some(listing) = self.find_notes(&due, mirrored)?
        {
            if mirrored == head {
                return Ok(());
            }
            self.write_notes(&listing, due, &routine, now)?;
            return self.save(&Mark(head, last_look));
        }

        let listing = self.list_own_notes()?;
        due.extend(self.misplaced(&listing, &routine)?);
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
        self.write_notes(&listing, due, &routine, now)?;
        self.save(&Mark(head, now))
    }

    fn save(&self, mark: &Mark) -> Result<()> {
        fs::write(self.mark_file(), serde_json::json!(mark).to_string())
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

    /// The cards whose notes the events since `mirrored` may have outdated.
    fn changed(&self, mirrored: Seq, head: Seq) -> Result<BTreeSet<CardId>> {
        let engine = &self.board.engine;
        let mut changed = BTreeSet::new();
        if mirrored == head {
            return Ok(changed);
        }
        let mut completed = Vec::new();
        let mut only_adds = true;
        engine.log().scan(mirrored, |event| {
            changed.extend(event.card);
            only_adds &= matches!(event.change, Change::Created { parent: None, .. });
            if matches!(event.change, Change::Completed { .. }) {
                completed.extend(event.card);
            }
            ControlFlow::Continue(())
        })?;
        if only_adds {
            return Ok(changed);
        }
        changed.extend(engine.look(move |state| {
            // Why an open card waits can change with the events of others.
            let open = [CardState::Pending, CardState::Waiting]
                .into_iter()
                .flat_map(|open| state.in_state(open).iter());
            let mut affected: Vec<_> = open
                .filter(|&id| state.is_affected_after(id, mirrored))
                .collect();
            // A step turns out to be routine only when its run ends.
            let runs = completed.iter().filter(|&&id| state.top(id) == id);
            affected.extend(runs.flat_map(|&run| state.family(run)));
            affected
        })?);
        Ok(changed)
    }

    /// Where these cards' notes are, or `None` if it takes a look through all notes to know.
    fn find_notes(&self, cards: &BTreeSet<CardId>, mirrored: Seq) -> Result<Option<Listing>> {
        if cards.len() > CARDS_READ_AT_ONCE {
            return Ok(None);
        }
        let mut listing = Listing::new();
        for card in self
            .board
            .engine
            .dossiers_of(cards.iter().copied().collect())?
        {
            let is_new = card.history[0].seq > mirrored;
            match find_by_name(&self.folder(), &Note::of(&card, Time::default())) {
                Some(path) => drop(listing.insert(card.status.id, vec![path])),
                None if is_new => {}
                None => return Ok(None),
            }
        }
        Ok(Some(listing))
    }

    fn misplaced(&self, listing: &Listing, routine: &Routine) -> Result<Vec<CardId>> {
        let engine = &self.board.engine;
        let by_state =
            engine.look(|state| CardState::ALL.map(|each| (each, state.in_state(each).clone())))?;
        let mut misplaced = Vec::new();
        let mut missing = Vec::new();
        for (state, ids) in by_state {
            let folder = format!("{state}/");
            for id in ids.iter() {
                match listing.get(&id).map(Vec::as_slice) {
                    None => missing.push(id),
                    Some([path])
                        if path.starts_with(&folder)
                            || (state.has_ended() && path.starts_with(ARCHIVE)) => {}
                    Some(_) => misplaced.push(id),
                }
            }
        }
        // A look holds up the writer, and years of routine cards have no notes.
        for ids in missing.chunks(CARDS_IN_A_LOOK) {
            let routine = self.routine_among(ids, routine)?;
            misplaced.extend(ids.iter().filter(|id| !routine.contains(id)));
        }
        Ok(misplaced)
    }

    fn routine_among(&self, ids: &[CardId], routine: &Routine) -> Result<HashSet<CardId>> {
        let (ids, routine) = (ids.to_vec(), routine.clone());
        self.board.engine.look(move |state| {
            ids.iter()
                .copied()
                .filter(|&id| routine.includes(state, id))
                .collect()
        })
    }

    /// A note that cannot be written stops no other. Its error is returned at the end.
    fn write_notes(
        &self,
        listing: &Listing,
        due: BTreeSet<CardId>,
        routine: &Routine,
        now: Time,
    ) -> Result<()> {
        let folder = self.folder();
        let archived_before = now - self.board.settings().retention.notes;
        let due: Vec<_> = due.into_iter().collect();
        let mut outcome = Ok(());
        for ids in due.chunks(CARDS_READ_AT_ONCE) {
            let routine = self.routine_among(ids, routine)?;
            for mut card in self.board.engine.dossiers_of(ids.to_vec())? {
                // Whether an engine is running is not in the log, so the note does not say.
                card.status
                    .reason
                    .take_if(|reason| reason.code == Code::NoSlot);
                let note = Note::of(&card, archived_before);
                let known = listing.get(&card.status.id).map_or(&[][..], Vec::as_slice);
                let needs_none = routine.contains(&card.status.id)
                    && discard(&folder, &note, known).unwrap_or(false);
                let placed = if needs_none {
                    Ok(())
                } else {
                    place(&folder, &note, known)
                };
                outcome = outcome.and(
                    placed.map_err(|error| Error::io("write", &folder.join(&note.path), error)),
                );
            }
        }
        outcome
    }
}
