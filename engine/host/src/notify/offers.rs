//! The actions that a message offers, and the tickets that bind each to what its reader saw.
//!
//! A ticket is a card's id and a short code. The code is made with the board's key from the event at
//! which the card began to need a person. So nothing has to be stored: a ticket is good for as long as
//! the same code comes out, and nobody who has not seen the message can make one.

use std::fmt;

use relevo_core::internal::{Dossier, Source};
use relevo_core::{Actor, CardId, CardState, Change, Code, Engine, Result, Seq};
use serde::de::IntoDeserializer;
use serde::de::value::{Error as WordError, StrDeserializer};
use serde::{Deserialize, Serialize};

use super::message::Offer;

/// What a person can do from a message.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Answer,
    Done,
    Approve,
    Reject,
    Retry,
    Dismiss,
    Note,
}

/// A card that needs a person now.
pub struct Ask {
    pub card: Dossier,
    /// The event at which it blocked or failed.
    pub since: Seq,
    /// For a failure that nobody has dismissed: its alert's key, and the latest failure under that.
    pub alert: Option<(String, Seq)>,
}

/// What a tap or a typed reply says, like `reject 12-0a1b2c too long`.
pub struct Words<'a> {
    pub action: Action,
    pub card: CardId,
    /// Like `12-0a1b2c`.
    pub ticket: &'a str,
    pub text: &'a str,
}

impl Action {
    pub fn needs_text(self) -> bool {
        matches!(self, Self::Answer | Self::Reject | Self::Note)
    }
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl<'a> Words<'a> {
    pub fn parse(words: &'a str) -> Option<Self> {
        let (action, rest) = words.trim().split_once(char::is_whitespace)?;
        let rest = rest.trim_start();
        let (ticket, text) = rest.split_once(char::is_whitespace).unwrap_or((rest, ""));
        // A phone begins a message with a capital.
        let action = action.to_lowercase();
        let action: StrDeserializer<WordError> = action.as_str().into_deserializer();
        Some(Self {
            action: Action::deserialize(action).ok()?,
            card: ticket.split_once('-')?.0.parse().ok()?,
            ticket,
            text: text.trim(),
        })
    }
}

impl Ask {
    /// `None` unless the card has a question, awaits a person's review, or has failed.
    pub fn of(engine: &Engine, card: Dossier) -> Result<Option<Self>> {
        let code = card.status.reason.as_ref().map(|reason| reason.code);
        let is_asking = card.status.state == CardState::Blocked
            && matches!(code, Some(Code::Question | Code::Review));
        let halt = card
            .history
            .iter()
            .rfind(|event| matches!(event.change, Change::Blocked { .. } | Change::Failed { .. }));
        let Some(since) = halt
            .map(|event| event.seq)
            .filter(|_| is_asking || card.status.state == CardState::Failed)
        else {
            return Ok(None);
        };
        let id = card.status.id;
        let alert = engine.look(move |state| {
            let (key, causes) = state.unseen_failures().find(|(_, causes)| causes.has(id))?;
            Some((
                key.to_owned(),
                causes.iter().map(|cause| cause.latest).max()?,
            ))
        })?;
        Ok(Some(Self { card, since, alert }))
    }

    /// The offer for the newest cause of the alert with this key, if that is about failures.
    pub fn offer_for_alert(engine: &Engine, key: &str) -> Result<Offer> {
        let key = key.to_owned();
        let card = engine.look(move |state| {
            let (_, causes) = state.unseen_failures().find(|(known, _)| *known == key)?;
            causes
                .iter()
                .max_by_key(|cause| cause.first)
                .map(|cause| cause.card)
        })?;
        let Some(card) = card else {
            return Ok(Offer::default());
        };
        let ask = Self::of(engine, engine.dossier(card.into())?)?;
        Ok(ask.map(|ask| ask.offer(engine)).unwrap_or_default())
    }

    /// The first action that takes text is what a plain reply does. For a review or a task that is a
    /// note, so that "looks good" rejects nothing and "not today" completes nothing.
    pub fn actions(&self) -> &'static [Action] {
        match self.card.status.reason.as_ref().map(|reason| reason.code) {
            _ if self.card.status.state == CardState::Failed => {
                &[Action::Retry, Action::Dismiss, Action::Note]
            }
            Some(Code::Review) => &[Action::Approve, Action::Note, Action::Reject],
            _ if self.card.fields.person => &[Action::Done, Action::Note],
            _ => &[Action::Answer],
        }
    }

    pub fn offer(&self, engine: &Engine) -> Offer {
        let mut offer = Offer::default();
        for &action in self.actions() {
            let words = format!("{action} {}", self.ticket(engine, action));
            if action.needs_text() {
                offer.for_text.push(words.clone());
            }
            let label = match action {
                Action::Answer => "Answer".to_owned(),
                Action::Done => "Done".to_owned(),
                Action::Approve => "Approve".to_owned(),
                Action::Reject => "Reject".to_owned(),
                Action::Retry => format!("Retry card {}", self.card.status.id),
                Action::Dismiss => "Dismiss".to_owned(),
                Action::Note => continue,
            };
            offer.buttons.push((label, words));
        }
        offer
    }

    /// Dismissing ends a whole alert, so its ticket lapses once another card has failed under that.
    pub fn ticket(&self, engine: &Engine, action: Action) -> String {
        let alert = self
            .alert
            .as_ref()
            .filter(|_| action == Action::Dismiss)
            .map(|(_, latest)| *latest);
        // The board's key signs only tokens, so what was seen takes the place of a token's actor.
        let seen = Actor::user(&format!("ask {} {}", self.since, alert.unwrap_or_default()));
        let signed = engine.issue(self.card.attempt(), &seen).to_string();
        format!(
            "{}-{:.6}",
            self.card.status.id,
            blake3::hash(signed.as_bytes()).to_hex()
        )
    }
}
