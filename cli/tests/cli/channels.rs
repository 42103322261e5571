//! Each channel, against a server that answers as that service's documentation says.

use std::time::Duration;

use rustix::process::Signal;
use serde_json::json;

use crate::inbox::*;
use crate::support::*;

const MARKUP: &str = "<!channel> *bold* <a href=\"x\">&amp;</a> $(touch pwned) `x`\r\nX-Evil: 1";

fn with_channel(table: &str) -> Space {
    let space = Space::new();
    space.write("relevo.toml", format!("[channels.phone]\n{table}\n"));
    space
}

/// Sends a card full of markup, then one that is far too long, the first meeting a 429. Returns the two as accepted.
fn send_both(
    space: &Space,
    inbox: &Inbox,
    limited: Reply,
    mut service: impl FnMut(&Received) -> Reply + Send + 'static,
) -> [Received; 2] {
    let mut limited = Some(limited);
    inbox.answer(move |received| limited.take().unwrap_or_else(|| service(received)));
    space.write("long.md", "🙂ñ".repeat(50_000));
    space.ok(&["add", "año & <b>", "--notify", "phone", "--body", MARKUP]);
    space.ok(&[
        "add",
        &"t".repeat(3000),
        "--notify",
        "phone",
        "--body-file",
        "long.md",
    ]);
    space.ok(&["run"]);
    assert_eq!(space.story("1"), "created claimed delivered completed");
    let [refused, first, second] = inbox.all().try_into().unwrap();
    assert!(
        first.time - refused.time >= Duration::from_secs(2),
        "the wait that was asked for was not kept"
    );
    [first, second]
}

fn assert_reported(space: &Space, inbox: &Inbox, error: Reply, said: &str) {
    inbox.answer(move |_| error.clone());
    let report = space.exits(1, &["doctor", "--send"]).out;
    assert!(
        report.contains(said) && !report.contains("s3cret"),
        "{report}"
    );
}

fn too_many(body: &str) -> Reply {
    Reply {
        retry_after: Some(2),
        ..reply(429, body)
    }
}

#[test]
fn webhook() {
    let inbox = Inbox::new();
    let space = with_channel(&format!(
        "kind = 'webhook'\nurl = '{}/s3cret'\ntoken = 'tk_1234'",
        inbox.url
    ));
    let [first, second] = send_both(&space, &inbox, too_many(""), |_| reply(200, ""));
    assert_eq!(
        (
            &first.json()["text"],
            &first.json()["card"],
            first.authorization.as_deref()
        ),
        (&json!(MARKUP), &json!(1), Some("Bearer tk_1234"))
    );
    assert_eq!(
        second.json()["text"].as_str().unwrap().chars().count(),
        100_000
    );
    assert_reported(
        &space,
        &inbox,
        reply(404, "Cannot POST /s3cret"),
        "404 Not Found: Cannot POST [redacted]",
    );
    assert_reported(&space, &inbox, reply(301, ""), "301");
}

