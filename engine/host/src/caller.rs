//! Who asks for an operation, and what an attempt's token may do.
//!
//! The edge that received a request has already checked its token against the route's role. What
//! is checked here depends on the cards: an attempt is held to its own run and its own children.

use relevo_core::internal::{Attempt, Command, Dossier, Request, Source, is_glob};
use relevo_core::{Actor, CardId, CardRef, Error, Executor, Result, Token};
use relevo_definitions::fields::Fields;
use relevo_definitions::secrets::Patience;
use relevo_protocol::tokens::{Scope, TokenRole};

use relevo_runner::Redactor;

use crate::board::OpenBoard;
use crate::own_keys::{SHORTEST_OWN_KEY, own_keys};

/// The fields that only carry words to a queue, and so cannot lead to a shell.
const HARMLESS_FIELDS: [&str; 12] = [
    "title",
    "body",
    "queue",
    "key",
    "after",
    "always",
    "wake",
    "priority",
    "max_attempts",
    "backoff",
    "labels",
    "needs",
];

/// How a request arrived.
#[derive(Clone, Copy, PartialEq)]
pub enum Origin {
    /// From this process or the local socket, where the system vouches for the user.
    Local,
    Network,
}

/// Whoever asks for an operation.
#[derive(Clone)]
pub struct Caller {
    pub actor: Actor,
    /// `None` for an attempt, and for whoever has shown no token.
    pub role: Option<TokenRole>,
    /// The queues and flows that its token is limited to.
    pub scope: Scope,
    /// Set if the caller is an attempt.
    pub token: Option<Token>,
    pub origin: Origin,
    /// A request that is repeated under the same id changes nothing more.
    pub request_id: Option<String>,
}

/// The actor for a user of this machine.
pub fn system_user(uid: u32) -> Actor {
    match uzers::get_user_by_uid(uid) {
        Some(user) => Actor::user(&user.name().to_string_lossy()),
        None => Actor::user(&uid.to_string()),
    }
}

impl Caller {
    /// A user of this machine, who has the owner's rights.
    pub fn owner(actor: Actor) -> Self {
        Self {
            actor,
            role: Some(TokenRole::Owner),
            scope: Scope::default(),
            token: None,
            origin: Origin::Local,
            request_id: None,
        }
    }

    /// The attempt that has this token, which must have been checked.
    pub fn of_attempt(token: Token, origin: Origin) -> Self {
        Self {
            actor: token.actor().clone(),
            role: None,
            scope: Scope::default(),
            token: Some(token),
            origin,
            request_id: None,
        }
    }

    /// Whether the request came over the network.
    pub fn is_remote(&self) -> bool {
        self.origin == Origin::Network
    }

    /// Whether the caller is an agent's attempt.
    pub fn is_agent(&self) -> bool {
        self.actor.agent_name().is_some()
    }

    /// The caller's attempt, for an operation that only an attempt can ask for.
    pub fn attempt(&self) -> Result<Attempt> {
        self.token.as_ref().map(Token::attempt).ok_or_else(|| {
            Error::invalid("this needs the token of an attempt")
                .with_hint("pass the `token` from `relevo claim` as --token or RELEVO_TOKEN")
        })
    }

    /// A command in the caller's name, under its request's id.
    pub fn request(&self, command: Command) -> Request {
        Request {
            actor: self.actor.clone(),
            id: self.request_id.clone(),
            command,
        }
    }

    /// A worker's name in the audit trail. A named token cannot shed its own name, only add to it.
    pub fn worker_name(&self, wanted: Option<&str>) -> String {
        let (_sort, own) = self.actor.as_str().split_once(':').unwrap_or_default();
        let may_choose = !self.is_remote() || self.role == Some(TokenRole::Owner);
        match wanted {
            None => own.to_owned(),
            Some(name) if may_choose || name == own => name.to_owned(),
            Some(name) => format!("{own}/{name}"),
        }
    }

    /// The card that the caller means by an id or a key. An attempt's key is first looked for among
    /// its own children, then among its siblings, and so on upwards.
    pub fn find_card(&self, board: &OpenBoard, name: &str) -> Result<CardRef> {
        let named = CardRef::from(name);
        let Some(own) = self.token.as_ref().map(Token::card) else {
            return Ok(named);
        };
        board.engine.look(move |state| {
            let mut line = std::iter::once(own).chain(state.ancestors(own));
            let nearest = line.find_map(|parent| state.find(Some(parent), &named));
            nearest.map_or(named.clone(), CardRef::Id)
        })
    }

