//! A sound store: what it keeps when it is closed, and who may use it.

use std::path::Path;
use std::sync::Arc;
use std::thread;

use relevo_core::internal::{Command, MemoryLog, Now, Request, Writer};
use relevo_core::{Actor, Claim, ClaimRequest, Engine, ErrorKind, Log, Token};

use crate::folder::{fill, numbered_cards};

fn claim(engine: &Engine) -> Option<Claim> {
    let claims = engine.claim(&Actor::worker("w"), ClaimRequest::default());
    claims.unwrap().pop()
}

fn work_until_empty(engine: &Engine) {
    while let Some(claim) = claim(engine) {
        assert_eq!(claim.attempt, 1);
        assert_eq!(claim.fields.title, format!("card number {}", claim.id - 1));
        engine.complete(&claim.token, None).unwrap();
    }
}

fn board_of_two_cards(folder: &Path) -> Engine {
    fill(folder, 0..2);
    Engine::open(folder).unwrap()
}

#[test]
fn concurrent_callers_finish_each_card_once_and_it_all_survives_reopening() {
    let folder = tempfile::tempdir().unwrap();
    fill(folder.path(), 0..600);
    let engine = Engine::open(folder.path()).unwrap();
    thread::scope(|scope| {
        for _ in 0..16 {
            scope.spawn(|| work_until_empty(&engine));
        }
    });
    let second_opening = Engine::open(folder.path());
    assert_eq!(second_opening.err().unwrap().kind(), ErrorKind::Busy);
    drop(engine);

    let engine = Engine::open(folder.path()).unwrap();
    assert_eq!(engine.counts().unwrap().done, 600);
    // Each card was created, claimed and completed.
    assert_eq!(engine.log().verify().unwrap().seq(), 3 * 600);
    assert_eq!(engine.card("k7").unwrap().uuid.get_version_num(), 7);
}

#[test]
fn a_token_works_only_on_its_own_board_and_cannot_be_altered() {
    let our_folder = tempfile::tempdir().unwrap();
    let their_folder = tempfile::tempdir().unwrap();
    let ours = board_of_two_cards(our_folder.path());
    let theirs = board_of_two_cards(their_folder.path());
    let text = claim(&ours).unwrap().token.to_string();
    let token: Token = text.parse().unwrap();

    // The same attempt of the same card is running on the other board.
    claim(&theirs).unwrap();
    let error = theirs.heartbeat(&token).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Refused);

    let for_another_card: Token = text.replacen("1.", "2.", 1).parse().unwrap();
    let error = ours.heartbeat(&for_another_card).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Refused);

    ours.heartbeat(&token).unwrap();
}

#[test]
fn opening_starts_from_the_snapshot_instead_of_the_first_event() {
    let folder = tempfile::tempdir().unwrap();
    let storage = Arc::new(MemoryLog::default());
    let open = || {
        let cache = folder.path().join("cache");
        Writer::open(Log::over(storage.clone()), Some(cache), Now::read()).unwrap()
    };
    let mut writer = open();
    let add = Command::add(numbered_cards(0..2000), None).unwrap();
    let request = Request::new(&Actor::user("test"), add);
    writer.process([request].iter(), Now::read()).unwrap();
    writer.snapshot();
    drop(writer);

    // Without its first frame the log cannot be replayed, so only the snapshot knows this card.
    storage.frames().remove(&1);
    let found = open().read(Now::read(), |state| state.find(None, &"k0".into()));
    assert_eq!(found, Ok(Some(1)));
    let error = Log::over(storage.clone()).verify().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Damaged);
}
