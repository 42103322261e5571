//! For random edits, moves and deletions, an undo gives back the same bytes, modes and links.
//!
//! `RELEVO_SEEDS=2000` tries more than the usual number of folders.

use std::cell::Cell;
use std::collections::{BTreeMap, HashSet};
use std::ffi::OsStr;
use std::fs::{self, Permissions};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use fastrand::Rng;
use relevo_core::internal::{Attempt, BlobStore, Blobs, FileChange, NotKept};
use relevo_record::{Archive, Ignore, Ledger, Look, Reversal, Root, apply, pair_moves, plan_undo};
use tempfile::TempDir;
use walkdir::WalkDir;

const ATTEMPT: Attempt = Attempt { card: 1, number: 1 };
const FILE_LIMIT: u64 = 20_000;
/// Few names, so that changes meet. Two are one name with its accent in two forms.
const NAMES: [&[u8]; 8] = [
    b"a",
    b"b.md",
    b"c d",
    b"[x]*",
    b"-n\nl",
    b"\xff\xfe",
    "año".as_bytes(),
    "an\u{303}o".as_bytes(),
];

/// A folder with its record.
struct Recorded {
    root: PathBuf,
    blobs: Blobs,
    ledger: Ledger,
    cap: u64,
    _folder: TempDir,
}

impl Recorded {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let top = folder.path().canonicalize().unwrap();
        fs::create_dir(top.join("vault")).unwrap();
        Self {
            root: top.join("vault"),
            blobs: Blobs::in_store(&top.join("store")),
            ledger: Ledger::new(Root::default()),
            cap: u64::MAX,
            _folder: folder,
        }
    }

    /// Returns how many files it had to read.
    fn look(&mut self) -> usize {
        let read = Cell::new(0);
        let look = Look {
            archive: &archive(&self.root, &self.blobs),
            ignore: &Ignore::default(),
            cap: self.cap,
            room_on_disk: u64::MAX,
            last_event: &|| Ok(0),
            endings: &BTreeMap::new(),
            report: &|progress| read.set(progress.total),
        };
        self.ledger.look(&look).unwrap();
        read.get()
    }

    /// A file that has only just been written is read at each look, since its time says too little.
    fn look_until_nothing_is_read(&mut self) {
        let deadline = Instant::now() + Duration::from_secs(60);
        while self.look() > 0 {
            assert!(Instant::now() < deadline, "it keeps reading the files");
        }
    }

    /// What the record makes of whatever `work` does to the folder.
    fn changes_by(&mut self, work: impl FnOnce(&Path)) -> Vec<FileChange> {
        self.look();
        self.ledger.open(ATTEMPT);
        work(&self.root);
        self.look();
        let noted = self.ledger.record_of(ATTEMPT).unwrap().changes();
        pair_moves(noted.map(|noted| noted.change.clone()).collect())
    }

    /// Takes back these lists of changes, which are oldest first. Returns the steps and what was left.
    fn undo(&self, lists: &[Vec<FileChange>]) -> (Vec<FileChange>, Vec<String>) {
        let archive = archive(&self.root, &self.blobs);
        let as_reversal = |change: &FileChange| Reversal {
            change: change.clone(),
            ids: Vec::new(),
        };
        let reversals: Vec<_> = lists.iter().rev().flatten().map(as_reversal).collect();
        let mut plan = plan_undo(&archive, &reversals);
        for content in plan.new_contents.values() {
            self.blobs.put(content).unwrap();
        }
        let taken = apply(&archive, &plan.steps, &mut plan.left).unwrap();
        // As after a crash just before the event.
        assert_eq!(apply(&archive, &taken, &mut plan.left).unwrap(), taken);
        let left = plan
            .left
            .iter()
            .map(|left| format!("{}: {}", left.path, left.hindrance));
        (taken, left.collect())
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        let path = self.root.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.root.join(name)).unwrap()
    }
}

fn archive<'a>(workspace: &'a Path, blobs: &'a Blobs) -> Archive<'a> {
    Archive {
        workspace,
        blobs,
        file_limit: FILE_LIMIT,
        holds_secret: &|content| content.starts_with(b"secret"),
    }
}

/// Each path with its kind and mode, and its content or its target.
fn picture(root: &Path) -> BTreeMap<PathBuf, (u32, Vec<u8>)> {
    let mut picture = BTreeMap::new();
    for entry in WalkDir::new(root).min_depth(1) {
        let path = entry.unwrap().into_path();
        let found = path.symlink_metadata().unwrap();
        let content = match path.read_link() {
            Ok(target) => target.as_os_str().as_bytes().to_vec(),
            Err(_) if found.is_dir() => Vec::new(),
            Err(_) => fs::read(&path).unwrap(),
        };
        picture.insert(path, (found.permissions().mode(), content));
    }
    picture
}

