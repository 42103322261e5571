//! What outside workers ask for, and what any attempt reports.

use std::borrow::Cow;
use std::sync::Arc;

use relevo_core::internal::DEFAULT_QUEUE;
use relevo_core::{Card, CardId, CardSpec, CardState, Claim, Error, Json, Span, Token};
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// How many cards one call may claim or complete.
pub const MOST_AT_ONCE: usize = 16_384;

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ClaimBody {
    /// [default: default]
    pub queue: Option<String>,
    /// Its name in the audit trail; with a named token, it goes after that name
    pub worker: Option<String>,
    /// It gets only cards whose `needs` are among these
    #[serde(default)]
    pub tags: Vec<String>,
    /// Up to 16384 [default: 1]
    pub count: Option<usize>,
    /// The card is rescued if this long passes without a heartbeat or a milestone [default: 60s]
    pub lease: Option<Span>,
    /// If there is no card, wait this long for one, up to 5m
    pub wait: Option<Span>,
    /// Give only `id`, `attempt`, `token` and the fields that were set, which is several times faster
    #[serde(default)]
    pub compact: bool,
}

impl ClaimBody {
    /// The queue that it names, or else the default one.
    pub fn queue_name(&self) -> &str {
        self.queue.as_deref().unwrap_or(DEFAULT_QUEUE)
    }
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
    fn from(claim: Claim) -> Self {
        Self::Compact {
            id: claim.id,
            attempt: claim.attempt,
            token: claim.token,
            fields: claim.fields,
        }
    }
}

impl JsonSchema for Claimed {
    fn schema_name() -> Cow<'static, str> {
        "Claim".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let list = json!({ "type": "array", "items": { "type": "object" } });
        let of_attempt = [
            ("attempt", json!({ "type": "integer" })),
            ("token", json!({ "type": "string" })),
            ("results", json!({ "type": "object" })),
            ("earlier_failures", list.clone()),
            ("answers", list.clone()),
            ("notes", list.clone()),
            ("ended_children", list.clone()),
            ("other_children", list),
        ];
        // One flat object, since generators of clients cannot join schemas.
        let mut schema = Card::json_schema(generator);
        for (name, property) in of_attempt {
            schema.ensure_object()["properties"][name] = property;
        }
        schema.insert(
            "description".into(),
            "A card with its attempt. A compact claim has only the fields that were set.".into(),
        );
        schema.insert(
            "required".into(),
            json!(["id", "title", "attempt", "token"]),
        );
        schema
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Completions {
    #[serde(default)]
    pub results: Vec<Completion>,
    /// Cards to claim once these are complete
    pub claim: Option<ClaimBody>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Completion {
    /// From its claim
    pub token: String,
    /// The value that the card's `result` asks for
    pub result: Option<Json>,
    pub summary: Option<String>,
    #[serde(default)]
    pub outputs: Vec<String>,
}

/// What came of a batch of completions.
#[derive(Serialize, JsonSchema)]
pub struct Completed {
    /// One for each that was sent, in order.
    pub results: Vec<Accepted>,
    pub claims: Vec<Claimed>,
}

/// The state that it left its card in, or why it was not accepted.
#[derive(Clone, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Accepted {
    State(CardState),
    Error(Error),
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct MilestoneBody {
    pub text: String,
    /// The tool that it uses for that
    pub tool: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CompleteBody {
    /// The value that the card's `result` asks for
    pub result: Option<Json>,
    pub summary: Option<String>,
    /// Files that could not be named in advance, from the card's folder
    #[serde(default)]
    pub outputs: Vec<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Words {
    pub text: String,
}

#[derive(clap::Args, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct HandBack {
    /// Why
    pub text: Option<String>,
    /// It does not start again before this time: 10m, 08:00
    #[arg(long, value_name = "TIME")]
    pub until: Option<String>,
}

/// An agent passes its card on to another.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Handoff {
    pub agent: Option<String>,
    pub text: Option<String>,
}
