//! `relevo digest`: a period on one screen.

use relevo_core::Result;
use relevo_projections::digest::Digest;
use relevo_protocol::past::DigestQuery;

use super::arguments::pin_period;
use super::context::Context;
use crate::output::print;

/// Prints the digest.
pub fn run(context: &Context, mut query: DigestQuery) -> Result<()> {
    pin_period(&mut query.since, &mut None)?;
    let digest: Digest = context.client()?.get("/v1/digest", &query)?;
    context.show(digest, |digest| print(digest.to_string()));
    Ok(())
}
