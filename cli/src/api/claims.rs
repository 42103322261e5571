//! Handing cards to outside workers.

use std::borrow::Cow;
use std::sync::Arc;

use relevo_core::internal::{Answer, Command, Request, Source};
use relevo_core::{
    Actor, Card, CardId, CardSpec, CardState, Claim, Error, ErrorKind, Result, Span, Token,
};
use relevo_service::planner::card_file;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::call::Call;
use crate::host::has_preparing;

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
    /// Give only `id`, `attempt`, `token` and the fields that were set, which is several times faster
    #[serde(default)]
    compact: bool,
}

/// A card with what its attempt should know, and the token to report with.
#[derive(Serialize)]
#[serde(untagged)]
pub enum Claimed {
    Whole(Value),
    Compact {
        id: CardId,
        attempt: u32,
        token: Token,
        #[serde(flatten)]
        fields: Arc<CardSpec>,
    },
}

impl From<Claim> for Claimed {
    fn from(
        Claim {
            id,
            attempt,
            token,
            fields,
            ..
        }: Claim,
    ) -> Self {
        Self::Compact {
            id,
            attempt,
            token,
            fields,
        }
    }
}

impl JsonSchema for Claimed {
    fn schema_name() -> Cow<'static, str> {
        "Claim".into()
    }

    fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
        let lists = [
            "earlier_failures",
            "answers",
            "notes",
            "ended_children",
            "other_children",
        ]
        .map(|name| {
            (
                name,
                json!({ "type": "array", "items": { "type": "object" } }),
            )
        });
        let own: Value = [
            ("id", json!({ "type": "integer" })),
            ("attempt", json!({ "type": "integer" })),
            ("token", json!({ "type": "string" })),
        ]
        .into_iter()
        .chain(lists)
        .collect();
        let card = json!({ "anyOf": [generator.subschema_for::<Card>(), generator.subschema_for::<CardSpec>()] });
        schemars::json_schema!({ "allOf": [card, { "type": "object", "required": ["id", "attempt", "token"], "properties": own }] })
    }
}

pub async fn claim(call: Arc<Call>, claim: ClaimBody) -> Result<Vec<Claimed>> {
    let granted = call
        .commit(vec![claim.request(&call, 0, 0)?])
        .await?
        .remove(0)?;
    claim.hand_out(&call, granted, false).await
}

impl ClaimBody {
    fn worker(&self, call: &Call) -> Actor {
        Actor::worker(&call.worker_name(self.worker.as_deref()))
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
            command: Command::Claim {
                queue,
                tags: self.tags.clone(),
                count,
                lease,
            },
        })
    }

    /// It claims again if cards may have become ready since (`is_stale`), or if one ends before it is handed out, as when `when` skips it.
    pub async fn hand_out(
        self,
        call: &Arc<Call>,
        mut granted: Answer,
        mut is_stale: bool,
    ) -> Result<Vec<Claimed>> {
        let (body, mut claims) = (Arc::new(self), Vec::new());
        for round in 1.. {
            let described = call
                .host
                .engine
                .describe(&body.worker(call), granted.into_grants())?;
            let (settings, count, wanted) = (
                call.host.workspace.settings.current(),
                described.len(),
                body.clone(),
            );
            let takes_time = described
                .iter()
                .any(|claim| has_preparing(&claim.fields, &settings));
            // The answer to a repeated request may name attempts that are over.
            let (ready, any_ended) =
                if count == 0 || (body.compact && !takes_time && call.request_id.is_none()) {
                    (described.into_iter().map(Claimed::from).collect(), false)
                } else {
                    call.blocking(move |call| wanted.prepare(call, described, takes_time))
                        .await?
                };
            is_stale |= any_ended;
            claims.extend(ready);
            if !std::mem::take(&mut is_stale) {
                break;
            }
            granted = call
                .commit(vec![body.request(call, round, claims.len())?])
                .await?
                .remove(0)?;
        }
        call.wait_for_better(body.wait.filter(|_| claims.is_empty()));
        Ok(claims)
    }

    /// Leaves out those that are over, and says whether any ended here: only these are replaced, or a repeated request would claim more.
    fn prepare(
        &self,
        call: &Call,
        granted: Vec<Claim>,
        takes_time: bool,
    ) -> Result<(Vec<Claimed>, bool)> {
        let (host, engine, worker) = (&call.host, &call.host.engine, self.worker(call));
        let attempts: Vec<_> = granted.iter().map(|claim| claim.token.attempt()).collect();
        let cards = engine.dossiers_of(attempts.iter().map(|attempt| attempt.card).collect())?;
        let prepare_all = || {
            let (mut claims, mut any_ended) = (Vec::new(), false);
            for (card, claim) in cards.iter().zip(granted).filter(|(card, claim)| {
                (card.status.state, card.status.attempts) == (CardState::Running, claim.attempt)
            }) {
                let end = |verdict| {
                    engine.command(
                        &Actor::engine(),
                        Command::End(claim.token.attempt(), verdict),
                    )
                };
                match host
                    .prepare_outside(card, &worker)
                    .and_then(|verdict| verdict.map(end).transpose())
                {
                    Ok(None) if self.compact => claims.push(claim.into()),
                    Ok(None) => {
                        let mut whole = card_file(engine, card)?;
                        whole["token"] = json!(claim.token);
                        claims.push(Claimed::Whole(whole));
                    }
                    Err(error) if error.kind() != ErrorKind::Refused => return Err(error),
                    _ => any_ended = true,
                }
            }
            Ok((claims, any_ended))
        };
        if takes_time {
            host.while_holding(&attempts, prepare_all)
        } else {
            prepare_all()
        }
    }
}