    /// Masks the secrets, and the caller's own token, in text that is on its way into the log.
    pub fn redact(&self, board: &OpenBoard, text: &str) -> String {
        // What an attempt says is part of its work, and waits for slow secrets as its log does.
        let patience = if self.token.is_some() {
            Patience::Full
        } else {
            Patience::Brief
        };
        let settings = board.settings();
        let mut values = board
            .workspace
            .secrets
            .known_with(&settings, patience)
            .values;
        values.extend(self.token.as_ref().map(Token::to_string));
        if text.len() >= SHORTEST_OWN_KEY {
            values.extend(own_keys(&board.workspace, &settings));
        }
        Redactor::new(&values).text(text)
    }

    /// A stale token can change nothing: it never falls back to its user's rights.
    pub fn require_live_token(&self, board: &OpenBoard) -> Result<()> {
        if let Some(token) = &self.token {
            board
                .engine
                .command(&self.actor, Command::Heartbeat(token.attempt()))?;
        }
        Ok(())
    }

    /// For an operation that concerns the whole board.
    pub fn require_not_agent(&self, board: &OpenBoard) -> Result<()> {
        if self.is_agent() {
            return Err(Error::refused(
                "an agent can act only on the cards of its own run",
            ));
        }
        self.require_live_token(board)
    }

    /// An agent, and any attempt that calls over the network, sees only the cards of its own run.
    pub fn require_in_own_run(&self, board: &OpenBoard, card: CardId) -> Result<()> {
        let Some(own) = self.token.as_ref().map(Token::card) else {
            return Ok(());
        };
        let is_limited = self.is_agent() || self.is_remote();
        if is_limited
            && board
                .engine
                .look(move |state| state.top(card) != state.top(own))?
        {
            return Err(Error::refused(format!(
                "card {card} is outside this attempt's run"
            )));
        }
        Ok(())
    }

    /// A token that is limited to some queues or flows has to do only with their cards.
    pub fn require_in_scope(&self, card: &Dossier) -> Result<()> {
        let queue = match &card.status.executor {
            Executor::Queue(queue) => Some(queue.as_str()),
            _ => None,
        };
        if self.scope.covers(queue, card.status.flow.as_deref()) {
            return Ok(());
        }
        Err(Error::refused(format!(
            "this token is not for card {}",
            card.status.id
        )))
    }

    /// An agent steers only what is under its own card.
    pub fn require_under_own_card(&self, board: &OpenBoard, card: CardId) -> Result<()> {
        if !self.is_agent() {
            return Ok(());
        }
        let own = self.attempt()?.card;
        if board
            .engine
            .look(move |state| state.ancestors(card).any(|above| above == own))?
        {
            return Ok(());
        }
        Err(Error::refused(format!(
            "an agent can steer only the cards under its own, and card {card} is not one"
        )))
    }

    /// A work token must not lead to a shell, so over the network an attempt's children only carry
    /// words to a queue. An agent is held to its `spawns` instead, which the owner wrote.
    pub fn require_harmless(&self, fields: &Fields) -> Result<()> {
        if !self.is_remote() || self.token.is_none() || self.is_agent() {
            return Ok(());
        }
        match fields
            .keys()
            .find(|name| !HARMLESS_FIELDS.contains(&name.as_str()))
        {
            Some(name) => Err(Error::refused(format!(
                "over the network, an attempt cannot give a child `{name}`"
            ))),
            None => Ok(()),
        }
    }

    /// A work token must not lead to a file that its card has nothing to do with: an output that
    /// it names is recorded, and can then be read.
    pub fn require_own_files(&self, paths: &[String]) -> Result<()> {
        if !self.is_remote() {
            return Ok(());
        }
        match paths.iter().find(|path| !is_plain_path(path)) {
            Some(path) => Err(Error::refused(format!(
                "over the network, an added output is a plain path under the card's folder, \
                and `{path}` is not"
            ))),
            None => Ok(()),
        }
    }
}

/// Whether it names one file or folder below the card's, and nothing hidden.
fn is_plain_path(path: &str) -> bool {
    let is_hidden_or_above = path.split('/').any(|part| part.starts_with('.'));
    !(path.is_empty() || is_glob(path) || path.starts_with('/') || is_hidden_or_above)
}
