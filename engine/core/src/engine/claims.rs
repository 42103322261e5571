//! The calls of a worker: claiming cards, and reporting on its attempts.
//!
//! The writer answers a claim with grants, which only say where in the log each card is described.
//! The caller's thread reads the fields from there and signs the tokens.

use std::sync::Arc;

use uuid::Uuid;

use super::Engine;
use crate::error::{Error, Result};
use crate::model::{
    Actor, Answer, CardId, CardSpec, Change, Code, Command, DEFAULT_QUEUE, Grant, Reason, Request,
    Span, Token, Verdict,
};
use crate::store::Reader;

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

impl From<ClaimRequest> for Command {
    fn from(request: ClaimRequest) -> Self {
        Self::Claim {
            queue: request.queue,
            tags: request.tags,
            flows: Vec::new(),
            count: request.count,
            lease: request.lease,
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
    /// Starts an attempt at each of the best ready cards: highest priority first, then oldest. It
    /// does not wait for any.
    pub fn claim(&self, worker: &Actor, request: ClaimRequest) -> Result<Vec<Claim>> {
        let grants = self.command(worker, request.into())?.into_grants();
        self.describe(worker, grants)
    }

    /// `complete_all` and then `claim`, in one commit. If the claim is invalid, the completions
    /// stand.
    pub fn complete_and_claim<'a>(
        &self,
        tokens: impl IntoIterator<Item = &'a Token>,
        worker: &Actor,
        request: ClaimRequest,
    ) -> Result<(Vec<Result<()>>, Vec<Claim>)> {
        let completions = tokens.into_iter().map(|token| self.completion(token, None));
        let claim = Request::new(worker, request.into());
        let requests = completions.chain([Ok(claim)]).collect::<Result<_>>()?;
        let mut answers = self.submit_all(requests)?;
        let grants = match answers.pop() {
            Some(answer) => answer?.into_grants(),
            None => Vec::new(),
        };
        let claims = self.describe(worker, grants)?;
        Ok((only_refusals(answers), claims))
    }

    /// Gives the attempt's lease a fresh term. It writes nothing.
    pub fn heartbeat(&self, token: &Token) -> Result<()> {
        let attempt = self.check(token)?;
        self.command(token.actor(), Command::Heartbeat(attempt))?;
        Ok(())
    }

    /// Records what the attempt is doing, and counts as a heartbeat.
    pub fn milestone(&self, token: &Token, text: &str) -> Result<()> {
        let attempt = self.check(token)?;
        let milestone = Change::Milestone {
            text: text.to_owned(),
            tool: None,
        };
        self.command(token.actor(), Command::Record(attempt, milestone))?;
        Ok(())
    }

    /// Ends the attempt well. This crate looks at no files, so it refuses a card with `outputs` or
    /// a `check`.
    pub fn complete(&self, token: &Token, summary: Option<&str>) -> Result<()> {
        self.submit(self.completion(token, summary)?)?;
        Ok(())
    }

    /// Completes many attempts in one commit, with a result for each. A token of another board
    /// fails the whole call.
    pub fn complete_all<'a>(
        &self,
        tokens: impl IntoIterator<Item = &'a Token>,
    ) -> Result<Vec<Result<()>>> {
        let completions = tokens.into_iter().map(|token| self.completion(token, None));
        let requests = completions.collect::<Result<_>>()?;
        Ok(only_refusals(self.submit_all(requests)?))
    }

    /// Ends the attempt as failed. The card is tried again after its backoff, until `max_attempts`.
    pub fn fail(&self, token: &Token, message: &str) -> Result<()> {
        let attempt = self.check(token)?;
        let verdict = Verdict::Failed(Reason::new(Code::WorkerFailed, message));
        self.command(token.actor(), Command::End(attempt, verdict))?;
        Ok(())
    }

    fn completion(&self, token: &Token, summary: Option<&str>) -> Result<Request> {
        let attempt = self.check(token)?;
        let verdict = Verdict::Done {
            summary: summary.map(str::to_owned),
            outputs: Vec::new(),
            verified: false,
        };
        Ok(Request::new(token.actor(), Command::End(attempt, verdict)))
    }

    fn describe_one(&self, worker: &Actor, grant: Grant, reader: &mut Reader) -> Result<Claim> {
        let card = grant.attempt.card;
        let created = reader.event(grant.created)?.event;
        let uuid = self.log().uuid(card, created.time);
        let latest = match grant.edited {
            Some(seq) => reader.event(seq)?.event,
            None => created,
        };
        let (Change::Created { fields, .. } | Change::Edited { fields }) = latest.change else {
            let message = format!("event {} does not describe card {card}", latest.seq);
            return Err(Error::damaged(message));
        };
        Ok(Claim {
            id: card,
            uuid,
            attempt: grant.attempt.number,
            token: self.issue(grant.attempt, worker),
            fields,
        })
    }
}

internal!(
    #[doc(hidden)]
    impl Engine {
        /// Turns the writer's grants into claims, with each card's fields and a token.
        fn describe(&self, worker: &Actor, grants: Vec<Grant>) -> Result<Vec<Claim>> {
            let mut reader = self.log().reader();
            let mut claims = Vec::with_capacity(grants.len());
            for grant in grants {
                claims.push(self.describe_one(worker, grant, &mut reader)?);
            }
            Ok(claims)
        }
    }
);

/// The answer to a completion says nothing, so only its success or refusal is kept.
fn only_refusals(answers: Vec<Result<Answer>>) -> Vec<Result<()>> {
    answers.into_iter().map(|answer| answer.map(drop)).collect()
}
