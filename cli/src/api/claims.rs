//! Handing cards to outside workers.

use std::borrow::Cow;

use relevo_core::internal::{Answer, Attempt, Command, Request, Source};
use relevo_core::{Actor, Card, CardState, Error, ErrorKind, Result, Span};
use relevo_service::planner::card_file;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::call::Call;
use crate::host::TokenRole;

pub const MOST_AT_ONCE: usize = 16_384;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ClaimBody {
    /// [default: default]
    queue: Option<String>,
    /// Its name in the audit trail; with a named token, it goes after that name
    worker: Option<String>,
    /// It gets only cards whose `needs` are among these
    #[serde(default)]
    tags: Vec<String>,
    /// Up to 16384 [default: 1]
    count: Option<usize>,
    /// The card is rescued if this long passes without a heartbeat or a milestone [default: 60s]
    lease: Option<Span>,
    /// If there is no card, wait this long for one, up to 5m
    wait: Option<Span>,
}

/// A card with what its attempt should know, and the token to report with.
#[derive(Serialize)]
pub struct Claimed(Value);

impl JsonSchema for Claimed {
    fn schema_name() -> Cow<'static, str> {
        "Claim".into()
    }

    fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
        let lists = ["earlier_failures", "answers", "notes", "ended_children", "other_children"]
            .map(|name| (name, json!({ "type": "array", "items": { "type": "object" } })));
        let own: Value = [("attempt", json!({ "type": "integer" })), ("token", json!({ "type": "string" }))]
            .into_iter()
            .chain(lists)
            .collect();
        schemars::json_schema!({ "allOf": [generator.subschema_for::<Card>(), { "type": "object", "required": ["attempt", "token"], "properties": own }] })
    }
}

pub fn claim(call: &Call, claim: ClaimBody) -> Result<Vec<Claimed>> {
    claim.hand_out(call, call.host.engine.submit(claim.request(call, 0, 0)?)?)
}

impl ClaimBody {
    fn worker(&self, call: &Call) -> Actor {
        let own = call.actor.as_str().split_once(':').unwrap_or_default().1;
        Actor::worker(&match &self.worker {
            // The name that a token has cannot be shed.
            Some(name) if call.is_remote() && call.role != Some(TokenRole::Owner) && name != own => {
                format!("{own}/{name}")
            }
            name => name.as_deref().unwrap_or(own).to_owned(),
        })
    }

    pub fn request(&self, call: &Call, round: usize, taken: usize) -> Result<Request> {
        call.require_not_agent()?;
        // A server does this every second.
        if !call.is_remote() {
            call.host.unblock_supplied()?;
        }
        let defaults = relevo_core::ClaimRequest::default();
        let (queue, count, lease) = (
            self.queue.clone().unwrap_or(defaults.queue),
            self.count.unwrap_or(defaults.count) - taken,
            self.lease.unwrap_or(defaults.lease),
        );
        if lease == Span::default() || count > MOST_AT_ONCE {
            return Err(Error::invalid(format!(
                "a claim needs a lease above zero, and takes at most {MOST_AT_ONCE} cards"
            )));
        }
        let id = call.request_id.as_ref().map(|id| format!("{id} {round}"));
        Ok(Request {
            actor: self.worker(call),
            id,
            command: Command::Claim { queue, tags: self.tags.clone(), count, lease },
        })
    }

    /// A card can end before it is handed out, as when `when` skips it; the next then takes its place.
    pub fn hand_out(&self, call: &Call, mut granted: Answer) -> Result<Vec<Claimed>> {
        let (worker, mut claims) = (self.worker(call), Vec::new());
        for round in 1.. {
            let attempts: Vec<_> = granted.into_grants().iter().map(|grant| grant.attempt).collect();
            if attempts.is_empty() || !prepare(call, &attempts, &worker, &mut claims)? {
                break;
            }
            granted = call.host.engine.submit(self.request(call, round, claims.len())?)?;
        }
        call.wait_for_better(self.wait.filter(|_| claims.is_empty()));
        Ok(claims)
    }
}

/// Returns whether any ended meanwhile.
fn prepare(call: &Call, attempts: &[Attempt], worker: &Actor, claims: &mut Vec<Claimed>) -> Result<bool> {
    let (host, engine) = (&call.host, &call.host.engine);
    let cards = engine.dossiers_of(attempts.iter().map(|attempt| attempt.card).collect())?;
    let mut prepare_all =
        || {
            let mut any_ended = false;
            for (card, &attempt) in cards.iter().zip(attempts).filter(|(card, attempt)| {
                (card.status.state, card.status.attempts) == (CardState::Running, attempt.number)
            }) {
                let ended = host.prepare_outside(card, worker).and_then(|verdict| {
                    verdict.map(|verdict| engine.command(&Actor::engine(), Command::End(attempt, verdict))).transpose()
                });
                match ended {
                    Ok(None) => {
                        let mut claim = card_file(engine, card)?;
                        claim["token"] = engine.issue(attempt, worker).to_string().into();
                        claims.push(Claimed(claim));
                    }
                    Err(error) if error.kind() != ErrorKind::Refused => return Err(error),
                    _ => any_ended = true,
                }
            }
            Ok(any_ended)
        };
    if cards.iter().any(|card| host.has_preparing(card)) {
        host.while_holding(attempts, prepare_all)
    } else {
        prepare_all()
    }
}
