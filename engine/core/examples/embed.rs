//! A work queue inside your own program: `cargo run -p relevo-core --example embed`.
//!
//! It adds two cards, of which the second comes after the first, works through them, and prints the
//! log of all that happened.

use std::error::Error;
use std::ops::ControlFlow;

use relevo_core::{Actor, CardSpec, ClaimRequest, Engine, Span};

fn main() -> Result<(), Box<dyn Error>> {
    let folder = tempfile::tempdir()?;
    let engine = Engine::create(folder.path())?;
    let user = Actor::user("example");

    // A key is a name by which other cards can wait for this one.
    let mut fetch = CardSpec::titled("fetch the feed");
    fetch.key = Some("fetch".into());
    // Without this, the card would wait for a while before it is tried again.
    fetch.backoff = Some(Span::default());
    let fetch_id = engine.add(&user, fetch)?;

    let mut digest = CardSpec::titled("write the digest");
    digest.after = vec!["fetch".into()];
    let digest_id = engine.add(&user, digest)?;

    if let Some(reason) = engine.why(digest_id)?.reason {
        println!("card {digest_id} waits: {reason}");
    }

    // A worker claims a card, and then reports on it with the claim's token.
    let worker = Actor::worker("example");
    while let Some(claim) = engine.claim(&worker, ClaimRequest::default())?.pop() {
        engine.milestone(&claim.token, &format!("about to {}", claim.fields.title))?;
        if claim.id == fetch_id && claim.attempt == 1 {
            engine.fail(&claim.token, "a staged failure, to show the retry")?;
        } else {
            engine.complete(&claim.token, None)?;
        }
    }

    engine.log().scan(0, |event| {
        let card = event.card.unwrap_or(0);
        let kind = event.change.kind();
        println!("{:>2}  card {card}  {kind:<9}  {}", event.seq, event.actor);
        ControlFlow::Continue(())
    })?;

    // Verifying follows the chain of hashes from the first event to the last.
    let head = engine.log().verify()?;
    let done = engine.counts()?.done;
    println!("{done} done; the log ends at {head}");
    Ok(())
}
