//! The recorded changes that a card, a period or an event stands for.

use std::collections::{BTreeSet, HashMap};
use std::ops::ControlFlow;

use relevo_core::internal::{ChangeId, Dossier, Source, State};
use relevo_core::{CardId, CardRef, Change, Error, Event, Executor, Result, Seq, Time};
use relevo_definitions::times::{Toward, parse_time};
use relevo_projections::batch::run_of;
use relevo_projections::changes::{Listed, taken_back_after};
use relevo_protocol::changes::Subject;

use crate::board::OpenBoard;

/// Some events, and the changes that they list.
pub struct Selection {
    /// The events that list changes, oldest first.
    pub listed: Vec<Listed>,
    /// The events about definitions and tokens, oldest first.
    pub definitions: Vec<Event>,
    /// The cards that had an attempt in it.
    pub cards: Vec<Dossier>,
    /// For each change that is taken back, the undo that took it back.
    pub taken_back: HashMap<ChangeId, Seq>,
    /// Whether one event was asked for by its number.
    pub is_one_event: bool,
}

impl Selection {
    pub fn of(board: &OpenBoard, subject: &Subject) -> Result<Self> {
        match (&subject.card, &subject.since, &subject.event) {
            (Some(card), None, None) => Self::of_run(board, card.as_str().into()),
            (None, Some(since), None) => {
                let since = parse_time(since, Toward::Past)?;
                let until = subject
                    .until
                    .as_deref()
                    .map(|until| parse_time(until, Toward::Past));
                Self::of_period(board, since, until.transpose()?)
            }
            (None, None, Some(event)) => Self::of_event(board, event),
            _ => Err(Error::invalid(
                "name one of a card, a time with --since, or an event with --event",
            )),
        }
    }

    pub fn of_run(board: &OpenBoard, card: CardRef) -> Result<Self> {
        let cards = board
            .engine
            .dossiers_of(Vec::from_iter(run_of(&board.engine, card)?))?;
        let mut events: Vec<_> = cards
            .iter()
            .flat_map(|card| &card.history)
            .filter(|event| is_about_changes(event))
            .cloned()
            .collect();
        events.sort_unstable_by_key(|event| event.seq);
        Self::from_events(board, events, cards)
    }

    /// Of the events after `after`, those up to and with `upto`.
    pub fn of_stretch(board: &OpenBoard, after: Seq, upto: Seq) -> Result<Self> {
        let mut events = Vec::new();
        board.engine.log().scan(after, |event| {
            if event.seq > upto {
                return ControlFlow::Break(());
            }
            events.extend(Some(event).filter(is_about_changes));
            ControlFlow::Continue(())
        })?;
        Self::from_events(board, events, Vec::new())
    }

    /// The cards that did work of their own, of which nothing was recorded.
    pub fn unrecorded(&self) -> Vec<CardId> {
        let is_unrecorded = |card: &&Dossier| {
            let by_default = matches!(card.status.executor, Executor::Agent(_));
            let has_process = by_default || card.status.executor == Executor::Command;
            let is_in_git = card.work().is_some() || card.fields.merges.is_some();
            has_process
                && !is_in_git
                && card.status.attempts > 0
                && !card.claimed_fields().record.unwrap_or(by_default)
        };
        self.cards
            .iter()
            .filter(is_unrecorded)
            .map(|card| card.status.id)
            .collect()
    }

    fn of_period(board: &OpenBoard, since: Time, until: Option<Time>) -> Result<Self> {
        let stretches = board
            .engine
            .look(move |state| state.stretches_between(Some(since), until))?;
        let mut events = Vec::new();
        let mut cards = BTreeSet::new();
        if let Some(first) = stretches.first() {
            board.engine.log().scan(first.start() - 1, |event| {
                if event.time >= since && until.is_none_or(|until| event.time < until) {
                    // Outside workers have leases, may be very many, and are never recorded.
                    if matches!(
                        event.change,
                        Change::Claimed { lease: None, .. } | Change::FilesChanged { .. }
                    ) {
                        cards.extend(event.card);
                    }
                    events.extend(Some(event).filter(is_about_changes));
                }
                ControlFlow::Continue(())
            })?;
        }
        Self::from_events(
            board,
            events,
            board.engine.dossiers_of(Vec::from_iter(cards))?,
        )
    }

    fn of_event(board: &OpenBoard, typed: &str) -> Result<Self> {
        let last = board.engine.look(State::seq)?;
        let seq = typed
            .parse::<Seq>()
            .ok()
            .filter(|seq| (1..=last).contains(seq));
        let selection = seq
            .map(|seq| Self::of_stretch(board, seq - 1, seq))
            .transpose()?;
        let Some(mut selection) = selection.filter(|selection| !selection.listed.is_empty()) else {
            let error = Error::invalid(format!("`{typed}` is no event that changed files"));
            return Err(error.with_hint("`relevo events --kind undone` lists the undos"));
        };
        selection.is_one_event = true;
        let card = selection.listed[0].event.card;
        selection.cards = board.engine.dossiers_of(Vec::from_iter(card))?;
        Ok(selection)
    }

    fn from_events(board: &OpenBoard, events: Vec<Event>, cards: Vec<Dossier>) -> Result<Self> {
        let log = board.engine.log();
        let (lists, definitions): (Vec<_>, _) = events
            .into_iter()
            .partition(|event| event.change.change_list().is_some());
        let taken_back = match lists.first() {
            Some(first) => taken_back_after(log, first.seq)?,
            None => HashMap::new(),
        };
        let listed = lists
            .into_iter()
            .filter_map(|event| Listed::of(log, event).transpose());
        Ok(Self {
            listed: listed.collect::<Result<_>>()?,
            definitions,
            cards,
            taken_back,
            is_one_event: false,
        })
    }
}

fn is_about_changes(event: &Event) -> bool {
    matches!(
        event.change,
        Change::FilesChanged { .. }
            | Change::Undone { .. }
            | Change::DefinitionChanged { .. }
            | Change::TokenIssued { .. }
            | Change::TokenRevoked { .. }
    )
}
