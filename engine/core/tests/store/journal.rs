//! The journal after a crash.
//!
//! A copy of the files of a store that is still open is what a crash would leave, so these tests
//! open such copies. A store's first ten commits go straight to redb. Each later one begins a block
//! of the journal.

use std::fs;
use std::path::Path;

use relevo_core::{Actor, CardSpec, Engine, ErrorKind};

use crate::folder::{BLOCK, EVENTS, HEAD, JOURNAL, assert_refused_with};

/// In the journal, a frame comes after eight bytes for its number and four for its length.
const FRAME_PREFIX: usize = 12;

/// Adds the cards in a commit each.
fn add_one_by_one(engine: &Engine, count: usize) {
    for number in 0..count {
        let card = CardSpec::titled(format!("card {number}"));
        engine.add(&Actor::user("ana"), card).unwrap();
    }
}

fn read_journal(folder: &Path) -> Vec<u8> {
    fs::read(folder.join(JOURNAL)).unwrap()
}

/// How many cards a store has that is made of this journal and these files of the live store.
fn cards_after_a_crash(live: &Path, files: &[&str], journal: &[u8]) -> Result<u64, ErrorKind> {
    let copy = tempfile::tempdir().unwrap();
    for name in files {
        fs::copy(live.join(name), copy.path().join(name)).unwrap();
    }
    fs::write(copy.path().join(JOURNAL), journal).unwrap();
    match Engine::open(copy.path()).and_then(|engine| engine.counts()) {
        Ok(counts) => Ok(counts.pending),
        Err(error) => Err(error.kind()),
    }
}

/// Where the first block begins that differs between two versions of the journal.
fn first_changed_block(before: &[u8], after: &[u8]) -> usize {
    let changed = before.iter().zip(after).position(|(old, new)| old != new);
    changed.unwrap() / BLOCK * BLOCK
}

/// The size of the first frame of a commit, with its prefix.
fn first_frame_size(commit: &[u8]) -> usize {
    let length = commit[8..FRAME_PREFIX].try_into().unwrap();
    FRAME_PREFIX + u32::from_le_bytes(length) as usize
}

#[test]
fn a_damaged_journal_is_refused_and_a_whole_one_gives_back_every_commit() {
    const COMMITS_IN_JOURNAL: usize = 20;
    let live = tempfile::tempdir().unwrap();
    let engine = Engine::create(live.path()).unwrap();
    add_one_by_one(&engine, 30);
    let journal = read_journal(live.path());
    let with_note = |journal: &[u8]| cards_after_a_crash(live.path(), &[EVENTS, HEAD], journal);
    let without_note = |journal: &[u8]| cards_after_a_crash(live.path(), &[EVENTS], journal);
    assert_eq!(without_note(&journal), Ok(30));

    for commit in 0..COMMITS_IN_JOURNAL {
        let start = commit * BLOCK;
        let mut flipped = journal.clone();
        flipped[start + commit * 3] ^= 1;
        if commit + 1 < COMMITS_IN_JOURNAL {
            assert_eq!(without_note(&flipped), Err(ErrorKind::Damaged));
        } else {
            // Only the note of the head tells damage to the last commit from a write that the power
            // cut short.
            assert_eq!(with_note(&flipped), Err(ErrorKind::Damaged));
        }

        let cut_between_commits = &journal[..start];
        assert_eq!(without_note(cut_between_commits), Err(ErrorKind::Damaged));
        let cut_within_a_commit = &journal[..start + commit];
        assert_eq!(with_note(cut_within_a_commit), Err(ErrorKind::Damaged));
    }

    // A clean close moves every commit to redb.
    drop(engine);
    assert_eq!(read_journal(live.path()), b"");
    assert_eq!(with_note(b""), Ok(30));
}

#[test]
fn the_rest_of_a_torn_commit_is_ignored_even_if_it_begins_a_block() {
    let live = tempfile::tempdir().unwrap();
    let engine = Engine::create(live.path()).unwrap();
    add_one_by_one(&engine, 15);

    // A card this large has a frame of its own. The size is adjusted until the first frame of a
    // commit fills its blocks exactly, so that the second looks like the start of another commit.
    let mut body_size = 70_000;
    for _ in 0..5 {
        let cards_before = engine.counts().unwrap().pending;
        let journal_before = read_journal(live.path());
        let card = CardSpec {
            body: Some("x".repeat(body_size)),
            ..CardSpec::titled("a")
        };
        engine.add_all(&Actor::user("ana"), vec![card; 2]).unwrap();

        let mut journal = read_journal(live.path());
        let start = first_changed_block(&journal_before, &journal);
        let overhang = first_frame_size(&journal[start..]) % BLOCK;
        if overhang == 0 {
            // The commit's first sector never reached the disk.
            journal[start..][..512].fill(0);
            let cards = cards_after_a_crash(live.path(), &[EVENTS], &journal);
            assert_eq!(cards, Ok(cards_before));
            return;
        }
        body_size += BLOCK - overhang;
    }
    panic!("no second frame began a block");
}

#[test]
fn a_journal_deleted_under_a_live_engine_loses_nothing_once_it_commits_again() {
    let live = tempfile::tempdir().unwrap();
    let engine = Engine::create(live.path()).unwrap();
    add_one_by_one(&engine, 15);

    // Until then, redb's file alone is not taken for a shorter history.
    let copy = tempfile::tempdir().unwrap();
    fs::copy(live.path().join(EVENTS), copy.path().join(EVENTS)).unwrap();
    assert_refused_with(copy.path(), "its journal is gone");

    fs::remove_file(live.path().join(JOURNAL)).unwrap();
    add_one_by_one(&engine, 3);
    assert_eq!(cards_after_a_crash(live.path(), &[EVENTS], b""), Ok(18));
}
