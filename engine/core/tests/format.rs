//! What `fixtures/format-1` and the folder of each later release hold must open whole for ever.
//!
//! Never change what those files say. A new kind of event adds a line to `golden.jsonl`.

use std::collections::BTreeSet;
use std::fs;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use relevo_core::internal::{Answer, Command, FileChange, Request};
use relevo_core::{Actor, CardId, CardSpec, Change, Engine, Token};
use serde_json::{Value, json};
use tempfile::TempDir;

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("../../fixtures")
        .join(name)
}

fn json_lines(name: &str) -> Vec<Value> {
    let text = fs::read_to_string(fixture(name)).unwrap();
    text.lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

/// Opening a store writes to it, so the tests never open the fixture itself.
fn copy_of_the_frozen_store(release: &str) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    for file in fs::read_dir(fixture(release).join("store")).unwrap() {
        let file = file.unwrap();
        fs::copy(file.path(), folder.path().join(file.file_name())).unwrap();
    }
    folder
}

fn events_of(engine: &Engine) -> Vec<Value> {
    let mut events = Vec::new();
    let collect = |event| {
        events.push(json!(event));
        ControlFlow::Continue(())
    };
    engine.log().scan(0, collect).unwrap();
    events
}

/// Every field of each old object is unchanged in the new one. Later versions may add fields.
#[track_caller]
fn assert_keeps(old: &[Value], new: &[Value]) {
    assert_eq!(old.len(), new.len());
    for (old, new) in old.iter().zip(new) {
        for (name, value) in old.as_object().unwrap() {
            assert_eq!(&new[name], value, "`{name}` of {old}");
        }
    }
}

#[test]
fn every_kind_of_event_has_its_golden_bytes() {
    let config = bincode::config::standard();
    let mut kinds = BTreeSet::new();
    for golden in json_lines("format-1/golden.jsonl") {
        let bytes = const_hex::decode(golden["hex"].as_str().unwrap()).unwrap();
        let (change, bytes_read): (Change, _) = bincode::decode_from_slice(&bytes, config).unwrap();
        assert_eq!(json!(change), golden["change"]);
        assert_eq!(bytes_read, bytes.len(), "{golden}");

        let encoded = bincode::encode_to_vec(&change, config).unwrap();
        assert_eq!(encoded, bytes, "{golden}");
        kinds.insert(change.kind());
    }
    assert_eq!(kinds, Change::KINDS.iter().copied().collect());
}

/// Lists of these are kept beside the log, for as long as it is.
#[test]
fn a_change_to_a_file_has_its_golden_bytes() {
    let bytes = const_hex::decode("010162020109030101610401080501010102070303040205010168060106000601000701020801040509010a060b01030200").unwrap();
    let (change, _): (FileChange, _) =
        bincode::decode_from_slice(&bytes, bincode::config::standard()).unwrap();
    let expected = json!({
        "path": "b", "raw_path": [9], "from": "a", "raw_from": [8],
        "before": {
            "kind": "link", "mode": 7, "bytes": 3, "modified": "1970-01-01T00:00:00.001Z",
            "hash": "h", "not_kept": "erased",
        },
        "after": {"kind": "file", "mode": 0, "bytes": 0, "modified": "1970-01-01T00:00:00.000Z"},
        "proof": "engine", "others": [{"card": 4, "number": 5}], "may_be_later": true, "since": 6,
        "takes_back": [{"event": 3, "index": 2}],
    });
    assert_eq!(json!(change), expected);
}

/// Each store was left as by a crash, with its last commits in the journal.
#[test]
fn the_store_of_each_release_opens_whole() {
    for release in ["format-1", "release-0.2.0"] {
        let folder = copy_of_the_frozen_store(release);
        let engine = Engine::open(folder.path()).unwrap();
        let frozen = |name| json_lines(&format!("{release}/{name}"));

        assert_keeps(&frozen("events.jsonl"), &events_of(&engine));
        assert_eq!(
            engine.log().verify().unwrap().hash(),
            frozen("about.json")[0]["head"]
        );
        let frozen_cards = frozen("cards.jsonl");
        let ids = 1..=frozen_cards.len() as CardId;
        let cards: Vec<_> = ids.map(|id| json!(engine.card(id).unwrap())).collect();
        assert_keeps(&frozen_cards, &cards);
    }
}

#[test]
fn the_store_of_format_1_can_be_worked_on() {
    let folder = copy_of_the_frozen_store("format-1");
    let engine = Engine::open(folder.path()).unwrap();
    let about = json_lines("format-1/about.json").remove(0);

    // The store has the receipt of this request, so it gets the answer that it got then.
    let add = Command::add(vec![CardSpec::titled("again")], None).unwrap();
    let repeated = Request {
        id: Some("1".into()),
        ..Request::new(&Actor::user("ana"), add)
    };
    assert_eq!(engine.submit(repeated), Ok(Answer::Added(vec![1], 1)));

    // An attempt was running at the crash, and its token is still good.
    let token: Token = about["token"].as_str().unwrap().parse().unwrap();
    engine.complete(&token, None).unwrap();
}
