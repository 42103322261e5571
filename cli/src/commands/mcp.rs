//! `relevo mcp`: serves tools on stdio. The token, or the lack of one, says to whom.

use relevo_core::Result;

use super::context::Context;
use crate::mcp::{Audience, serve};

/// Serves until the other side closes stdin.
pub fn run(context: &Context) -> Result<()> {
    let client = context.client()?;
    let audience = match &client.token {
        Some(token) => Audience::Attempt(token.card()),
        None if context.is_probe() => Audience::Probe,
        None => Audience::Assistant,
    };
    serve(&client, audience)
}
