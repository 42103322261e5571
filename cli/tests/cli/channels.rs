//! Each channel, against a server that answers as that service's documentation says.

use std::time::Duration;

use rustix::process::Signal;
use serde_json::json;

use crate::inbox::{Inbox, Received, Reply, reply};
use crate::support::{Space, assert_has, assert_has_none, text, until, words};

const MARKUP: &str = "<!channel> *bold* <a href=\"x\">&amp;</a> $(touch pwned) `x`\r\nX-Evil: 1";

/// A workspace with the channel `phone`, which has these settings.
fn with_channel(table: &str) -> Space {
    let space = Space::new();
    space.write("relevo.toml", format!("[channels.phone]\n{table}\n"));
    space
}

/// Sends a message that is full of markup, and then one that is far too long.
///
/// The first request gets `limited`, which asks for a wait of two seconds. `service` answers the
/// rest. Returns the two requests that it accepted.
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

/// When the service gives this error, `doctor` must say `said`, and must not show the secret.
fn assert_reported(space: &Space, inbox: &Inbox, error: Reply, said: &str) {
    inbox.answer(move |_| error.clone());
    let report = space.exits(1, &["doctor", "--send"]).out;
    assert_has(&report, &[said]);
    assert_has_none(&report, &["s3cret"]);
}

/// A 429 that asks for a wait of two seconds.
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
    assert_eq!(first.json()["text"], json!(MARKUP));
    assert_eq!(first.json()["card"], 1);
    assert_eq!(first.authorization.as_deref(), Some("Bearer tk_1234"));
    assert_eq!(text(&second.json()["text"]).chars().count(), 100_000);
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
    let service = |received: &Received| {
        if ntfy_title(received).len() <= 1024 && received.body.len() < 4096 {
            reply(200, r#"{"id":"a","event":"message"}"#)
        } else {
            reply(
                400,
                r#"{"code":40057,"http":400,"error":"invalid request"}"#,
            )
        }
    };
    let limited =
        too_many(r#"{"code":42901,"http":429,"error":"limit reached: too many requests"}"#);
    let [first, second] = send_both(&space, &inbox, limited, service);
    assert_eq!(ntfy_title(&first), "año & <b>");
    assert_eq!(first.body, MARKUP);
    assert!(second.body.ends_with("[cut]"));

    let forbidden = reply(403, r#"{"code":40301,"http":403,"error":"forbidden"}"#);
    assert_reported(&space, &inbox, forbidden, "403 Forbidden: forbidden");
}

/// The title is the first value in the query.
fn ntfy_title(received: &Received) -> String {
    let (_, query) = received.path.split_once('?').unwrap();
    let mut pairs: Vec<(String, String)> = serde_urlencoded::from_str(query).unwrap();
    let (_, title) = pairs.remove(0);
    title
}

#[test]
fn slack() {
    let inbox = Inbox::new();
    let url = format!("{}/services/T0/B0/s3cret", inbox.url);
    let space = with_channel(&format!("kind = 'slack'\nurl = '{url}'"));
    let service = |received: &Received| match received.json()["text"].as_str() {
        Some(message) if message.chars().count() <= 4000 => reply(200, "ok"),
        _ => reply(400, "invalid_payload"),
    };
    let [first, second] = send_both(&space, &inbox, too_many("rate_limited"), service);
    assert_has(
        text(&first.json()["text"]),
        &["&lt;!channel&gt; *bold* &lt;a href=\"x\"&gt;&amp;amp;"],
    );
    assert_eq!(first.json()["mrkdwn"], false);
    assert!(second.time - first.time >= Duration::from_secs(1));

    let archived = reply(410, "channel_is_archived");
    assert_reported(&space, &inbox, archived, "channel_is_archived");
}

#[test]
fn telegram() {
    let inbox = Inbox::new();
    let url = &inbox.url;
    let space = with_channel(&format!(
        "kind = 'telegram'\nurl = '{url}'\ntoken = '123:s3cret'\nchat_id = -100"
    ));
    let service = |received: &Received| {
        let length = text(&received.json()["text"]).encode_utf16().count();
        if (1..=4096).contains(&length) {
            reply(200, r#"{"ok":true,"result":{}}"#)
        } else {
            telegram_refusal("message is too long")
        }
    };
    let limited = json!({
        "ok": false,
        "error_code": 429,
        "description": "Too Many Requests: retry after 2",
        "parameters": {"retry_after": 2},
    });
    let [first, second] = send_both(&space, &inbox, reply(429, &limited.to_string()), service);
    assert_eq!(first.path, "/bot123:s3cret/sendMessage");
    assert_eq!(first.json()["chat_id"], -100);
    assert_eq!(first.json().get("parse_mode"), None);
    assert!(text(&first.json()["text"]).ends_with(MARKUP));
    assert!(second.time - first.time >= Duration::from_secs(3));

    let no_chat = telegram_refusal("chat not found");
    assert_reported(&space, &inbox, no_chat, "chat not found");
}

fn telegram_refusal(cause: &str) -> Reply {
    let description = format!("Bad Request: {cause}");
    let body = json!({"ok": false, "error_code": 400, "description": description});
    reply(400, &body.to_string())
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
    assert_eq!(space.read("got"), format!("$(touch pwned)\n{MARKUP}\n"));
    assert!(!space.root.join("pwned").exists());

    space.write("broken", "");
    assert_has(
        &space.exits(1, &["doctor", "--send"]).out,
        &["exit status: 1"],
    );
}

#[test]
fn an_outage_degrades_health_spends_no_attempt_and_is_made_up_for_after_a_restart() {
    let space = Space::new();
    let inbox = Inbox::new();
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
    assert_eq!(space.health(), "degraded card_failed");
    assert_eq!(space.card("1")["failures"], 0);
}

#[test]
fn a_card_for_a_channel_that_is_not_there_is_refused_or_waits_for_it() {
    let space = with_channel("kind = 'command'\ncommand = ['true']");
    assert_has(
        &space.exits(2, &["add", "t", "--notify", "phon"]).err,
        &["did you mean `phone`?"],
    );

    space.ok(&["add", "t", "--notify", "phone"]);
    let settings = space.read("relevo.toml");
    space.write("relevo.toml", "# none");
    assert_has(&space.exits(1, &["run"]).err, &["channel_missing"]);

    space.write("relevo.toml", settings);
    space.ok(&["run"]);
}

#[test]
fn a_message_that_the_channel_refuses_fails_its_card_and_holds_up_no_other() {
    let space = Space::new();
    let inbox = Inbox::new();
    space.write("relevo.toml", inbox.settings(""));
    inbox.answer(|received| {
        let is_poison = received.body.contains("poison");
        reply(if is_poison { 413 } else { 200 }, "")
    });
    let _server = space.serve();
    space.ok(&words("add big --notify hook --body poison --backoff 0s"));
    space.ok(&["wait", &space.ok(&["add", "small", "--notify", "hook"])]);
    space.wait_until("1", "failed channel_failing");
    let mut raised = inbox.alerts();
    raised.retain(|alert| alert == "alert_raised channel_failing");
    assert_eq!(raised.len(), 1);
}
