//! The real store: reopening, snapshots, and damage.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use relevo_core::internal::{Command, MemoryLog, Now, Request, Writer};
use relevo_core::{Actor, CardSpec, CardState, ClaimRequest, Engine, ErrorKind, Log};

fn keyed(numbers: std::ops::Range<u32>) -> Vec<CardSpec> {
    numbers
        .map(|n| CardSpec {
            key: Some(format!("k{n}")),
            ..CardSpec::titled(format!("card number {n}"))
        })
        .collect()
}

fn fill(folder: &Path, numbers: std::ops::Range<u32>) {
    Engine::create(folder)
        .unwrap()
        .add_all(&Actor::user("test"), keyed(numbers))
        .unwrap();
}

fn refusal(folder: &Path) -> relevo_core::Error {
    Engine::create(folder)
        .and_then(|engine| engine.log().verify())
        .unwrap_err()
}

#[test]
fn concurrent_callers_finish_each_card_once_and_it_all_survives_reopening() {
    let folder = tempfile::tempdir().unwrap();
    fill(folder.path(), 0..600);
    let engine = Engine::open(folder.path()).unwrap();
    std::thread::scope(|scope| {
        for _ in 0..16 {
            scope.spawn(|| {
                while let Some(claim) = engine
                    .claim(&Actor::worker("w"), ClaimRequest::default())
                    .unwrap()
                    .pop()
                {
                    assert_eq!(
                        (claim.attempt, claim.fields.title.clone()),
                        (1, format!("card number {}", claim.id - 1))
                    );
                    engine.complete(&claim.token, None).unwrap();
                }
            });
        }
    });
    assert_eq!(
        Engine::open(folder.path()).err().unwrap().kind(),
        ErrorKind::Busy
    );
    drop(engine);
    let engine = Engine::open(folder.path()).unwrap();
    assert_eq!(
        (
            engine.counts().unwrap().done,
            engine.log().verify().unwrap().seq()
        ),
        (600, 1800)
    );
    assert_eq!(engine.card("k7").unwrap().uuid.get_version_num(), 7);
}

#[test]
fn a_token_works_only_on_its_own_board_and_cannot_be_altered() {
    let folders = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let [(ours, token), (theirs, _)] = folders.each_ref().map(|folder| {
        fill(folder.path(), 0..2);
        let engine = Engine::open(folder.path()).unwrap();
        let claims = engine
            .claim(&Actor::worker("w"), ClaimRequest::default())
            .unwrap();
        (engine, claims[0].token.to_string())
    });
    assert_eq!(
        theirs
            .heartbeat(&token.parse().unwrap())
            .unwrap_err()
            .kind(),
        ErrorKind::Refused
    );
    assert_eq!(
        ours.heartbeat(&token.replacen("1.", "2.", 1).parse().unwrap())
            .unwrap_err()
            .kind(),
        ErrorKind::Refused
    );
    ours.heartbeat(&token.parse().unwrap()).unwrap();
}

#[test]
fn opening_starts_from_the_snapshot_instead_of_the_first_event() {
    let (folder, storage) = (tempfile::tempdir().unwrap(), Arc::new(MemoryLog::default()));
    let open = || {
        Writer::open(
            Log::over(storage.clone()),
            Some(folder.path().join("cache")),
            Now::read(),
        )
    };
    let mut writer = open().unwrap();
    let add = Request::new(
        &Actor::user("test"),
        Command::add(keyed(0..2000), None).unwrap(),
    );
    writer.process([add].iter(), Now::read()).unwrap();
    writer.snapshot();
    drop(writer);
    storage.frames().remove(&1);
    assert_eq!(
        open()
            .unwrap()
            .read(Now::read(), |state| state.find(None, &"k0".into()))
            .unwrap(),
        Some(1)
    );
    assert_eq!(
        Log::over(storage.clone()).verify().unwrap_err().kind(),
        ErrorKind::Damaged
    );
}

#[test]
fn a_damaged_cache_is_rebuilt_without_a_wrong_answer() {
    let folder = tempfile::tempdir().unwrap();
    fill(folder.path(), 0..1000);
    let cache = folder.path().join("cache.redb");
    let whole = fs::read(&cache).unwrap();
    let used_pages = (0..whole.len() / 4096)
        .filter(|page| whole[page * 4096..][..4096].iter().any(|&byte| byte != 0));
    for page in used_pages {
        let mut bytes = whole.clone();
        bytes[page * 4096..][..4096].fill(0xff);
        fs::write(&cache, bytes).unwrap();
        let engine = Engine::open(folder.path()).unwrap();
        for number in (0..1000).step_by(100) {
            let card = engine.card(format!("k{number}").as_str()).unwrap();
            assert_eq!((card.id, card.state), (number + 1, CardState::Pending));
        }
    }
}

