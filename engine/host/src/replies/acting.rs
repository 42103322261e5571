//! Carries out what a person said from their phone, if it is still about what they saw.

use relevo_core::internal::{Command, Source};
use relevo_core::{Actor, Change, ErrorKind, Result};
use relevo_definitions::settings::Channel;
use relevo_protocol::cards::{Steering, Verb};

use crate::attempt::Attempts;
use crate::caller::Caller;
use crate::notify::{Action, Ask, Message, Offer, Words, send};
use crate::operations::cards::steer;

/// One tap or typed reply.
pub struct Said<'a> {
    pub person: &'a str,
    /// The service's own name for it. A service hands it over again after a restart.
    pub id: String,
    pub words: &'a str,
}

/// What to tell the person.
#[derive(Default)]
pub struct Response {
    pub text: String,
    /// Set if they are to type something.
    pub offer: Offer,
}

impl Response {
    /// What was done is in the log by now, so a failure here only warns.
    pub fn send(self, attempts: &Attempts, channel: &Channel) {
        let workspace = &attempts.board.workspace;
        let message = Message {
            offer: self.offer,
            ..Message::new(workspace, "reply", &self.text, &self.text)
        };
        if let Err(failure) = send(workspace, channel, &message) {
            tracing::warn!(cause = failure.cause, "cannot say what came of a reply");
        }
    }
}

impl From<String> for Response {
    fn from(text: String) -> Self {
        Self {
            text,
            ..Self::default()
        }
    }
}

/// Returns `None` if it was carried out before. An error is the engine's own, and it is worth trying again.
pub fn act_on(attempts: &Attempts, said: Said) -> Result<Option<Response>> {
    let caller = Caller {
        request_id: Some(said.id.clone()),
        ..Caller::owner(Actor::user(said.person))
    };
    let actor = caller.actor.clone();
    if attempts
        .board
        .engine
        .look(move |state| state.earlier_answer(&actor, &said.id))?
        .is_some()
    {
        return Ok(None);
    }
    let Some(words) = Words::parse(said.words) else {
        return Ok(Some(
            "Nothing was done. Use the buttons of a card's message, or reply as that message says."
                .to_owned()
                .into(),
        ));
    };
    match carry_out(attempts, &caller, &words) {
        Err(error)
            if matches!(
                error.kind(),
                ErrorKind::Refused | ErrorKind::Invalid | ErrorKind::NotFound
            ) =>
        {
            Ok(Some(
                format!("Nothing was done: {}.", error.message()).into(),
            ))
        }
        outcome => outcome.map(Some),
    }
}

fn carry_out(attempts: &Attempts, caller: &Caller, words: &Words) -> Result<Response> {
    let engine = &attempts.board.engine;
    let Words {
        action, card: id, ..
    } = *words;
    let card = engine.dossier(id.into())?;
    let state = card.status.state;
    let is_offered = |ask: &Ask| {
        ask.actions().contains(&action)
            && ask
                .ticket(engine, action)
                .eq_ignore_ascii_case(words.ticket)
    };
    let Some(ask) = Ask::of(engine, card)?.filter(is_offered) else {
        return Ok(format!("Nothing was done: that message is out of date, since card {id} or its alert has changed. The card is {state} now.").into());
    };
    if action.needs_text() && words.text.is_empty() {
        let text = format!(
            "What do you want to say to card {id} ({:.100})?",
            ask.card.fields.title
        );
        return Ok(Response {
            text,
            offer: Offer {
                buttons: Vec::new(),
                for_text: vec![format!("{action} {}", words.ticket)],
            },
        });
    }

    let (verb, text, past) = match action {
        Action::Dismiss => return dismiss(attempts, caller, ask),
        Action::Answer => (Verb::Answer, words.text, "has your answer"),
        Action::Done if words.text.is_empty() => {
            (Verb::Answer, "done", "has your word, and is verified next")
        }
        Action::Done => (
            Verb::Answer,
            words.text,
            "has your word, and is verified next",
        ),
        Action::Approve => (Verb::Approve, "", "is approved"),
        Action::Reject => (Verb::Reject, words.text, "is rejected"),
        Action::Retry => (Verb::Retry, "", "runs again"),
        Action::Note => (
            Verb::Note,
            words.text,
            "has your note, which decides nothing",
        ),
    };
    let steering = Steering {
        text: Some(text.to_owned()),
        attempt: Some(ask.card.status.attempts),
        edited: false,
    };
    let card = steer(attempts, caller, &id.to_string(), verb, steering)?;
    Ok(format!("Card {id} {past}. It is {} now.", card.state).into())
}

fn dismiss(attempts: &Attempts, caller: &Caller, ask: Ask) -> Result<Response> {
    let Some((key, _)) = ask.alert else {
        return Ok("That alert has been dismissed already.".to_owned().into());
    };
    attempts
        .board
        .engine
        .submit(caller.request(Command::Announce(Change::AlertAcknowledged { key })))?;
    Ok("The alert is dismissed. Its cards stay failed."
        .to_owned()
        .into())
}
