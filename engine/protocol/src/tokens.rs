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
    /// Only a browser's token expires.
    pub expires: Option<Time>,
}

#[derive(clap::Args, Serialize, Deserialize)]
pub struct NewToken {
    /// Its name in the audit trail
    pub name: String,
    /// read sees everything; work also claims and completes; owner also adds, steers, and so runs commands
    #[arg(long, value_parser = named::<TokenRole>)]
    pub role: TokenRole,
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
}