#[test]
fn a_log_that_is_cut_emptied_or_gone_is_refused_and_kept() {
    let folder = tempfile::tempdir().unwrap();
    fill(folder.path(), 0..1000);
    let path = folder.path().join("events.redb");
    let whole = fs::read(&path).unwrap();
    for length in [0, 100, 8192, whole.len() / 2] {
        fs::write(&path, &whole[..length]).unwrap();
        assert_eq!(
            refusal(folder.path()).kind(),
            ErrorKind::Damaged,
            "cut to {length}"
        );
        assert!(
            fs::read(&path).unwrap() == whole[..length],
            "the file cut to {length} was changed"
        );
    }
    let headless = [&[0; 4096], &whole[4096..]].concat();
    fs::write(&path, &headless).unwrap();
    assert_eq!(refusal(folder.path()).kind(), ErrorKind::Damaged);
    assert!(fs::read(&path).unwrap() == headless);
    fs::remove_file(&path).unwrap();
    assert_eq!(refusal(folder.path()).kind(), ErrorKind::Damaged);
    assert!(!path.exists());
}

#[test]
fn an_older_copy_of_the_log_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("events.redb");
    fill(folder.path(), 0..1);
    let older = fs::read(&path).unwrap();
    fill(folder.path(), 1..2);
    fs::write(&path, older).unwrap();
    assert!(
        refusal(folder.path())
            .message()
            .contains("ends at event 1, but once reached 2")
    );
}

#[test]
fn a_changed_title_breaks_the_chain() {
    let folder = tempfile::tempdir().unwrap();
    fill(folder.path(), 0..1000);
    let path = folder.path().join("events.redb");
    let mut bytes = fs::read(&path).unwrap();
    let at = bytes
        .windows(15)
        .position(|window| window == b"card number 500")
        .unwrap();
    bytes[at] = b'C';
    fs::write(&path, bytes).unwrap();
    assert!(
        refusal(folder.path())
            .message()
            .contains("does not match its hash")
    );
}

/// Everything that can be asked of it.
fn answers(folder: &Path) -> relevo_core::Result<impl PartialEq + use<>> {
    let engine = Engine::open(folder)?;
    let cards = (0..600)
        .step_by(7)
        .map(|number| engine.card(format!("k{number}").as_str()))
        .collect::<relevo_core::Result<Vec<_>>>()?;
    Ok((cards, engine.counts()?, engine.log().verify()?))
}

/// `RELEVO_DAMAGES=5000` tries that many.
#[test]
fn any_flipped_byte_or_cut_gives_a_refusal_or_the_right_answer_and_a_damaged_cache_the_right_answer()
 {
    let (whole, mut random) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(1));
    [0..550, 550..599, 599..600]
        .into_iter()
        .for_each(|numbers| fill(whole.path(), numbers));
    let right = answers(whole.path()).unwrap();
    let files = ["events.redb", "cache.redb", "head"]
        .map(|name| (name, fs::read(whole.path().join(name)).unwrap()));
    let in_use = files.each_ref().map(|(_, bytes)| {
        (0..bytes.len())
            .filter(|&at| bytes[at] != 0)
            .collect::<Vec<_>>()
    });
    let (tries, mut refusals) = (
        std::env::var("RELEVO_DAMAGES").map_or(240, |count| count.parse().unwrap()),
        0,
    );
    for (which, kind) in (0..tries).map(|number: usize| {
        (
            usize::from(number % 3 == 2) + usize::from(number % 60 == 2),
            number % 4,
        )
    }) {
        let (folder, (name, bytes)) = (tempfile::tempdir().unwrap(), &files[which]);
        let (mut bytes, used) = (bytes.clone(), *random.choice(&in_use[which]).unwrap());
        // Most bytes are titles, so the file's header and the pages' headers get shares of their own.
        let at = [
            random.usize(..bytes.len()),
            used,
            random.usize(..320),
            used / 4096 * 4096 + random.usize(..24),
        ][kind]
            .min(bytes.len() - 1);
        if kind == 0 {
            bytes.truncate(at)
        } else {
            bytes[at] ^= 1 << random.u8(..8)
        }
        files.iter().for_each(|(other, intact)| {
            fs::write(
                folder.path().join(other),
                if other == name { &bytes } else { intact },
            )
            .unwrap()
        });
        match answers(folder.path()) {
            Ok(found) => assert!(
                found == right,
                "a different board after damage of kind {kind} at {at} of {name}"
            ),
            Err(error) => {
                assert!(
                    which == 0 && error.kind() == ErrorKind::Damaged,
                    "damage of kind {kind} at {at} of {name}: {error}"
                );
                refusals += 1;
            }
        }
    }
    println!("{tries} damaged stores: {refusals} refused, the others right");
    assert!(refusals > 0);
}

