//! Taps and replies from Telegram, by long polling.
//!
//! Telegram keeps an update for a day, until a poll's `offset` is past it. That moves only once the
//! update has been carried out, so a restart loses none.

use std::time::Duration;

use relevo_definitions::settings::Channel;
use serde_json::{Value, json};

use super::acting::{Said, act_on};
use crate::attempt::Attempts;
use crate::notify::{Access, Failure, REPLY_MARK, client, response_to};

const POLL_SECONDS: u64 = 25;

/// The polls of one bot.
#[derive(Default)]
pub struct Telegram {
    /// The first update that has not been dealt with.
    offset: Option<i64>,
}

impl Telegram {
    /// Waits for updates, and deals with them.
    pub fn poll(
        &mut self,
        attempts: &Attempts,
        channel: &Channel,
        is_wanted: &dyn Fn() -> bool,
    ) -> Result<(), Failure> {
        let access = Access::to(&attempts.board.workspace, channel)?;
        let mut wanted =
            json!({ "timeout": POLL_SECONDS, "allowed_updates": ["message", "callback_query"] });
        if let Some(offset) = self.offset {
            wanted["offset"] = offset.into();
        }
        let answer = call(&access, "getUpdates", &wanted)?;
        let updates = answer["result"]
            .as_array()
            .ok_or_else(|| Failure::passing("its answer has no list of updates"))?;
        // The poll has confirmed all before the offset. After a quiet week the numbers start anew, at random.
        self.offset = None;
        for update in updates.iter().take_while(|_| is_wanted()) {
            deal_with(attempts, channel, &access, update)?;
            self.offset = update["update_id"].as_i64().map(|id| id + 1);
        }
        Ok(())
    }
}

fn deal_with(
    attempts: &Attempts,
    channel: &Channel,
    access: &Access,
    update: &Value,
) -> Result<(), Failure> {
    let (tap, typed) = (&update["callback_query"], &update["message"]);
    let is_tap = !tap.is_null();
    let sender = if is_tap {
        &tap["from"]["id"]
    } else {
        &typed["from"]["id"]
    };
    let Some((person, _)) = channel
        .users
        .iter()
        .find(|(_, id)| sender.as_i64() == Some(**id))
    else {
        tracing::warn!(
            "the Telegram user {sender} is not among the channel's `users`, and was ignored"
        );
        return Ok(());
    };
    // In a group, people also talk to each other.
    if !is_tap
        && typed["reply_to_message"]["from"]["is_bot"] != true
        && typed["chat"]["type"] != "private"
    {
        return Ok(());
    }

    let (id, words) = if is_tap {
        (
            format!("tap {}", tap["id"]),
            tap["data"].as_str().unwrap_or_default().to_owned(),
        )
    } else {
        (
            format!("message {} {}", typed["chat"]["id"], typed["message_id"]),
            words_of_reply(typed).unwrap_or_default(),
        )
    };
    let said = Said {
        person,
        id: format!("telegram {id}"),
        words: &words,
    };
    let response = act_on(attempts, said).map_err(|error| Failure::passing(error.to_string()))?;
    if is_tap {
        // This only stops the button's spinner, and Telegram refuses it for a tap that has waited long.
        let _ = call(
            access,
            "answerCallbackQuery",
            &json!({ "callback_query_id": tap["id"] }),
        );
    }
    if let Some(response) = response {
        response.send(attempts, channel);
    }
    Ok(())
}

/// The words on the last line of the message that it replies to, and then its own text.
fn words_of_reply(message: &Value) -> Option<String> {
    let last_line = message["reply_to_message"]["text"]
        .as_str()?
        .lines()
        .last()?;
    Some(format!(
        "{} {}",
        last_line.strip_prefix(REPLY_MARK)?,
        message["text"].as_str()?
    ))
}

fn call(access: &Access, method: &str, body: &Value) -> Result<Value, Failure> {
    let request = client()?
        .post(access.telegram(method)?)
        .json(body)
        .timeout(Duration::from_secs(POLL_SECONDS + 15));
    response_to(request, &access.secrets())?
        .json()
        .map_err(|_| Failure::passing("its answer is not JSON"))
}
