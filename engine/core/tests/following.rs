//! Waiting for a card, listing cards and following events, through the public API alone.

use std::thread;
use std::time::Duration;

use relevo_core::{Actor, CardSpec, CardState, ClaimRequest, Engine};

#[test]
fn a_program_waits_for_a_card_lists_cards_and_follows_events() {
    let folder = tempfile::tempdir().unwrap();
    let engine = Engine::create(folder.path()).unwrap();
    let actor = Actor::worker("w");
    let ids = engine
        .add_all(&actor, vec![CardSpec::titled("t"); 3])
        .unwrap();
    assert_eq!(
        engine.wait(ids[0], Duration::ZERO).unwrap().state,
        CardState::Pending
    );

    let mut events = engine.events_after(2);
    thread::scope(|scope| {
        scope.spawn(|| {
            let claim = engine
                .claim(&actor, ClaimRequest::default())
                .unwrap()
                .remove(0);
            engine.complete(&claim.token, None).unwrap();
        });
        let kinds: Vec<_> = events
            .by_ref()
            .take(3)
            .map(|event| event.unwrap().change.kind())
            .collect();
        assert_eq!(kinds, ["created", "claimed", "completed"]);
        assert_eq!(
            engine.wait(ids[0], Duration::from_secs(60)).unwrap().state,
            CardState::Done
        );
    });

    let pending = engine.cards(Some(CardState::Pending), ids[1], 10).unwrap();
    assert_eq!(
        pending.iter().map(|card| card.id).collect::<Vec<_>>(),
        [ids[2]]
    );
    drop(engine);
    assert!(events.next().is_none());
}
