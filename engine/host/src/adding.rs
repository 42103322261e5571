//! Adding cards, whoever asks. Each is checked against the workspace, and against the rights of the
//! attempt that adds it.

use std::io::Read;

use relevo_core::internal::{Attempt, Command, Dossier, Request, Source, ValidCards};
use relevo_core::{Actor, CardSpec, Error, Result, Token};
use relevo_definitions::fields::fields_of;
use relevo_definitions::import::read_import;
use relevo_definitions::secrets::Patience;
use relevo_definitions::settings::Settings;
use relevo_protocol::cards::Imported;
use relevo_runner::Redactor;
use relevo_walls::Guard;

use crate::admission::{admit, admit_anyones, admit_from_agent, admit_from_attempt};
use crate::board::OpenBoard;
use crate::caller::Caller;
use crate::confinement::{card_guard, hold_to_parent};
use crate::runs::run_card;
use crate::skills::{SkillSet, Spawning};

/// In whose name cards are added, or the memory is written.
#[derive(Clone, Copy)]
pub struct Author<'a> {
    pub actor: &'a Actor,
    /// Cards become children of this attempt's card.
    pub attempt: Option<Attempt>,
    pub request_id: Option<&'a str>,
}

impl<'a> From<&'a Caller> for Author<'a> {
    fn from(caller: &'a Caller) -> Self {
        Self {
            actor: &caller.actor,
            attempt: caller.token.as_ref().map(Token::attempt),
            request_id: caller.request_id.as_deref(),
        }
    }
}

/// The card whose attempt adds children.
struct Parent {
    card: Dossier,
    agent: Option<ParentAgent>,
    /// Holds its walls.
    guard: Guard,
}

/// What decides whom an agent may give work to.
struct ParentAgent {
    skills: SkillSet,
    spawning: Spawning,
}

/// Checks the cards, and adds all of them or none.
pub fn add_cards(board: &OpenBoard, author: Author, cards: Vec<CardSpec>) -> Result<Imported> {
    match admit_cards(board, &board.settings(), author, cards) {
        Ok(request) => board.engine.submit(request).map(Imported::from),
        Err(refusal) => added_before(board, author, refusal),
    }
}

/// The same for the cards of a file of JSON Lines, which need not fit in memory as they are.
pub fn import_cards(
    board: &OpenBoard,
    author: Author,
    source: impl Read,
    name: &str,
) -> Result<Imported> {
    let settings = board.settings();
    let parent = parent_of(board, author)?;
    let redactor = board.redactor();
    let mut cards = ValidCards::default();
    let mut lines = Vec::new();
    let read = read_import(source, name, |mut card, line| {
        lines.push(line);
        admit_card(board, &settings, parent.as_ref(), &mut card)
            .and_then(|()| refuse_secret(&redactor, &card))
            .and_then(|()| cards.add(card))
            .map_err(|error| error.at(format!("{name}:{line}")))
    });
    if let Err(refusal) = read {
        return added_before(board, author, refusal);
    }
    let request = Request {
        actor: author.actor.clone(),
        id: author.request_id.map(str::to_owned),
        command: Command::Add {
            cards,
            parent: author.attempt,
        },
    };
    let answer = board
        .engine
        .submit(request)
        .map_err(|error| match error.index() {
            Some(index) => error.at(format!("{name}:{}", lines[index])),
            None => error,
        });
    answer.map(Imported::from)
}

/// What an earlier try of this request added, or else the refusal. Cards that were admitted once may
/// not be again: their run may have moved its input away by now.
pub fn added_before(board: &OpenBoard, author: Author, refusal: Error) -> Result<Imported> {
    let Some(id) = author.request_id.map(str::to_owned) else {
        return Err(refusal);
    };
    let actor = author.actor.clone();
    let earlier = board
        .engine
        .look(move |state| state.earlier_answer(&actor, &id))?;
    earlier.map(Imported::from).ok_or(refusal)
}

/// Adds cards that were made from a flow, and were checked then.
pub fn add_admitted(board: &OpenBoard, author: Author, cards: Vec<CardSpec>) -> Result<Imported> {
    let request = request_to_add(&board.redactor(), author, cards)?;
    board.engine.submit(request).map(Imported::from)
}

