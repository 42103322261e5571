//! A work queue inside your own program: `cargo run -p relevo-core --example embed`.

use std::ops::ControlFlow;

use relevo_core::{Actor, CardSpec, ClaimRequest, Engine, Span};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let folder = tempfile::tempdir()?;
    let engine = Engine::create(folder.path())?;

    let mut fetch = CardSpec::titled("fetch the feed");
    fetch.key = Some("fetch".into());
    fetch.backoff = Some(Span::default());
    let mut digest = CardSpec::titled("write the digest");
    digest.after = vec!["fetch".into()];
    let ids = engine.add_all(&Actor::user("example"), vec![fetch, digest])?;
    println!(
        "card {} waits: {}",
        ids[1],
        engine.why(ids[1])?.reason.unwrap_or_default()
    );

    let worker = Actor::worker("example");
    while let Some(claim) = engine.claim(&worker, ClaimRequest::default())?.pop() {
        engine.milestone(&claim.token, &format!("about to {}", claim.fields.title))?;
        if claim.id == ids[0] && claim.attempt == 1 {
            engine.fail(&claim.token, "a staged failure, to show the retry")?;
        } else {
            engine.complete(&claim.token, None)?;
        }
    }

    engine.log().scan(0, |event| {
        println!(
            "{:>2}  card {}  {:<9}  {}",
            event.seq,
            event.card.unwrap_or(0),
            event.change.kind(),
            event.actor
        );
        ControlFlow::Continue(())
    })?;
    println!(
        "{} done; the log ends at {}",
        engine.counts()?.done,
        engine.log().verify()?
    );
    Ok(())
}
