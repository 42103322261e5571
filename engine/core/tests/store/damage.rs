//! A store whose files were damaged while it was closed.
//!
//! It must never give a wrong answer. A damaged cache is rebuilt, and a damaged log is refused and
//! left as it is, so that it can still be salvaged.

use std::path::Path;
use std::{env, fs};

use fastrand::Rng;
use relevo_core::{Card, CardState, Counts, Engine, ErrorKind, Head, Result};

use crate::folder::{BLOCK, CACHE, EVENTS, HEAD, assert_refused_with, fill, key, refusal};

#[test]
fn a_damaged_cache_is_rebuilt_without_a_wrong_answer() {
    let folder = tempfile::tempdir().unwrap();
    fill(folder.path(), 0..1000);
    let cache = folder.path().join(CACHE);
    let whole = fs::read(&cache).unwrap();
    for (position, page) in whole.as_chunks::<BLOCK>().0.iter().enumerate() {
        if page.iter().all(|&byte| byte == 0) {
            continue;
        }
        let mut damaged = whole.clone();
        damaged[position * BLOCK..][..BLOCK].fill(0xff);
        fs::write(&cache, damaged).unwrap();

        let engine = Engine::open(folder.path()).unwrap();
        for number in (0..1000).step_by(100) {
            let card = engine.card(key(number).as_str()).unwrap();
            assert_eq!(card.id, number + 1);
            assert_eq!(card.state, CardState::Pending);
        }
    }
}

#[test]
fn a_log_that_is_cut_emptied_or_gone_is_refused_and_kept() {
    let folder = tempfile::tempdir().unwrap();
    fill(folder.path(), 0..1000);
    let path = folder.path().join(EVENTS);
    let whole = fs::read(&path).unwrap();
    let assert_refused_and_kept = |damage: &str, bytes: &[u8]| {
        fs::write(&path, bytes).unwrap();
        let kind = refusal(folder.path()).kind();
        assert_eq!(kind, ErrorKind::Damaged, "the log {damage}");
        let is_kept = fs::read(&path).unwrap() == bytes;
        assert!(is_kept, "the log {damage} was changed");
    };

    for length in [0, 100, 2 * BLOCK, whole.len() / 2] {
        assert_refused_and_kept(&format!("cut to {length}"), &whole[..length]);
    }

    let mut headless = whole.clone();
    headless[..BLOCK].fill(0);
    assert_refused_and_kept("without its header", &headless);

    fs::remove_file(&path).unwrap();
    assert_eq!(refusal(folder.path()).kind(), ErrorKind::Damaged);
    assert!(!path.exists());
}

#[test]
fn an_older_copy_of_the_log_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join(EVENTS);
    fill(folder.path(), 0..1);
    let older = fs::read(&path).unwrap();
    fill(folder.path(), 1..2);
    fs::write(&path, older).unwrap();
    assert_refused_with(folder.path(), "ends at event 1, but once reached 2");
}

#[test]
fn a_changed_title_breaks_the_chain() {
    let folder = tempfile::tempdir().unwrap();
    fill(folder.path(), 0..1000);
    let path = folder.path().join(EVENTS);
    let mut bytes = fs::read(&path).unwrap();
    let title = b"card number 500";
    let position = bytes
        .windows(title.len())
        .position(|window| window == title);
    bytes[position.unwrap()] = b'C';
    fs::write(&path, bytes).unwrap();
    assert_refused_with(folder.path(), "does not match its hash");
}

/// What a store says when it is asked about all parts of itself.
#[derive(PartialEq)]
struct Answers {
    cards: Vec<Card>,
    counts: Counts,
    head: Head,
}

fn answers_of(folder: &Path) -> Result<Answers> {
    let engine = Engine::open(folder)?;
    let mut cards = Vec::new();
    for number in (0..600).step_by(7) {
        cards.push(engine.card(key(number).as_str())?);
    }
    Ok(Answers {
        cards,
        counts: engine.counts()?,
        head: engine.log().verify()?,
    })
}

/// Most bytes of a store are titles, so the headers get kinds of damage of their own.
#[derive(Clone, Copy, Debug)]
enum Damage {
    Cut,
    FlipAnywhere,
    FlipInFileHeader,
    FlipInPageHeader,
}

impl Damage {
    const ALL: [Self; 4] = [
        Self::Cut,
        Self::FlipAnywhere,
        Self::FlipInFileHeader,
        Self::FlipInPageHeader,
    ];
}

/// One file of a sound store.
struct SoundFile {
    name: &'static str,
    bytes: Vec<u8>,
    /// Where its bytes are not zero. Much of a file is unused, and damage there would prove little.
    in_use: Vec<usize>,
}

impl SoundFile {
    fn read(folder: &Path, name: &'static str) -> Self {
        let bytes = fs::read(folder.join(name)).unwrap();
        let in_use = (0..bytes.len()).filter(|&at| bytes[at] != 0).collect();
        Self {
            name,
            bytes,
            in_use,
        }
    }

    /// Writes a damaged copy into the folder. Returns the position of the damage.
    fn write_damaged(&self, folder: &Path, damage: Damage, random: &mut Rng) -> usize {
        let used = *random.choice(&self.in_use).unwrap();
        let position = match damage {
            Damage::Cut => random.usize(..self.bytes.len()),
            Damage::FlipAnywhere => used,
            Damage::FlipInFileHeader => random.usize(..320),
            Damage::FlipInPageHeader => used / BLOCK * BLOCK + random.usize(..24),
        };
        let position = position.min(self.bytes.len() - 1);
        let mut bytes = self.bytes.clone();
        match damage {
            Damage::Cut => bytes.truncate(position),
            _ => bytes[position] ^= 1 << random.u8(..8),
        }
        fs::write(folder.join(self.name), bytes).unwrap();
        position
    }
}

/// Only a damaged log may be refused. `RELEVO_DAMAGES=5000` damages that many stores.
#[test]
fn any_flipped_byte_or_cut_gives_the_right_answer_or_a_refusal_of_the_log() {
    let sound = tempfile::tempdir().unwrap();
    for numbers in [0..550, 550..599, 599..600] {
        fill(sound.path(), numbers);
    }
    let right = answers_of(sound.path()).unwrap();
    let log = SoundFile::read(sound.path(), EVENTS);
    let cache = SoundFile::read(sound.path(), CACHE);
    let head = SoundFile::read(sound.path(), HEAD);

    let tries: usize = env::var("RELEVO_DAMAGES").map_or(240, |count| count.parse().unwrap());
    let mut random = Rng::with_seed(1);
    let mut refusals = 0;
    for number in 0..tries {
        let folder = tempfile::tempdir().unwrap();
        for file in [&log, &cache, &head] {
            fs::write(folder.path().join(file.name), &file.bytes).unwrap();
        }
        let victim = if number % 60 == 2 {
            &head
        } else if number % 3 == 2 {
            &cache
        } else {
            &log
        };
        let damage = Damage::ALL[number % Damage::ALL.len()];
        let position = victim.write_damaged(folder.path(), damage, &mut random);

        let case = format!("{damage:?} at {position} of {}", victim.name);
        match answers_of(folder.path()) {
            Ok(found) => assert!(found == right, "a different board after {case}"),
            Err(error) => {
                assert_eq!(victim.name, EVENTS, "{case}: {error}");
                assert_eq!(error.kind(), ErrorKind::Damaged, "{case}: {error}");
                refusals += 1;
            }
        }
    }
    println!("{tries} damaged stores: {refusals} refused, the others right");
    assert!(refusals > 0);
}
