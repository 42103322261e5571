//! Sends each question and each review, with its context and its actions.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use relevo_core::internal::{Command, Dossier, Now, Source};
use relevo_core::{CardId, Change, Code, Result, Seq};
use relevo_definitions::settings::Channel;

use crate::board::OpenBoard;
use crate::notify::{Ask, Limit, Message, Notifier, Outcome, Suspicion};
use crate::supervisor::{EVERY_SECOND, Service};

/// Of more open questions than this, the rest are sent as these are answered.
const MOST_ASKED_AT_ONCE: usize = 20;

const LONGEST_EXCERPT: Limit = Limit::Characters(1500);

/// The service that asks.
pub struct Asker {
    board: Arc<OpenBoard>,
    notifier: Arc<Notifier>,
    /// By channel and card, the card's last event when it was found to have been asked there. It spares
    /// reading every open card at every pass.
    asked: HashMap<(String, CardId), Seq>,
}

impl Service for Asker {
    fn name(&self) -> &'static str {
        "asker"
    }

    fn run_once(&mut self, _now: Now) -> Result<Duration> {
        let settings = self.board.settings();
        let channels: Vec<_> = settings
            .channels
            .iter()
            .filter(|(_, channel)| channel.takes_replies() && channel.alerts)
            .collect();
        if channels.is_empty() {
            return Ok(EVERY_SECOND);
        }
        let open: Vec<_> = self.board.engine.look(|state| {
            let asking = state
                .blockages()
                .filter(|(code, _)| matches!(code, Code::Question | Code::Review));
            let cards = asking.flat_map(|(_, causes)| causes.oldest(MOST_ASKED_AT_ONCE));
            cards.map(|card| (card, state.status(card).last)).collect()
        })?;
        self.asked
            .retain(|(_, card), last| open.contains(&(*card, *last)));
        for (name, channel) in channels {
            for &(card, last) in &open {
                let key = (name.clone(), card);
                if !self.asked.contains_key(&key)
                    && self.ask_once(name, channel, self.board.dossier(card)?)?
                {
                    self.asked.insert(key, last);
                }
            }
        }
        Ok(EVERY_SECOND)
    }
}

impl Asker {
    pub fn new(board: Arc<OpenBoard>, notifier: Arc<Notifier>) -> Self {
        Self {
            board,
            notifier,
            asked: HashMap::new(),
        }
    }

    /// Returns whether the channel has had the message, now or earlier.
    fn ask_once(&self, name: &str, channel: &Channel, card: Dossier) -> Result<bool> {
        let Some(ask) = Ask::of(&self.board.engine, card)? else {
            return Ok(false);
        };
        let delivered = Change::Delivered {
            event: ask.since,
            channel: name.to_owned(),
            reason: None,
        };
        if ask.card.changes().any(|change| *change == delivered) {
            return Ok(true);
        }
        // A channel that does not take it gets an alert of its own, and the next pass tries again.
        let Outcome::Delivered =
            self.notifier
                .try_once(name, channel, &self.message_for(&ask)?, Suspicion::None)?
        else {
            return Ok(false);
        };
        self.board
            .command(Command::Remember(Some(ask.card.attempt()), delivered))?;
        Ok(true)
    }

    fn message_for(&self, ask: &Ask) -> Result<Message> {
        let card = &ask.card;
        let reason = card.status.reason.clone().unwrap_or_default();
        let run = card
            .status
            .flow
            .as_ref()
            .map(|flow| format!(" of {flow}"))
            .unwrap_or_default();
        let title = format!(
            "Card {} ({:.100}){run} needs you",
            card.status.id, card.fields.title
        );
        let mut parts = vec![reason.message];
        if reason.code == Code::Review {
            parts.extend(self.result_of(card)?);
        } else {
            parts.extend(
                card.fields
                    .body
                    .as_deref()
                    .map(|body| format!("Its card says: {}", LONGEST_EXCERPT.fit(body))),
            );
        }
        let text = self.board.redactor().text(&parts.join("\n\n"));
        Ok(Message {
            offer: ask.offer(&self.board.engine),
            ..Message::new(&self.board.workspace, "ask", &title, &text)
        })
    }

    /// Its summary, the names of its files, and the start of the first one as it was submitted.
    fn result_of(&self, card: &Dossier) -> Result<Vec<String>> {
        let (summary, files) = card.result().unwrap_or_default();
        let mut parts = Vec::from_iter(summary.map(str::to_owned));
        parts.extend(
            card.value()
                .map(|value| LONGEST_EXCERPT.fit(&value.to_string())),
        );
        let Some(first) = files.first() else {
            return Ok(parts);
        };
        let names: Vec<_> = files.iter().map(|file| file.path.as_str()).collect();
        parts.push(Limit::Characters(300).fit(&format!("It wrote {}", names.join(", "))));
        let content = self
            .board
            .recorded(&first.hash)?
            .and_then(|bytes| String::from_utf8(bytes).ok());
        parts.extend(content.map(|text| LONGEST_EXCERPT.fit(&text)));
        Ok(parts)
    }
}
