//! The tickets in the links of `relevo open`. Each can be traded once, and briefly, for a browser's
//! token.

use std::collections::BTreeMap;
use std::sync::Mutex;

use relevo_core::{Actor, Span, Time};
use relevo_protocol::tokens::{NamedToken, Scope, TokenRole};

use super::secret::{hash, new_secret};
use crate::locking::lock;

/// How the name of a browser's token begins.
pub const BROWSER: &str = "browser-";

const TICKET_LASTS: Span = Span::from_secs(120);
const SESSION_LASTS: Span = Span::from_secs(30 * 86_400);

/// The token that each open ticket stands for, by the ticket's hash.
#[derive(Default)]
pub struct Tickets(Mutex<BTreeMap<String, NamedToken>>);

impl Tickets {
    /// Returns a new ticket.
    pub fn issue(&self, actor: Actor, role: TokenRole) -> String {
        let now = Time::now();
        let token = NamedToken {
            name: format!("{BROWSER}{:.6}", new_secret()),
            role,
            actor,
            created: now,
            expires: Some(now + SESSION_LASTS),
            scope: Scope::default(),
        };
        let ticket = new_secret();
        let mut tickets = lock(&self.0);
        tickets.retain(|_, token| is_fresh(token));
        tickets.insert(hash(&ticket), token);
        ticket
    }

    /// Uses a ticket up, and returns the token to issue for it.
    pub fn redeem(&self, ticket: &str) -> Option<NamedToken> {
        lock(&self.0).remove(&hash(ticket)).filter(is_fresh)
    }
}

fn is_fresh(token: &NamedToken) -> bool {
    Time::now().since(token.created) < TICKET_LASTS
}
