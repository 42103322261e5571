//! Taps and replies from a topic of ntfy, which is read as a stream.
//!
//! The server keeps a topic's messages for half a day. The id of the last one that was dealt with is
//! noted in a file, so that after a restart the stream goes on from there.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::time::Duration;

use relevo_core::internal::replace_file;
use relevo_definitions::settings::Channel;
use serde_json::Value;

use super::acting::{Said, act_on};
use crate::attempt::Attempts;
use crate::notify::{Access, Failure, Words, client, parse_url, response_to};

/// The server sends a sign of life every 45 seconds, so a stream that is silent for longer is dead.
const LONGEST_SILENCE: Duration = Duration::from_secs(60);

/// One channel's reply topic.
pub struct Ntfy<'a> {
    pub attempts: &'a Attempts,
    pub name: &'a str,
    pub channel: &'a Channel,
}

impl Ntfy<'_> {
    /// Deals with the topic's messages until the stream ends.
    pub fn poll(&self, is_wanted: &dyn Fn() -> bool) -> Result<(), Failure> {
        let access = Access::to(&self.attempts.board.workspace, self.channel)?;
        let mut address = parse_url(&format!("{}/json", access.reply_topic()))?;
        let since = fs::read_to_string(self.place_file())
            .ok()
            .filter(|id| !id.is_empty());
        address
            .query_pairs_mut()
            .append_pair("since", since.as_deref().unwrap_or("all"));
        let request = access.authorize(client()?.get(address).timeout(LONGEST_SILENCE));

        // However the stream ends, the next one goes on from the same place.
        let lines = BufReader::new(response_to(request, &access.secrets())?)
            .lines()
            .map_while(Result::ok);
        for line in lines.take_while(|_| is_wanted()) {
            let event: Value = serde_json::from_str(&line)
                .map_err(|_| Failure::passing("its answer is not JSON"))?;
            if event["event"] == "message" {
                self.deal_with(&event)?;
            }
        }
        Ok(())
    }

    fn deal_with(&self, message: &Value) -> Result<(), Failure> {
        let id = message["id"].as_str().unwrap_or_default();
        let said = Said {
            person: self.channel.user.as_deref().unwrap_or(self.name),
            id: format!("ntfy {id}"),
            words: message["message"].as_str().unwrap_or_default(),
        };
        // If the reply topic is the channel's own, the engine must not answer its own messages.
        let is_our_own = message["title"].is_string() && Words::parse(said.words).is_none();
        if !is_our_own
            && let Some(response) =
                act_on(self.attempts, said).map_err(|error| Failure::passing(error.to_string()))?
        {
            response.send(self.attempts, self.channel);
        }
        // Without the note, old messages come again. The log knows those that were carried out.
        let _ = replace_file(&self.place_file(), id.as_bytes());
        Ok(())
    }

    fn place_file(&self) -> PathBuf {
        let name = format!(
            "replies-{:.16}",
            blake3::hash(self.name.as_bytes()).to_hex()
        );
        self.attempts.board.workspace.store.join(name)
    }
}