#[test]
fn ntfy() {
    let inbox = Inbox::new();
    let space = with_channel(&format!("kind = 'ntfy'\nurl = '{}/s3cret'", inbox.url));
    let title = |received: &Received| {
        serde_urlencoded::from_str::<Vec<(String, String)>>(
            received.path.split_once('?').unwrap().1,
        )
        .unwrap()
        .remove(0)
        .1
    };
    let limited =
        too_many(r#"{"code":42901,"http":429,"error":"limit reached: too many requests"}"#);
    let [first, second] = send_both(&space, &inbox, limited, move |received| {
        match (title(received).len(), received.body.len()) {
            (..=1024, ..4096) => reply(200, r#"{"id":"a","event":"message"}"#),
            _ => reply(
                400,
                r#"{"code":40057,"http":400,"error":"invalid request"}"#,
            ),
        }
    });
    assert_eq!(
        (title(&first).as_str(), first.body.as_str()),
        ("año & <b>", MARKUP)
    );
    assert!(second.body.ends_with("[cut]"));
    assert_reported(
        &space,
        &inbox,
        reply(403, r#"{"code":40301,"http":403,"error":"forbidden"}"#),
        "403 Forbidden: forbidden",
    );
}

#[test]
fn slack() {
    let inbox = Inbox::new();
    let space = with_channel(&format!(
        "kind = 'slack'\nurl = '{}/services/T0/B0/s3cret'",
        inbox.url
    ));
    let [first, second] =
        send_both(
            &space,
            &inbox,
            too_many("rate_limited"),
            |received| match received.json()["text"].as_str() {
                Some(text) if text.chars().count() <= 4000 => reply(200, "ok"),
                _ => reply(400, "invalid_payload"),
            },
        );
    assert!(
        first.json()["text"]
            .as_str()
            .unwrap()
            .contains("&lt;!channel&gt; *bold* &lt;a href=\"x\"&gt;&amp;amp;")
    );
    assert!(first.json()["mrkdwn"] == false && second.time - first.time >= Duration::from_secs(1));
    assert_reported(
        &space,
        &inbox,
        reply(410, "channel_is_archived"),
        "channel_is_archived",
    );
}

#[test]
fn telegram() {
    let inbox = Inbox::new();
    let space = with_channel(&format!(
        "kind = 'telegram'\nurl = '{}'\ntoken = '123:s3cret'\nchat_id = -100",
        inbox.url
    ));
    let limited = reply(
        429,
        r#"{"ok":false,"error_code":429,"description":"Too Many Requests: retry after 2","parameters":{"retry_after":2}}"#,
    );
    let [first, second] = send_both(&space, &inbox, limited, |received| {
        match received.json()["text"]
            .as_str()
            .unwrap()
            .encode_utf16()
            .count()
        {
            1..=4096 => reply(200, r#"{"ok":true,"result":{}}"#),
            _ => reply(
                400,
                r#"{"ok":false,"error_code":400,"description":"Bad Request: message is too long"}"#,
            ),
        }
    });
    assert_eq!(
        (
            first.path.as_str(),
            &first.json()["chat_id"],
            first.json().get("parse_mode")
        ),
        ("/bot123:s3cret/sendMessage", &json!(-100), None)
    );
    assert!(
        first.json()["text"].as_str().unwrap().ends_with(MARKUP)
            && second.time - first.time >= Duration::from_secs(3)
    );
    assert_reported(
        &space,
        &inbox,
        reply(
            400,
            r#"{"ok":false,"error_code":400,"description":"Bad Request: chat not found"}"#,
        ),
        "chat not found",
    );
}

#[test]
fn command() {
    let space = with_channel(
        "kind = 'command'\ncommand = 'test ! -e broken && { echo \"$RELEVO_TITLE\"; cat; } > got'",
    );
    space.ok(&[
        "add",
        "$(touch pwned)",
        "--notify",
        "phone",
        "--body",
        MARKUP,
    ]);
    space.ok(&["run"]);
    assert_eq!(
        (space.read("got"), space.root.join("pwned").exists()),
        (format!("$(touch pwned)\n{MARKUP}\n"), false)
    );
    space.write("broken", "");
    assert!(
        space
            .exits(1, &["doctor", "--send"])
            .out
            .contains("exit status: 1")
    );
}

#[test]
fn an_outage_degrades_health_spends_no_attempt_and_is_made_up_for_after_a_restart() {
    let (space, inbox) = (Space::new(), Inbox::new());
    space.write("relevo.toml", inbox.settings(""));
    inbox.answer(|_| reply(503, "down"));
    let server = space.serve();
    space.ok(&["add", "news", "--notify", "hook", "--max-attempts", "1"]);
    space.wait_until("1", "pending channel_failing");
    space.exits(1, &["wait", &space.add("false", &["--max-attempts", "1"])]);
    assert_eq!(space.health(), "degraded channel_failing card_failed");
    server.end_by(Signal::KILL);
    inbox.answer(|_| reply(200, ""));
    let _server = space.serve();
    space.ok(&["wait", "1"]);
    until("all are delivered", || inbox.alerts().len() == 4);
    assert_eq!(
        inbox.alerts()[..2],
        ["alert_raised channel_failing", "alert_raised card_failed"]
    );
    assert_eq!(
        (space.health().as_str(), &space.card("1")["failures"]),
        ("degraded card_failed", &json!(0))
    );
}

#[test]
fn a_card_for_a_channel_that_is_not_there_is_refused_or_waits_for_it() {
    let space = with_channel("kind = 'command'\ncommand = ['true']");
    assert!(
        space
            .exits(2, &["add", "t", "--notify", "phon"])
            .err
            .contains("did you mean `phone`?")
    );
    space.ok(&["add", "t", "--notify", "phone"]);
    let settings = space.read("relevo.toml");
    space.write("relevo.toml", "# none");
    assert!(space.exits(1, &["run"]).err.contains("channel_missing"));
    space.write("relevo.toml", settings);
    space.ok(&["run"]);
}

#[test]
fn a_message_that_the_channel_refuses_fails_its_card_and_holds_up_no_other() {
    let (space, inbox) = (Space::new(), Inbox::new());
    space.write("relevo.toml", inbox.settings(""));
    inbox.answer(|received| {
        reply(
            if received.body.contains("poison") {
                413
            } else {
                200
            },
            "",
        )
    });
    let _server = space.serve();
    space.ok(&[
        "add",
        "big",
        "--notify",
        "hook",
        "--body",
        "poison",
        "--backoff",
        "0s",
    ]);
    space.ok(&["wait", &space.ok(&["add", "small", "--notify", "hook"])]);
    space.wait_until("1", "failed channel_failing");
    assert_eq!(
        inbox
            .alerts()
            .iter()
            .filter(|alert| *alert == "alert_raised channel_failing")
            .count(),
        1
    );
}