#[test]
fn a_damaged_journal_is_refused_and_a_whole_one_gives_back_every_commit() {
    let (live, actor) = (tempfile::tempdir().unwrap(), Actor::user("ana"));
    let engine = Engine::create(live.path()).unwrap();
    (0..30).for_each(|number| {
        _ = engine
            .add(&actor, CardSpec::titled(format!("card {number}")))
            .unwrap()
    });
    let journal = fs::read(live.path().join("journal")).unwrap();
    let after_a_crash = |journal: &[u8], names: &[&str]| {
        let copy = tempfile::tempdir().unwrap();
        names
            .iter()
            .for_each(|name| _ = fs::copy(live.path().join(name), copy.path().join(name)).unwrap());
        fs::write(copy.path().join("journal"), journal).unwrap();
        Engine::open(copy.path())
            .and_then(|engine| engine.counts())
            .map(|counts| counts.pending)
            .map_err(|error| error.kind())
    };
    assert_eq!(after_a_crash(&journal, &["events.redb"]), Ok(30));
    for commit in 0..20 {
        let mut flipped = journal.clone();
        flipped[commit * 4096 + commit * 3] ^= 1;
        // Without the note of the head, damage to the last commit looks like a write that the power cut short.
        let names = if commit < 19 {
            &["events.redb"][..]
        } else {
            &["events.redb", "head"]
        };
        assert_eq!(after_a_crash(&flipped, names), Err(ErrorKind::Damaged));
        assert_eq!(
            after_a_crash(&journal[..commit * 4096], &["events.redb"]),
            Err(ErrorKind::Damaged)
        );
        assert_eq!(
            after_a_crash(&journal[..commit * 4097], &["events.redb", "head"]),
            Err(ErrorKind::Damaged)
        );
    }
    drop(engine);
    assert_eq!(
        after_a_crash(
            &fs::read(live.path().join("journal")).unwrap(),
            &["events.redb", "head"]
        ),
        Ok(30)
    );
    assert_eq!(fs::read(live.path().join("journal")).unwrap(), b"");
}

/// The cards that are found in a copy of a live store, with this journal and no note of the head.
fn cards_after_a_crash(live: &Path, journal: &[u8]) -> u64 {
    let copy = tempfile::tempdir().unwrap();
    fs::copy(live.join("events.redb"), copy.path().join("events.redb")).unwrap();
    fs::write(copy.path().join("journal"), journal).unwrap();
    Engine::open(copy.path()).unwrap().counts().unwrap().pending
}

fn past_the_start_of_the_journal(live: &Path) -> (Engine, Actor) {
    let (engine, actor) = (Engine::create(live).unwrap(), Actor::user("ana"));
    (0..15).for_each(|_| _ = engine.add(&actor, CardSpec::titled("card")).unwrap());
    (engine, actor)
}

#[test]
fn the_rest_of_a_torn_commit_is_ignored_even_if_it_begins_a_block() {
    let (live, mut size) = (tempfile::tempdir().unwrap(), 70_000);
    let ((engine, actor), journal) = (
        past_the_start_of_the_journal(live.path()),
        live.path().join("journal"),
    );
    for round in 0..5 {
        let (before, card) = (
            fs::read(&journal).unwrap(),
            CardSpec {
                body: Some("x".repeat(size)),
                ..CardSpec::titled("a")
            },
        );
        engine.add_all(&actor, vec![card; 2]).unwrap();
        let mut after = fs::read(&journal).unwrap();
        let at = before
            .iter()
            .zip(&after)
            .position(|(old, new)| old != new)
            .unwrap()
            / 4096
            * 4096;
        let first_frame =
            12 + u32::from_le_bytes(after[at + 8..at + 12].try_into().unwrap()) as usize;
        if first_frame.is_multiple_of(4096) {
            after[at..at + 512].fill(0);
            return assert_eq!(cards_after_a_crash(live.path(), &after), 15 + 2 * round);
        }
        size += 4096 - first_frame % 4096;
    }
    panic!("no second frame began a block");
}

#[test]
fn a_journal_deleted_under_a_live_engine_loses_nothing_once_it_commits_again() {
    let live = tempfile::tempdir().unwrap();
    let (engine, actor) = past_the_start_of_the_journal(live.path());
    let without_journal = tempfile::tempdir().unwrap();
    fs::copy(
        live.path().join("events.redb"),
        without_journal.path().join("events.redb"),
    )
    .unwrap();
    assert!(
        refusal(without_journal.path())
            .message()
            .contains("its journal is gone")
    );
    fs::remove_file(live.path().join("journal")).unwrap();
    (0..3).for_each(|_| _ = engine.add(&actor, CardSpec::titled("card")).unwrap());
    assert_eq!(cards_after_a_crash(live.path(), &[]), 18);
}
