//! Adding cards, whoever asks: checked against the workspace and against the rights of the attempt that adds them.

use relevo_core::internal::{Answer, Attempt, Command, Dossier, Request, Source};
use relevo_core::{Actor, CardId, CardSpec, Error, Result};
use relevo_definitions::fields::fields_of;
use relevo_definitions::secrets::Patience;
use relevo_runner::Redactor;
use relevo_service::admission::{admit, admit_anyones, admit_from_agent, admit_from_attempt};
use relevo_service::runs::run_card;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Host;

/// Who adds cards.
pub struct Asker<'a> {
    pub actor: &'a Actor,
    /// They become children of this attempt's card.
    pub attempt: Option<Attempt>,
    pub request_id: Option<&'a str>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Imported {
    /// Of every card, in order.
    pub ids: Vec<CardId>,
    /// The others had keys that were taken.
    pub added: usize,
}

impl From<Answer> for Imported {
    fn from(answer: Answer) -> Self {
        Self {
            added: if let Answer::Added(_, added) = answer {
                added as usize
            } else {
                0
            },
            ids: answer.into_cards(),
        }
    }
}

impl Host {
    pub fn add_cards(&self, asker: &Asker, cards: Vec<CardSpec>) -> Result<Imported> {
        match self.admit_cards(asker, cards) {
            Ok(request) => self.engine.submit(request).map(Imported::from),
            Err(refusal) => self.added_before(asker, refusal),
        }
    }

    /// What an earlier try of this request added, or else the refusal. Cards that were admitted once may not be again:
    /// their run may have moved its input away by now.
    pub fn added_before(&self, asker: &Asker, refusal: Error) -> Result<Imported> {
        let Some(id) = asker.request_id.map(str::to_owned) else {
            return Err(refusal);
        };
        let actor = asker.actor.clone();
        let earlier = self
            .engine
            .look(move |state| state.earlier_answer(&actor, &id))?;
        earlier.map(Imported::from).ok_or(refusal)
    }

    pub fn admit_cards(&self, asker: &Asker, mut cards: Vec<CardSpec>) -> Result<Request> {
        let (workspace, settings) = (&self.workspace, self.workspace.settings.current());
        let own = asker
            .attempt
            .map(|attempt| self.engine.dossier(attempt.card.into()))
            .transpose()?;
        let agent = asker
            .actor
            .agent_name()
            .zip(own.as_ref())
            .map(|(name, own)| {
                self.skills_of(name, own)
                    .map(|skills| (skills.spawning(workspace, own.loaded_skills()), skills))
            });
        let agent = agent.transpose()?;
        let prepare = |card: &mut CardSpec| {
            if let Some(own) = own.as_ref().map(Dossier::claimed_fields) {
                admit_from_attempt(card, own)?;
                card.shared_memory = own
                    .shared_memory
                    .filter(|shares| !shares)
                    .or(card.shared_memory);
                if let Some((spawning, skills)) = &agent {
                    admit_from_agent(card, skills, spawning)?;
                    card.dir = own.dir.clone();
                }
                // A child belongs to the same run, with the same date and params.
                let of_run = own
                    .env
                    .clone()
                    .into_iter()
                    .filter(|(name, _)| name.starts_with("RELEVO_"));
                card.env = of_run.chain(card.env.clone()).collect();
            }
            match card.flow.clone() {
                Some(name) => self.as_run(card, &name).map(|run| *card = run),
                None if agent.is_some() => admit_anyones(card, workspace, &settings),
                None => admit(card, workspace, &settings),
            }
        };
        cards
            .iter_mut()
            .enumerate()
            .try_for_each(|(index, card)| prepare(card).map_err(|error| error.at_index(index)))?;
        self.request_to_add(asker, cards)
    }

    pub fn add_admitted(&self, asker: &Asker, cards: Vec<CardSpec>) -> Result<Imported> {
        self.engine
            .submit(self.request_to_add(asker, cards)?)
            .map(Imported::from)
    }

    fn request_to_add(&self, asker: &Asker, cards: Vec<CardSpec>) -> Result<Request> {
        self.refuse_secrets(&cards)?;
        let (actor, id) = (asker.actor.clone(), asker.request_id.map(str::to_owned));
        Ok(Request {
            actor,
            id,
            command: Command::add(cards, asker.attempt)?,
        })
    }

    /// It knows the secrets that can be had with this patience.
    pub fn redactor_with(&self, patience: Patience) -> Redactor {
        let settings = self.workspace.settings.current();
        Redactor::new(
            &self
                .workspace
                .secrets
                .known_with(&settings, patience)
                .values,
        )
    }

    /// Masking a value would change what the card does, so it is refused instead.
    pub fn refuse_secrets(&self, cards: &[CardSpec]) -> Result<()> {
        let (redactor, mut text) = (self.redactor(), Vec::new());
        if !redactor.has_secrets() {
            return Ok(());
        }
        let holds_one = |card: &CardSpec| {
            text.clear();
            serde_json::to_writer(&mut text, card).expect("a card is JSON");
            redactor.finds_secret(&text)
        };
        cards.iter().position(holds_one).map_or(Ok(()), |index| {
            Err(Error::invalid(
                "the card holds the value of a secret, and the log keeps what it is given for ever",
            )
            .with_hint("name it in `secrets`, and read it from the variable of that name")
            .at_index(index))
        })
    }

    /// A card that names a flow becomes a run of it.
    fn as_run(&self, card: &CardSpec, name: &str) -> Result<CardSpec> {
        if card.run.is_some()
            || card.agent.is_some()
            || card.notify.is_some()
            || card.queue.is_some()
        {
            return Err(Error::invalid(
                "a card takes `flow` or another executor, not both",
            ));
        }
        let (flow, mut own) = (self.workspace.flows.get(name)?, fields_of(card));
        own.remove("flow");
        // What it comes after may still write its inputs.
        run_card(&self.workspace, &flow, flow.values_in(card), own, &|path| {
            !card.after.is_empty() || self.exists(path)
        })
    }
}
