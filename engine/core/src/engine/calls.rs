//! The calls offered to programs that embed the engine.

use std::sync::Arc;

use uuid::Uuid;

use super::Engine;
use crate::error::{Error, Result};
use crate::model::*;
use crate::views::{Card, Counts, Source, Why};

/// Which cards a worker wants. The default is one card from queue `default`, for 60 seconds.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ClaimRequest {
    /// The queue to take from.
    pub queue: String,
    /// The worker's tags; it gets only cards whose `needs` are among them.
    pub tags: Vec<String>,
    /// At most this many, up to 16,384. They share one commit.
    pub count: usize,
    /// A card is rescued if this long passes without a heartbeat or a milestone.
    pub lease: Span,
}

impl Default for ClaimRequest {
    fn default() -> Self {
        Self {
            queue: DEFAULT_QUEUE.to_owned(),
            tags: Vec::new(),
            count: 1,
            lease: Span::from_secs(60),
        }
    }
}

/// One attempt at one card.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Claim {
    /// The card's id.
    pub id: CardId,
    /// The card's identity outside this board.
    pub uuid: Uuid,
    /// Counts up from 1 for each card.
    pub attempt: u32,
    /// Needed to report on this attempt.
    pub token: Token,
    /// What the card asks for.
    pub fields: Arc<CardSpec>,
}

impl Engine {
    /// Adds a card. If its key is taken, returns the card that has it and changes nothing.
    pub fn add(&self, actor: &Actor, card: CardSpec) -> Result<CardId> {
        Ok(self.add_all(actor, vec![card])?[0])
    }

    /// Adds all these cards in one commit, or none. `after` may name the key of any of them.
    pub fn add_all(&self, actor: &Actor, cards: Vec<CardSpec>) -> Result<Vec<CardId>> {
        self.command(actor, Command::add(cards, None)?)
            .map(Answer::into_cards)
    }

    /// Starts an attempt at each of the best ready cards: highest priority first, then oldest. It does not wait for any.
    pub fn claim(&self, worker: &Actor, request: ClaimRequest) -> Result<Vec<Claim>> {
        self.describe(worker, self.command(worker, request.into())?.into_grants())
    }

    /// `complete_all` and then `claim`, in one commit. If the claim is invalid, the completions stand.
    pub fn complete_and_claim<'a>(
        &self,
        tokens: impl IntoIterator<Item = &'a Token>,
        worker: &Actor,
        request: ClaimRequest,
    ) -> Result<(Vec<Result<()>>, Vec<Claim>)> {
        let completions = tokens.into_iter().map(|token| self.completion(token, None));
        let mut answers = self.submit_all(
            completions
                .chain([Ok(Request::new(worker, request.into()))])
                .collect::<Result<_>>()?,
        )?;
        let grants = answers
            .pop()
            .transpose()?
            .map(Answer::into_grants)
            .unwrap_or_default();
        Ok((
            answers.into_iter().map(|answer| answer.map(drop)).collect(),
            self.describe(worker, grants)?,
        ))
    }

    /// Gives the attempt's lease a fresh term. It writes nothing.
    pub fn heartbeat(&self, token: &Token) -> Result<()> {
        self.command(token.actor(), Command::Heartbeat(self.check(token)?))
            .map(drop)
    }

    /// Records what the attempt is doing, and counts as a heartbeat.
    pub fn milestone(&self, token: &Token, text: &str) -> Result<()> {
        let milestone = Change::Milestone {
            text: text.to_owned(),
            tool: None,
        };
        self.command(
            token.actor(),
            Command::Record(self.check(token)?, milestone),
        )
        .map(drop)
    }

    /// Ends the attempt well. This crate looks at no files, so it refuses a card with `outputs` or a `check`.
    pub fn complete(&self, token: &Token, summary: Option<&str>) -> Result<()> {
        self.submit(self.completion(token, summary)?).map(drop)
    }

    /// Completes many attempts in one commit, with a result for each. A token of another board fails the whole call.
    pub fn complete_all<'a>(
        &self,
        tokens: impl IntoIterator<Item = &'a Token>,
    ) -> Result<Vec<Result<()>>> {
        let requests = tokens
            .into_iter()
            .map(|token| self.completion(token, None))
            .collect::<Result<_>>()?;
        Ok(self
            .submit_all(requests)?
            .into_iter()
            .map(|answer| answer.map(drop))
            .collect())
    }

    /// Ends the attempt as failed. The card is tried again after its backoff, until `max_attempts`.
    pub fn fail(&self, token: &Token, message: &str) -> Result<()> {
        let verdict = Verdict::Failed(Reason::new(Code::WorkerFailed, message));
        self.command(token.actor(), Command::End(self.check(token)?, verdict))
            .map(drop)
    }

    /// Ends a card and everything under it.
    pub fn cancel(&self, actor: &Actor, card: CardId) -> Result<()> {
        self.command(actor, Command::Steer(card, Steer::Cancel))
            .map(drop)
    }

    /// Reopens an ended card, with all its attempts again.
    pub fn retry(&self, actor: &Actor, card: CardId) -> Result<()> {
        self.command(actor, Command::Steer(card, Steer::Retry))
            .map(drop)
    }

    /// A card as it is now, by id or key.
    pub fn card(&self, card: impl Into<CardRef>) -> Result<Card> {
        Ok(self.dossier(card.into())?.card())
    }

    /// Why a card is not done, down to the root cause.
    pub fn why(&self, card: impl Into<CardRef>) -> Result<Why> {
        Why::of(self, card.into())
    }

    /// How many cards are in each state.
    pub fn counts(&self) -> Result<Counts> {
        self.look(Counts::of)
    }

    fn completion(&self, token: &Token, summary: Option<&str>) -> Result<Request> {
        let verdict = Verdict::Done {
            summary: summary.map(str::to_owned),
            outputs: Vec::new(),
            verified: false,
        };
        Ok(Request::new(
            token.actor(),
            Command::End(self.check(token)?, verdict),
        ))
    }
}

impl From<ClaimRequest> for Command {
    fn from(
        ClaimRequest {
            queue,
            tags,
            count,
            lease,
        }: ClaimRequest,
    ) -> Self {
        Self::Claim {
            queue,
            tags,
            count,
            lease,
        }
    }
}

internal! {
    impl Engine {
        fn describe(&self, worker: &Actor, grants: Vec<Grant>) -> Result<Vec<Claim>> {
            let (log, mut claims) = (self.log(), Vec::with_capacity(grants.len()));
            let mut reader = log.reader();
            for Grant { attempt, created, edited } in grants {
                let (created, _) = reader.event(created)?;
                let uuid = log.uuid(attempt.card, created.time);
                let latest = if let Some(seq) = edited { reader.event(seq)?.0 } else { created };
                let (Change::Created { fields, .. } | Change::Edited { fields }) = latest.change else {
                    return Err(Error::damaged(format_args!("event {} does not describe card {}", latest.seq, attempt.card)));
                };
                claims.push(Claim { id: attempt.card, uuid, attempt: attempt.number, token: self.issue(attempt, worker), fields });
            }
            Ok(claims)
        }
    }
}
