//! Any OpenAI-compatible server.
//!
//! Its client is `relevo ask-model`, so that the request runs under a keeper like any other agent.
//! That program prints the reply's words as they come, and then one event with the ending.

use relevo_core::internal::{ClientEnding, Span, Time};
use serde::Deserialize;
use serde_json::Value;

use crate::harness::{Abilities, Harness, Style};
use crate::launch::{Launch, Setup};
use crate::transcript::{Tokens, Transcript, text};

pub struct Openai;

impl Harness for Openai {
    fn name(&self) -> &'static str {
        "openai"
    }

    fn style(&self) -> Style {
        Style::BareModel
    }

    fn program(&self) -> Option<&'static str> {
        None
    }

    fn abilities(&self) -> Abilities {
        Abilities {
            // It only ever takes one turn.
            limits_turns: true,
            ..Abilities::default()
        }
    }

    fn configure(&self, setup: &Setup, launch: &mut Launch) {
        let url = setup.agent.url.as_deref().unwrap_or_default();
        let model = setup.model().unwrap_or_default();
        // A probe has no output.
        let output = setup.output.clone().unwrap_or_else(|| "/dev/null".into());
        launch.add(&[&setup.agent.relevo, "ask-model"]);
        launch.add(&[url, model, &output.to_string_lossy()]);
    }

    fn read_event(&self, transcript: &mut Transcript, event: &Value) {
        if let Some(words) = event["words"].as_str() {
            transcript.more_words(words);
            return;
        }
        let Ok(ending) = ClientEnding::deserialize(&event["ending"]) else {
            return;
        };
        let usage = &event["usage"];
        transcript.add_tokens(Tokens {
            input: &[&usage["prompt_tokens"]],
            output: &[&usage["completion_tokens"]],
            cached: Some(&usage["prompt_tokens_details"]["cached_tokens"]),
            cache_write: None,
            thinking: Some(&usage["completion_tokens_details"]["reasoning_tokens"]),
        });
        // A rate limit is on one model. An account that is out of money has none left.
        transcript.report.limits_one_model =
            event["status"] == 429 && !text(&event["error"]).contains("insufficient_quota");
        let retry_after = event["retry_after"].as_u64();
        transcript.report.resets = retry_after.map(|secs| Time::now() + Span::from_secs(secs));
        transcript.end(ending, text(&event["error"]));
    }
}
