//! The one client, through which every command, MCP tool and remote worker reaches a board.
//!
//! A request goes to the servers that were named, or else to whoever holds the store on this
//! machine. If nobody does, the client's own process holds it for that one request. Every try of a
//! request carries the same id, so one whose answer was lost can be sent again.

mod exchange;
mod local;
mod requests;
mod servers;

pub use bytes::Bytes;
pub use exchange::{REQUEST_ID, Unanswered};
pub use http::Method;
pub use requests::{Client, StandIn, card_route, route, runtime};
pub use servers::{ADDRESSES_FILE, Addresses, Servers};