fn change_at_random(root: &Path, rng: &mut Rng) {
    let existing: Vec<_> = picture(root).into_keys().collect();
    let is_folder = |path: &&PathBuf| path.is_dir() && !path.is_symlink();
    let folders: Vec<_> = existing
        .iter()
        .filter(is_folder)
        .map(PathBuf::as_path)
        .chain([root])
        .collect();
    let name = OsStr::from_bytes(rng.choice(NAMES).unwrap());
    let target = rng.choice(folders).unwrap().join(name);
    let victim = rng.choice(&existing).unwrap_or(&target);
    let remove = |path: &Path| fs::remove_file(path).or_else(|_| fs::remove_dir_all(path));
    let content = format!("line {}\n", rng.u8(..6)).repeat(rng.choice([0, 1, 2, 1000]).unwrap());
    // Some are refused, such as a move of a folder into itself, and then change nothing.
    let _ = match rng.u8(..9) {
        0 => remove(victim),
        1 | 2 => fs::rename(victim, &target),
        3 if !victim.is_symlink() => {
            let mode = if victim.is_dir() {
                [0o700, 0o775]
            } else {
                [0o600, 0o755]
            };
            fs::set_permissions(victim, Permissions::from_mode(rng.choice(mode).unwrap()))
        }
        kind => {
            let _ = remove(&target);
            match kind {
                4 | 5 => fs::create_dir(&target),
                6 => symlink(
                    rng.choice(["a", "..", "/nowhere", "b.md"]).unwrap(),
                    &target,
                ),
                _ => fs::write(&target, content),
            }
        }
    };
}

#[test]
fn an_undo_gives_back_the_same_bytes_modes_and_links_and_can_itself_be_undone() {
    let seeds = std::env::var("RELEVO_SEEDS").map_or(150, |seeds| seeds.parse().unwrap());
    for seed in 0..seeds {
        let mut rng = Rng::with_seed(seed);
        let mut folder = Recorded::new();
        let mut stir = |root: &Path, most| {
            for _ in 0..rng.usize(1..most) {
                change_at_random(root, &mut rng);
            }
        };
        stir(&folder.root, 40);
        let before = picture(&folder.root);
        let lists: Vec<_> = (0..=seed % 3)
            .map(|_| folder.changes_by(|root| stir(root, 15)))
            .collect();
        let after = picture(&folder.root);

        let (steps, left) = folder.undo(&lists);
        assert_eq!(left, [""; 0], "seed {seed}");
        assert!(picture(&folder.root) == before, "seed {seed}: {lists:#?}");

        let (_, left) = folder.undo(&[steps]);
        assert_eq!(left, [""; 0], "seed {seed}");
        assert!(picture(&folder.root) == after, "seed {seed}: {lists:#?}");
    }
}

#[test]
fn later_work_is_merged_or_left_and_never_destroyed() {
    let mut folder = Recorded::new();
    for name in ["apart", "clashing", "deleted", "moved", "gone"] {
        folder.write(name, format!("{name}\n1\n2\n3\n4\n"));
    }
    let changes = folder.changes_by(|root| {
        for name in ["apart", "clashing", "gone"] {
            fs::write(root.join(name), "agent\n1\n2\n3\n4\n").unwrap();
        }
        fs::remove_file(root.join("deleted")).unwrap();
        fs::create_dir(root.join("new")).unwrap();
        fs::write(root.join("new/added"), "added").unwrap();
        fs::rename(root.join("moved"), root.join("new/moved")).unwrap();
    });
    folder.write("apart", "agent\n1\n2\n3\nlater\n");
    for name in ["clashing", "deleted", "new/added", "new/moved"] {
        folder.write(name, "later");
    }
    fs::remove_file(folder.root.join("gone")).unwrap();

    let (_, left) = folder.undo(&[changes]);
    let left: Vec<_> = left
        .iter()
        .map(|line| line.split(':').next().unwrap())
        .collect();
    assert_eq!(left, ["clashing", "deleted", "gone", "new/added"]);
    assert_eq!(folder.read("apart"), "apart\n1\n2\n3\nlater\n");
    for name in ["clashing", "deleted", "new/added", "moved"] {
        assert_eq!(folder.read(name), "later");
    }
}

#[test]
fn a_link_in_a_folders_place_is_not_written_through() {
    let mut folder = Recorded::new();
    folder.write("notes/a", "a");
    let changes = folder.changes_by(|root| fs::remove_file(root.join("notes/a")).unwrap());
    let elsewhere = folder.root.with_file_name("elsewhere");
    fs::rename(folder.root.join("notes"), &elsewhere).unwrap();
    symlink(&elsewhere, folder.root.join("notes")).unwrap();
    let (_, left) = folder.undo(&[changes]);
    assert_eq!(left, ["notes/a: something else is in its old place now"]);
    assert!(!elsewhere.join("a").exists());
}