/// Checks the cards, and returns the request that adds them.
pub fn admit_cards(
    board: &OpenBoard,
    settings: &Settings,
    author: Author,
    mut cards: Vec<CardSpec>,
) -> Result<Request> {
    let parent = parent_of(board, author)?;
    for (index, card) in cards.iter_mut().enumerate() {
        admit_card(board, settings, parent.as_ref(), card)
            .map_err(|error| error.at_index(index))?;
    }

    request_to_add(
        &board.redactor_under(settings, Patience::Brief),
        author,
        cards,
    )
}

/// Masking a secret in a card would change what the card does, so the card is refused instead.
pub fn refuse_secrets(redactor: &Redactor, cards: &[CardSpec]) -> Result<()> {
    for (index, card) in cards.iter().enumerate() {
        refuse_secret(redactor, card).map_err(|error| error.at_index(index))?;
    }
    Ok(())
}

fn refuse_secret(redactor: &Redactor, card: &CardSpec) -> Result<()> {
    if !redactor.has_secrets()
        || !redactor.finds_secret(&serde_json::to_vec(card).expect("a card is JSON"))
    {
        return Ok(());
    }
    let cause = "the card holds the value of a secret, and the log keeps what it is given for ever";
    let hint = "name it in `secrets`, and read it from the variable of that name";
    Err(Error::invalid(cause).with_hint(hint))
}

fn parent_of(board: &OpenBoard, author: Author) -> Result<Option<Parent>> {
    let Some(attempt) = author.attempt else {
        return Ok(None);
    };
    let card = board.dossier(attempt.card)?;
    let mut agent = None;
    if let Some(name) = author.actor.agent_name() {
        let skills = SkillSet::of_attempt(&board.workspace, name, &card)?;
        let spawning = skills.spawning(&board.workspace, card.loaded_skills());
        agent = Some(ParentAgent { skills, spawning });
    }
    let guard = card_guard(board, &card)?;
    Ok(Some(Parent { card, agent, guard }))
}

fn admit_card(
    board: &OpenBoard,
    settings: &Settings,
    parent: Option<&Parent>,
    card: &mut CardSpec,
) -> Result<()> {
    if let Some(parent) = parent {
        make_child(card, parent)?;
    }
    if let Some(flow) = &card.flow {
        *card = as_run(board, card, flow)?;
        return Ok(());
    }
    if parent.is_some_and(|parent| parent.agent.is_some()) {
        admit_anyones(card, &board.workspace, settings)
    } else {
        admit(card, &board.workspace, settings)
    }
}

/// Holds a card to its parent's rights, and passes on what a child inherits.
fn make_child(card: &mut CardSpec, parent: &Parent) -> Result<()> {
    let inherited = parent.card.claimed_fields();
    admit_from_attempt(card, inherited)?;
    if inherited.shared_memory == Some(false) {
        card.shared_memory = Some(false);
    }
    if let Some(agent) = &parent.agent {
        admit_from_agent(card, &agent.skills, &agent.spawning)?;
        card.dir = inherited.dir.clone();
    }
    if inherited.isolation.is_some() && card.can_be_isolated() {
        card.isolation = inherited.isolation.clone();
        card.dir = card.dir.take().or(inherited.dir.clone());
    }
    hold_to_parent(card, inherited, &parent.guard)?;
    // A child belongs to the same run, with the same date and params.
    for (name, value) in &inherited.env {
        if name.starts_with("RELEVO_") {
            card.env
                .entry(name.clone())
                .or_insert_with(|| value.clone());
        }
    }
    Ok(())
}

/// A card that names a flow becomes a run of that flow.
fn as_run(board: &OpenBoard, card: &CardSpec, name: &str) -> Result<CardSpec> {
    let other_executors = [&card.run, &card.agent, &card.notify, &card.queue];
    if other_executors.iter().any(|field| field.is_some()) {
        return Err(Error::invalid(
            "a card takes `flow` or another executor, not both",
        ));
    }
    let flow = board.workspace.flows.get(name)?;
    let mut own_fields = fields_of(card);
    own_fields.remove("flow");
    // The cards that it comes after may still write its inputs.
    let will_exist = |path: &str| !card.after.is_empty() || board.exists(path);
    run_card(
        &board.workspace,
        &flow,
        flow.values_in(card),
        own_fields,
        &will_exist,
    )
}

fn request_to_add(redactor: &Redactor, author: Author, cards: Vec<CardSpec>) -> Result<Request> {
    refuse_secrets(redactor, &cards)?;
    Ok(Request {
        actor: author.actor.clone(),
        id: author.request_id.map(str::to_owned),
        command: Command::add(cards, author.attempt)?,
    })
}
