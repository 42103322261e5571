//! Handing cards to outside workers.
//!
//! A claim is one commit. Most cards can then be handed out as they are. One with a `when`, inputs
//! or a hook is first prepared like any other attempt, and if it ends there, another is claimed in
//! its place.

use std::sync::Arc;

use relevo_core::internal::{Answer, Command, Dossier, Request, Source};
use relevo_core::{Actor, CardState, Claim, ClaimRequest, Error, ErrorKind, Result, Span};
use relevo_definitions::settings::Settings;
use relevo_protocol::work::{ClaimBody, Claimed, MOST_AT_ONCE};
use serde_json::json;

use super::runtime::{Runtime, commit_one};
use crate::attempt::{Attempts, LeaseGuard, Preparation, has_preparing, prepare_outside};
use crate::caller::Caller;
use crate::planner::card_file;
use crate::services::unblocker::unblock_supplied;

/// Takes cards from a queue.
pub async fn claim(
    attempts: &Arc<Attempts>,
    runtime: &impl Runtime,
    caller: &Caller,
    body: ClaimBody,
) -> Result<Vec<Claimed>> {
    let mut claiming = Claiming::new(attempts, attempts.board.settings(), caller, body);
    let granted = commit_one(runtime, claiming.next_request()?).await?;
    if claiming.hand_out(runtime, granted).await? {
        claiming.claim_more(runtime).await?;
    }
    Ok(claiming.claims)
}

/// One worker's claim, which may take several rounds.
pub(super) struct Claiming<'a> {
    attempts: &'a Arc<Attempts>,
    /// As they were when the request arrived.
    settings: Arc<Settings>,
    caller: &'a Caller,
    worker: Actor,
    body: ClaimBody,
    round: usize,
    /// What the worker gets.
    pub claims: Vec<Claimed>,
    /// Keeps the leases of the first rounds' cards while a later round is prepared.
    leases: Vec<LeaseGuard>,
}

impl<'a> Claiming<'a> {
    pub fn new(
        attempts: &'a Arc<Attempts>,
        settings: Arc<Settings>,
        caller: &'a Caller,
        body: ClaimBody,
    ) -> Self {
        let worker = Actor::worker(&caller.worker_name(body.worker.as_deref()));
        Self {
            attempts,
            settings,
            caller,
            worker,
            body,
            round: 0,
            claims: Vec::new(),
            leases: Vec::new(),
        }
    }

    /// The request for as many cards as are still wanted.
    pub fn next_request(&mut self) -> Result<Request> {
        self.caller.require_not_agent(&self.attempts.board)?;
        // A server does this every second, but a command may have no server to rely on.
        if !self.caller.is_remote() {
            unblock_supplied(&self.attempts.board)?;
        }
        let defaults = ClaimRequest::default();
        let count = self.body.count.unwrap_or(defaults.count) - self.claims.len();
        let lease = self.body.lease.unwrap_or(defaults.lease);
        if lease == Span::default() || count > MOST_AT_ONCE {
            return Err(Error::invalid(format!(
                "a claim needs a lease above zero, and takes at most {MOST_AT_ONCE} cards"
            )));
        }
        let id = self
            .caller
            .request_id
            .as_ref()
            .map(|id| format!("{id} {}", self.round));
        self.round += 1;
        let queue = self.body.queue_name().to_owned();
        let scope = &self.caller.scope;
        if !scope.queues.is_empty() && !scope.queues.contains(&queue) {
            return Err(Error::refused(format!(
                "this token is not for the queue `{queue}`"
            )));
        }
        let command = Command::Claim {
            queue,
            tags: self.body.tags.clone(),
            flows: scope.flows.clone(),
            count,
            lease,
        };
        Ok(Request {
            actor: self.worker.clone(),
            id,
            command,
        })
    }

    /// Claims again, until a round's cards have all been handed out.
    pub async fn claim_more(&mut self, runtime: &impl Runtime) -> Result<()> {
        loop {
            let granted = commit_one(runtime, self.next_request()?).await?;
            if !self.hand_out(runtime, granted).await? {
                return Ok(());
            }
        }
    }

    /// Adds the granted cards to `claims`. Returns whether any ended instead, as when `when` skips
    /// it. Only those are replaced, or a repeated request would claim more than the first did.
    pub async fn hand_out(&mut self, runtime: &impl Runtime, granted: Answer) -> Result<bool> {
        let board = &self.attempts.board;
        let granted = board.engine.describe(&self.worker, granted.into_grants())?;
        let settings = &self.settings;
        let takes_time = granted
            .iter()
            .any(|claim| has_preparing(&claim.fields, settings));
        // The answer to a repeated request may name attempts that are over, which must be left out.
        let may_be_repeated = self.caller.request_id.is_some();
        if granted.is_empty() || (self.body.compact && !takes_time && !may_be_repeated) {
            self.claims.extend(granted.into_iter().map(Claimed::from));
            return Ok(false);
        }
        if takes_time {
            let held = granted.iter().map(|claim| claim.token.attempt()).collect();
            self.leases.push(self.attempts.keep_leases(held)?);
        }
        let preparer = Preparer {
            attempts: self.attempts.clone(),
            is_compact: self.body.compact,
            threads: if takes_time {
                settings.concurrency.get()
            } else {
                1
            },
        };
        let prepared = runtime
            .blocking(move || preparer.prepare_all(granted))
            .await?;
        let any_ended = prepared.iter().any(Option::is_none);
        self.claims.extend(prepared.into_iter().flatten());
        Ok(any_ended)
    }
}

/// Prepares the cards of one round.
struct Preparer {
    attempts: Arc<Attempts>,
    is_compact: bool,
    /// How many are prepared at once, so that their hooks do not wait for each other.
    threads: usize,
}

impl Preparer {
    /// Leaves out attempts that were over already. One that ends here gives `None`.
    fn prepare_all(&self, granted: Vec<Claim>) -> Result<Vec<Option<Claimed>>> {
        let ids = granted.iter().map(|claim| claim.id).collect();
        let cards = self.attempts.board.engine.dossiers_of(ids)?;
        let running: Vec<_> = cards
            .into_iter()
            .zip(granted)
            .filter(|(card, claim)| {
                card.status.state == CardState::Running && card.status.attempts == claim.attempt
            })
            .collect();
        let prepare_share = |share: &[(Dossier, Claim)]| -> Result<Vec<_>> {
            share
                .iter()
                .map(|(card, claim)| self.prepare(card, claim))
                .collect()
        };
        if self.threads == 1 || running.len() <= 1 {
            return prepare_share(&running);
        }
        std::thread::scope(|scope| {
            let shares = running.chunks(running.len().div_ceil(self.threads));
            let threads: Vec<_> = shares
                .map(|share| scope.spawn(|| prepare_share(share)))
                .collect();
            let mut prepared = Vec::new();
            for thread in threads {
                prepared.extend(thread.join().expect("a panic ends the process")?);
            }
            Ok(prepared)
        })
    }

    fn prepare(&self, card: &Dossier, claim: &Claim) -> Result<Option<Claimed>> {
        match prepare_outside(&self.attempts, card) {
            Ok(Preparation::Ready) => {}
            Ok(Preparation::Ended) => return Ok(None),
            // It was cancelled meanwhile.
            Err(error) if error.kind() == ErrorKind::Refused => return Ok(None),
            Err(error) => return Err(error),
        }
        if self.is_compact {
            return Ok(Some(claim.clone().into()));
        }
        let mut whole = card_file(&self.attempts.board.engine, card)?;
        whole["token"] = json!(claim.token);
        Ok(Some(Claimed::Whole(whole)))
    }
}