#[test]
fn what_is_not_kept_is_named_and_can_still_be_moved_back() {
    let mut folder = Recorded::new();
    folder.cap = 1000;
    folder.write("note", "a note");
    folder.write("photo", [1; 2000]);
    folder.write("video", [2; 30_000]);
    folder.write("key", "secret");
    folder.write(".far.md.icloud", "placeholder");
    for ignored in [
        "node_modules/x",
        "app/Cargo.toml",
        "app/target/x",
        "env/pyvenv.cfg",
        "target/a note",
    ] {
        folder.write(ignored, "");
    }
    let changes = folder.changes_by(|root| {
        fs::rename(root.join("video"), root.join("film")).unwrap();
        fs::remove_file(root.join("photo")).unwrap();
        fs::write(root.join("download"), [3; 40_000]).unwrap();
        // Neither a build nor the cloud's coming and going is a change.
        fs::write(root.join("node_modules/y"), "y").unwrap();
        fs::rename(root.join(".far.md.icloud"), root.join("far.md")).unwrap();
        fs::rename(root.join("note"), root.join(".note.icloud")).unwrap();
    });
    let paths: Vec<_> = changes.iter().map(|change| change.path.as_str()).collect();
    assert_eq!(paths, ["download", "film", "photo"]);
    let not_kept = [
        ("app/target", NotKept::Ignored),
        ("download", NotKept::TooLarge),
        ("env", NotKept::Ignored),
        ("film", NotKept::TooLarge),
        ("key", NotKept::Secret),
        ("node_modules", NotKept::Ignored),
        ("note", NotKept::Evicted),
    ];
    assert_eq!(
        folder.ledger.not_kept(&folder.root),
        not_kept.map(|(path, cause)| (path.into(), cause)).into()
    );

    let (_, left) = folder.undo(&[changes]);
    assert!(
        left[0].starts_with("download: no copy of it can be kept"),
        "{left:?}"
    );
    assert!(
        left[1]
            .contains("photo: its earlier version was not kept: the record of its folder is full")
    );
    assert!(folder.root.join("video").exists() && folder.root.join("download").exists());
}

#[test]
fn among_untouched_files_each_change_is_found_and_can_be_undone() {
    let mut folder = Recorded::new();
    for n in 0..40 {
        folder.write(&format!("{}/{n}", n % 5), format!("note {n:02}"));
    }
    folder.look_until_nothing_is_read();
    let before = picture(&folder.root);
    let changes = folder.changes_by(|root| {
        // Its size and its time of writing stay as they were.
        let edited = root.join("1/11");
        let written = edited.metadata().unwrap().modified().unwrap();
        fs::write(&edited, "note xx").unwrap();
        let file = fs::File::open(edited).unwrap();
        file.set_modified(written).unwrap();
        fs::remove_file(root.join("2/22")).unwrap();
        fs::write(root.join("3/new"), "new").unwrap();
    });
    let paths: Vec<_> = changes.iter().map(|change| change.path.as_str()).collect();
    assert_eq!(paths, ["1/11", "2/22", "3/new"]);
    assert_eq!(folder.undo(&[changes]).1, [""; 0]);
    assert_eq!(picture(&folder.root), before);
    folder.look();
    assert_eq!(folder.ledger.contents(&folder.root).len(), 40);
}

#[test]
fn untouched_files_count_toward_the_cap() {
    let mut folder = Recorded::new();
    folder.cap = 1000;
    folder.write("old", [1; 600]);
    folder.look_until_nothing_is_read();
    folder.write("large", [2; 600]);
    folder.write("small", [3; 300]);
    folder.look();
    let over_cap = BTreeMap::from([("large".into(), NotKept::OverCap)]);
    assert_eq!(folder.ledger.not_kept(&folder.root), over_cap);
}

#[test]
fn untouched_files_are_copied_again_once_their_copies_are_gone() {
    let mut folder = Recorded::new();
    folder.write("note", "a note");
    folder.look_until_nothing_is_read();
    fs::remove_dir_all(folder.root.with_file_name("store")).unwrap();
    let changes = folder.changes_by(|root| fs::remove_file(root.join("note")).unwrap());
    folder.undo(&[changes]);
    assert_eq!(folder.read("note"), "a note");
}

#[test]
fn the_loss_of_only_the_newest_copy_is_noticed_too() {
    let mut folder = Recorded::new();
    for n in 0..10 {
        folder.write(&format!("old/{n}"), format!("note {n}"));
    }
    folder.look_until_nothing_is_read();
    folder.write("today", "a new note");
    folder.look_until_nothing_is_read();
    let copy = blake3::hash(b"a new note");
    let erased = folder.blobs.erase_if_older(&copy, SystemTime::now(), false);
    assert!(erased.unwrap().is_some());

    let changes = folder.changes_by(|root| fs::remove_file(root.join("today")).unwrap());
    folder.undo(&[changes]);
    assert_eq!(folder.read("today"), "a new note");
}

#[test]
fn an_erased_file_stays_out_when_the_others_are_copied_again() {
    let mut folder = Recorded::new();
    folder.write("note", "a note");
    folder.write("diary", "private");
    folder.look_until_nothing_is_read();
    let erased = HashSet::from([blake3::hash(b"private")]);
    folder.ledger.forget(&folder.root, &erased, |_| true);
    fs::remove_dir_all(folder.root.with_file_name("store")).unwrap();
    folder.look();
    assert_eq!(folder.blobs.hashes().unwrap(), [blake3::hash(b"a note")]);
}
