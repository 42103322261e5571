//! Questions about a log that is long enough to have an index.

use serde_json::{Value, json};

use crate::support::{Space, column, words};

const CARDS_AN_IMPORT: u32 = 17_000;

#[test]
fn the_index_gives_the_answers_of_the_log_also_when_it_is_damaged() {
    let space = Space::new();
    let mut boards = Vec::new();
    for round in 0..4 {
        space.add(&format!("echo {round} > note.md"), &["--output", "note.md"]);
        space.relevo(&["run"]);
        space.import((0..CARDS_AN_IMPORT).map(|_| json!({ "title": "filler" })));
        boards.push(space.json(&["board"]));
    }
    let check = || {
        for board in &boards {
            let past = space.json(&["board", "--at", &board["seq"].to_string()]);
            assert_eq!(past["counts"], board["counts"]);
            assert_eq!(titles(&past), titles(board));
        }
        assert_eq!(
            space.json(&words("lineage note.md"))["versions"]
                .as_array()
                .unwrap()
                .len(),
            4
        );
        assert_eq!(
            space
                .lines(&words("events --file *.md --kind completed"))
                .len(),
            4
        );
        assert_eq!(space.json(&words("stats --since 1h"))["attempts"], 4);
    };
    check();

    let index = space.root.join(".relevo/past.redb");
    let mut bytes = std::fs::read(&index).unwrap();
    for byte in bytes.iter_mut().skip(8192).step_by(509) {
        *byte ^= 0xff;
    }
    std::fs::write(&index, bytes).unwrap();
    check();
}

fn titles(board: &Value) -> Value {
    column(board["cards"].as_array().unwrap(), "title")
}
