//! Requests and answers about the tokens of the HTTP API.

use std::fmt;

use relevo_core::{Actor, Time};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::flags::named;

/// Each may do all that the one before may.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum TokenRole {
    Read,
    Work,
    Owner,
}

impl fmt::Display for TokenRole {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// What is known of a token. Its secret is kept nowhere.
#[derive(Clone, Serialize, Deserialize)]
pub struct NamedToken {
    pub name: String,
    pub role: TokenRole,
    pub actor: Actor,
    pub created: Time,
    pub expires: Option<Time>,
    #[serde(default, flatten)]
    pub scope: Scope,
}

/// What a token is limited to, besides its role. With neither list it has no such limit.
#[derive(clap::Args, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Scope {
    /// Limit it to claiming and showing the cards of this queue (repeatable)
    #[arg(long = "queue", value_name = "NAME")]
    pub queues: Vec<String>,
    /// Limit it to the cards of this flow; with the role owner, it can start and signal its runs (repeatable)
    #[arg(long = "flow", value_name = "NAME")]
    pub flows: Vec<String>,
}

impl Scope {
    /// Whether it limits anything.
    pub fn is_limited(&self) -> bool {
        !self.queues.is_empty() || !self.flows.is_empty()
    }

    /// Whether it takes in a card of this queue and this flow.
    pub fn covers(&self, queue: Option<&str>, flow: Option<&str>) -> bool {
        let allows = |names: &[String], name: Option<&str>| {
            names.is_empty() || names.iter().any(|known| Some(known.as_str()) == name)
        };
        allows(&self.queues, queue) && allows(&self.flows, flow)
    }
}

#[derive(clap::Args, Serialize, Deserialize)]
pub struct NewToken {
    /// Its name in the audit trail
    pub name: String,
    /// read sees everything; work also claims and completes; owner also adds, steers, and so runs commands
    #[arg(long, value_parser = named::<TokenRole>)]
    pub role: TokenRole,
    /// When it stops working: 30d, 2027-06-01
    #[arg(long, value_name = "TIME")]
    pub expires: Option<String>,
    #[command(flatten)]
    #[serde(flatten)]
    pub scope: Scope,
}

/// A new token's secret.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Issued {
    pub token: String,
}

/// Asks for a ticket with which a browser can sign in.
#[derive(Deserialize)]
pub struct NewTicket {
    pub role: TokenRole,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Ticket {
    pub ticket: String,
}

/// Whose token a request came with.
#[derive(Serialize, JsonSchema)]
pub struct Identity {
    pub actor: Actor,
    pub role: Option<TokenRole>,
    pub workspace: String,
    /// The server's time zone, in which it reads times and counts days.
    pub zone: String,
}
