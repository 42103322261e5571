//! Answering from a phone: through a stand-in for Telegram's Bot API, and through a real ntfy server.

use std::net::TcpListener;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::inbox::{Inbox, reply};
use crate::needs::installed;
use crate::support::{Space, assert_has, json_lines, text, until};

const ANA: i64 = 1001;
const ASKS_ONCE: &str = r#"[ -e asked ] || { touch asked; relevo ask 'Which colour?'; }"#;

/// The part of the Bot API that a bot with buttons uses, with its documented limits.
struct Telegram {
    inbox: Inbox,
    /// Every update so far. The one at index `n` has the id `n`.
    updates: Arc<Mutex<Vec<Value>>>,
    /// The updates before this one have been confirmed, and are not handed over again.
    confirmed: Arc<Mutex<usize>>,
}

impl Telegram {
    fn for_space(space: &Space, more_settings: &str) -> Self {
        let telegram = Self {
            inbox: Inbox::new(),
            updates: Arc::default(),
            confirmed: Arc::default(),
        };
        let (updates, confirmed) = (telegram.updates.clone(), telegram.confirmed.clone());
        telegram.inbox.answer(move |request| {
            let body = request.json();
            if request.path.ends_with("/getUpdates") {
                let mut confirmed = confirmed.lock().unwrap();
                *confirmed = body["offset"]
                    .as_u64()
                    .map_or(*confirmed, |offset| offset as usize);
                return reply(
                    200,
                    &json!({ "ok": true, "result": updates.lock().unwrap()[*confirmed..] })
                        .to_string(),
                );
            }
            let is_too_long = body["text"]
                .as_str()
                .is_some_and(|text| text.encode_utf16().count() > 4096);
            if is_too_long
                || buttons_of(&body)
                    .iter()
                    .any(|button| text(&button["callback_data"]).len() > 64)
            {
                return reply(
                    400,
                    r#"{"ok":false,"error_code":400,"description":"Bad Request"}"#,
                );
            }
            reply(200, r#"{"ok":true,"result":true}"#)
        });
        let url = &telegram.inbox.url;
        space.write("relevo.toml", format!("round = '100ms'\n[channels.phone]\nkind = 'telegram'\nurl = '{url}'\ntoken = '12:secret-of-the-bot'\nchat_id = '7'\nusers = {{ ana = {ANA} }}\n{more_settings}"));
        telegram
    }

    /// Waits for a message that holds this text, and returns the latest.
    fn message_with(&self, part: &str) -> Value {
        let find = || {
            self.inbox.accepted().into_iter().rfind(|request| {
                request.path.ends_with("/sendMessage") && request.body.contains(part)
            })
        };
        until(&format!("a message says {part:?}"), || find().is_some());
        find().unwrap().json()
    }

    fn tap(&self, user: i64, message: &Value, label: &str) {
        let button = buttons_of(message)
            .iter()
            .find(|button| text(&button["text"]).starts_with(label))
            .unwrap();
        self.push(|id| json!({ "update_id": id, "callback_query": { "id": format!("q{id}"), "from": { "id": user }, "data": button["callback_data"] } }));
    }

    fn reply(&self, message: &Value, words: &str) {
        let replied_to = json!({ "from": { "is_bot": true }, "text": message["text"] });
        self.push(|id| json!({ "update_id": id, "message": { "message_id": id, "from": { "id": ANA }, "chat": { "id": 7, "type": "private" }, "text": words, "reply_to_message": replied_to } }));
    }

    fn push(&self, update: impl Fn(usize) -> Value) {
        let mut updates = self.updates.lock().unwrap();
        let id = updates.len();
        updates.push(update(id));
    }

    fn wait_until_all_is_read(&self) {
        let count = self.updates.lock().unwrap().len();
        until("every update is confirmed", || {
            *self.confirmed.lock().unwrap() == count
        });
    }
}

fn buttons_of(message: &Value) -> &[Value] {
    message["reply_markup"]["inline_keyboard"][0]
        .as_array()
        .map_or(&[], Vec::as_slice)
}

#[test]
fn a_reply_answers_a_question_once_as_text_and_outlives_a_restart() {
    let space = Space::new();
    let telegram = Telegram::for_space(&space, "");
    let server = space.serve();
    let id = space.add(ASKS_ONCE, &[]);
    let question = telegram.message_with("Which colour?");
    // A server that is killed before that sends the question again.
    until("the question is on record as sent", || {
        let of_its_card = space.lines(&["events", "--card", &id, "--kind", "delivered"]);
        !of_its_card.is_empty()
    });
    drop(server);

    let answer = "blue; $(touch ran) {{date}}";
    telegram.reply(&question, answer);
    let server = space.serve();
    space.wait_until(&id, "done");
    telegram.wait_until_all_is_read();
    drop(server);

    // As if the server had died before it confirmed the update.
    *telegram.confirmed.lock().unwrap() = 0;
    let _server = space.serve();
    telegram.wait_until_all_is_read();
    let answers = space.events("answered");
    assert_eq!(answers.len(), 1);
    assert_eq!(
        (text(&answers[0]["actor"]), text(&answers[0]["text"])),
        ("user:ana", answer)
    );
    assert_eq!(telegram.inbox.bodies_with("Which colour?").len(), 1);
    assert!(telegram.inbox.bodies_with("Nothing was done").is_empty());
    assert!(!space.root.join("ran").exists());
}

#[test]
fn a_review_is_decided_only_by_a_listed_user_and_only_for_the_work_that_they_saw() {
    let space = Space::new();
    let telegram = Telegram::for_space(&space, "");
    let _server = space.serve();
    let id = space.add(
        "echo draft $RELEVO_ATTEMPT > out.md; seq 9000 >> out.md",
        &["--output", "out.md", "--review", "human"],
    );
    let first = telegram.message_with("draft 1");

    telegram.tap(666, &first, "Approve");
    telegram.reply(&first, "looks good");
    telegram.wait_until_all_is_read();
    assert_eq!(space.card(&id)["state"], "blocked");

    telegram.tap(ANA, &first, "Reject");
    telegram.reply(
        &telegram.message_with("What do you want to say"),
        "too long",
    );
    let second = telegram.message_with("draft 2");
    telegram.tap(ANA, &first, "Approve");
    telegram.message_with("out of date");
    assert_eq!(space.card(&id)["state"], "blocked");

    telegram.tap(ANA, &second, "Approve");
    telegram.tap(ANA, &second, "Approve");
    telegram.message_with("The card is done now");
    assert_eq!(space.events("approved").len(), 1);
    assert_eq!(space.events("failed")[0]["actor"], "user:ana");
}

#[test]
fn a_failure_is_retried_or_dismissed_and_a_task_is_done_with_a_tap() {
    let space = Space::new();
    let telegram = Telegram::for_space(&space, "");
    let _server = space.serve();
    let mended = space.add("test -e mended", &["--max-attempts", "1"]);
    let failure = telegram.message_with("Retry card 1");
    space.write("mended", "");
    telegram.tap(ANA, &failure, "Retry");
    space.wait_until(&mended, "done");

    space.add("exit 3", &["--max-attempts", "1"]);
    telegram.tap(ANA, &telegram.message_with("Retry card 2"), "Dismiss");
    telegram.message_with("is dismissed");
    assert_eq!(space.events("alert_acknowledged")[0]["actor"], "user:ana");

    space.ok(&["add", "Water the plants", "--person"]);
    let task = telegram.message_with("this is your task");
    telegram.reply(&task, "not today");
    telegram.message_with("decides nothing");
    assert_eq!(space.stands("3"), "blocked question");
    telegram.tap(ANA, &task, "Done");
    space.wait_until("3", "done");
}

#[test]
fn a_bot_whose_replies_cannot_be_read_shows_in_health() {
    let space = Space::new();
    let telegram = Telegram::for_space(&space, "");
    telegram.inbox.answer(|request| match request.path.ends_with("/getUpdates") {
        true => reply(409, r#"{"ok":false,"error_code":409,"description":"Conflict: can't use getUpdates method while webhook is active"}"#),
        false => reply(200, r#"{"ok":true}"#),
    });
    let _server = space.serve();
    let alert = telegram.message_with("cannot be read");
    assert_has(text(&alert["text"]), &["`phone`", "webhook is active"]);
    assert!(!alert.to_string().contains("secret-of-the-bot"));
}

#[test]
fn the_digest_says_what_a_night_came_to_and_is_sent_once_for_each_time() {
    let space = Space::new();
    space.add("echo x > made.md", &["--output", "made.md", "--record"]);
    space.add("test $RELEVO_ATTEMPT = 2", &[]);
    space.add("exit 4", &["--max-attempts", "1"]);
    space.exits(1, &["run"]);
    let digest = space.json(&["digest"]);
    assert_eq!(
        digest["ran"],
        json!([{ "flow": null, "done": 2, "failed": 1, "cancelled": 0, "open": 0, "skipped": 0 }])
    );
    assert_eq!(digest["made"]["first"], json!(["made.md"]));
    assert_eq!(digest["changed"]["added"], 1);
    assert_eq!(digest["shaky"]["first"][0]["card"], 2);
    assert_eq!(digest["needs_you"]["first"][0]["card"], 3);

    // The first of each hour is at most an hour ago, and so is still worth sending.
    let telegram = Telegram::for_space(&space, "digest = '0 * * * *'");
    let server = space.serve();
    assert_has(
        text(&telegram.message_with("digest of")["text"]),
        &["Needs you (1)", "made.md", "after a retry"],
    );
    until("the digest is on record", || {
        !space.events("digest_sent").is_empty()
    });
    drop(server);
    let _server = space.serve();
    space.rounds(3);
    let mut times: Vec<_> = space
        .events("digest_sent")
        .iter()
        .map(|event| event["planned"].clone())
        .collect();
    times.dedup();
    assert_eq!(telegram.inbox.bodies_with("digest of").len(), times.len());
}

/// A real ntfy server on loopback.
struct Ntfy {
    url: String,
    process: Child,
}

impl Ntfy {
    fn start() -> Self {
        let address = TcpListener::bind("127.0.0.1:0")
            .unwrap()
            .local_addr()
            .unwrap();
        let mut command = Command::new(installed("conda/bin/ntfy"));
        command.env_clear().args([
            "serve",
            "--config",
            "/dev/null",
            "--listen-http",
            &address.to_string(),
            "--visitor-request-limit-exempt-hosts",
            "127.0.0.1",
        ]);
        let ntfy = Self {
            url: format!("http://{address}"),
            process: command.stderr(Stdio::null()).spawn().unwrap(),
        };
        until("ntfy listens", || {
            std::net::TcpStream::connect(address).is_ok()
        });
        ntfy
    }

    fn curl(arguments: &[&str]) -> String {
        let output = Command::new("curl")
            .args(["-sSf", "--noproxy", "*"])
            .args(arguments)
            .output()
            .unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    }

    fn message_with(&self, part: &str) -> Value {
        let all = || json_lines(&Self::curl(&[&format!("{}/alerts/json?poll=1", self.url)]));
        let find = || {
            all()
                .into_iter()
                .find(|message| text(&message["message"]).contains(part))
        };
        until(&format!("a message says {part:?}"), || find().is_some());
        find().unwrap()
    }
}

impl Drop for Ntfy {
    fn drop(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }
}

#[test]
#[ignore = "needs ntfy"]
fn ntfy_carries_a_tap_and_a_typed_answer_across_a_restart() {
    let ntfy = Ntfy::start();
    let space = Space::new();
    let (url, replies) = (&ntfy.url, format!("{}/replies", ntfy.url));
    space.write("relevo.toml", format!("round = '100ms'\n[channels.phone]\nkind = 'ntfy'\nurl = '{url}/alerts'\nreply_url = '{replies}'\nuser = 'ana'"));
    let server = space.serve();
    let reviewed = space.add(
        "echo the draft > out.md",
        &["--output", "out.md", "--review", "human"],
    );
    let asking = space.add(ASKS_ONCE, &[]);
    let button = ntfy.message_with("the draft")["actions"][0].clone();
    let question = ntfy.message_with("Which colour?");
    drop(server);

    let tap = || Ntfy::curl(&["--data-raw", text(&button["body"]), text(&button["url"])]);
    tap();
    let (_, to_type) = text(&question["message"])
        .rsplit_once("In the reply topic: ")
        .unwrap();
    Ntfy::curl(&[
        "--data-raw",
        &to_type.replace("YOUR TEXT", "blue"),
        &replies,
    ]);
    let _server = space.serve();
    space.wait_until(&reviewed, "done");
    space.wait_until(&asking, "done");

    tap();
    ntfy.message_with("out of date");
    assert_eq!(space.events("approved").len(), 1);
    assert_eq!(space.events("answered")[0]["actor"], "user:ana");
}
