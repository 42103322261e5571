//! Putting a reply together from its chunks, and deciding whether it is the model's whole answer.
//!
//! Only what is known to be whole counts. The first sign of trouble stands, whatever the server
//! sends after it.

use relevo_core::internal::ClientEnding;
use relevo_harness::{items, text};
use serde_json::Value;

/// The finish reasons with which servers say that the model itself ended its answer.
const NATURAL_ENDS: [&str; 7] = [
    "stop",
    "eos",
    "eos_token",
    "end_turn",
    "stop_sequence",
    "complete",
    "completed",
];
/// Those which say that it ran out of room.
const LENGTH_ENDS: [&str; 4] = [
    "length",
    "model_length",
    "max_tokens",
    "model_context_window_exceeded",
];
/// Those which say that this request will not get an answer in text.
const REFUSING_ENDS: [&str; 5] = [
    "error",
    "content_filter",
    "refusal",
    "tool_calls",
    "function_call",
];
/// Servers that do not set a model's reasoning apart leave it before the answer, between such tags.
const REASONING_TAGS: [(&str, &str); 2] = [("<think>", "</think>"), ("[THINK]", "[/THINK]")];

/// Why a reply is no answer.
#[derive(Clone)]
pub struct Fault {
    pub ending: ClientEnding,
    pub cause: String,
}

impl Fault {
    fn crash(cause: &str) -> Self {
        Self {
            ending: ClientEnding::Crash,
            cause: cause.to_owned(),
        }
    }
}

/// A reply so far.
#[derive(Default)]
pub struct Reply {
    text: String,
    refusal: String,
    /// The index of the choice that is read. Any other is an alternative, and no part of this one.
    choice: Option<u64>,
    is_streamed: bool,
    /// How many whole messages came. A single one needs no finish reason.
    messages: usize,
    is_finished: bool,
    usage: Value,
    fault: Option<Fault>,
}

impl Reply {
    /// All the words so far, reasoning included. Later chunks only add to them.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// The server's count of tokens, or null.
    pub fn usage(&self) -> &Value {
        &self.usage
    }

    /// Takes the next value of the response, or why there is none.
    pub fn take(&mut self, chunk: Result<Value, String>) {
        let chunk = match chunk {
            Ok(chunk) => chunk,
            Err(cause) => return self.fail(ClientEnding::Crash, cause),
        };
        self.take_error(&chunk["error"]);
        if chunk["object"] == "error" {
            self.take_error(&chunk);
        }
        if chunk["usage"].is_object() {
            self.usage = chunk["usage"].clone();
        }
        for (position, choice) in items(&chunk["choices"]).iter().enumerate() {
            let index = choice["index"].as_u64().unwrap_or(position as u64);
            let chosen = *self.choice.get_or_insert(index);
            if index == chosen {
                self.take_choice(choice);
            }
        }
    }

    /// The whole answer, without the model's reasoning.
    pub fn answer(&self) -> Result<&str, Fault> {
        if !self.refusal.is_empty() {
            return Err(Fault {
                ending: ClientEnding::BadRequest,
                cause: format!("the model refused: {}", self.refusal),
            });
        }
        if let Some(fault) = &self.fault {
            return Err(fault.clone());
        }
        let is_one_message = self.messages == 1 && !self.is_streamed;
        if !self.is_finished && !is_one_message && self.choice.is_some() {
            return Err(Fault::crash("the reply broke off"));
        }
        let answer = without_reasoning(&self.text)?;
        if answer.trim().is_empty() {
            return Err(Fault::crash("the server's answer holds no reply"));
        }
        Ok(answer)
    }

    fn take_choice(&mut self, choice: &Value) {
        self.take_error(&choice["error"]);
        let delta = self.words_of(&choice["delta"]);
        if !delta.is_empty() {
            self.is_streamed = true;
        }
        self.text.push_str(&delta);
        let message = self.words_of(&choice["message"]);
        if !self.is_streamed {
            if choice["message"].is_object() {
                self.messages += 1;
            }
            self.text.push_str(&message);
        } else if let Some(rest) = message.strip_prefix(&self.text) {
            // Beside deltas, a message repeats the reply so far.
            self.text.push_str(rest);
        }
        self.take_finish_reason(text(&choice["finish_reason"]));
    }

    fn take_finish_reason(&mut self, reason: &str) {
        let reason = reason.to_lowercase();
        let ended = format!("the reply ended with `{reason}`");
        match reason.as_str() {
            "" => {}
            known if NATURAL_ENDS.contains(&known) => self.is_finished = true,
            known if LENGTH_ENDS.contains(&known) => {
                self.fail(ClientEnding::TurnLimit, "the reply was cut off".to_owned())
            }
            known if REFUSING_ENDS.contains(&known) => self.fail(ClientEnding::BadRequest, ended),
            _ => self.fail(ClientEnding::Crash, ended),
        }
    }

    /// The text of a delta or a message. Anything else in it but reasoning is a fault, since it
    /// would be missing from the output.
    fn words_of(&mut self, message: &Value) -> String {
        self.refusal.push_str(text(&message["refusal"]));
        for field in ["tool_calls", "function_call", "audio", "images"] {
            if holds_something(&message[field]) {
                self.fail(
                    ClientEnding::BadRequest,
                    format!("the reply holds `{field}`, which a file of text cannot"),
                );
            }
        }
        let parts = match &message["content"] {
            Value::Array(parts) => &parts[..],
            single => std::slice::from_ref(single),
        };
        let mut words = String::new();
        for part in parts {
            match (part, text(&part["type"])) {
                (Value::Null, _) | (_, "thinking" | "reasoning" | "redacted_thinking") => {}
                (Value::String(plain), _) => words.push_str(plain),
                (_, "text" | "output_text" | "") if part["text"].is_string() => {
                    words.push_str(text(&part["text"]))
                }
                (_, "refusal") => self.refusal.push_str(text(&part["refusal"])),
                (_, kind) => self.fail(
                    ClientEnding::BadRequest,
                    format!("a part of the reply is not text, but `{kind}`"),
                ),
            }
        }
        words
    }

    fn take_error(&mut self, error: &Value) {
        if holds_something(error) {
            self.fail(ClientEnding::Crash, format!("the server said {error}"));
        }
    }

    fn fail(&mut self, ending: ClientEnding, cause: String) {
        self.fault.get_or_insert(Fault { ending, cause });
    }
}

fn without_reasoning(reply: &str) -> Result<&str, Fault> {
    let mut answer = reply;
    for (opening, closing) in REASONING_TAGS {
        if !answer.trim_start().starts_with(opening) {
            continue;
        }
        let Some((_reasoning, rest)) = answer.split_once(closing) else {
            return Err(Fault::crash("the model never got past its reasoning"));
        };
        answer = rest.trim_start_matches(['\r', '\n']);
    }
    Ok(answer)
}

/// Servers fill the fields that they do not use with all kinds of emptiness.
fn holds_something(value: &Value) -> bool {
    match value {
        Value::Null | Value::Bool(false) => false,
        Value::String(text) => !text.is_empty(),
        Value::Array(items) => items.iter().any(holds_something),
        Value::Object(fields) => fields.values().any(holds_something),
        Value::Bool(true) | Value::Number(_) => true,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::Reply;
    use crate::bare_model::chunks::Chunks;

    const STOP: &str = "data: {\"choices\":[{\"delta\":{},\"finish_reason\":\"stop\"}]}\n\n";

    fn answer(body: impl AsRef<[u8]>) -> Result<String, String> {
        let mut reply = Reply::default();
        // A byte at a time, as the network may deliver it.
        Chunks::new(std::io::BufReader::with_capacity(1, body.as_ref()))
            .for_each(|chunk| reply.take(chunk));
        reply
            .answer()
            .map(str::to_owned)
            .map_err(|fault| fault.cause)
    }

    fn event(choice: serde_json::Value) -> String {
        format!(
            "data: {}\n\n",
            json!({ "choices": [choice], "error": null })
        )
    }

    fn words(content: impl serde::Serialize) -> String {
        event(json!({ "delta": { "content": content, "tool_calls": [] }, "finish_reason": "" }))
    }

    fn finish(reason: &str) -> String {
        event(json!({ "finish_reason": reason }))
    }

    #[test]
    fn every_shape_of_a_whole_reply_gives_all_of_it() {
        let parts = json!([{"type": "thinking", "thinking": "hm"}, {"type": "text", "text": "añ"}, {"type": "text", "text": "o"}]);
        let document = json!({ "choices": [{ "message": { "content": parts } }, { "message": { "content": "other" } }] });
        let bodies = [
            words("añ") + &words("o") + STOP,
            words("a") + &words(json!([{"type": "text", "text": "ño"}])) + &finish("EOS"),
            format!(
                "\u{feff}: hello\nevent: message\nid: 1\n{}{STOP}data: [DONE]\nrubbish",
                words("año")
            )
            .replace('\n', "\r\n"),
            words("año").replacen(":[", ":\ndata: [", 1) + STOP,
            (words("añ") + &words("o") + STOP).replace("data: ", ""),
            words("añ")
                + &event(json!({"index": 1, "delta": {"content": "x"}, "finish_reason": "length"}))
                + &words("o")
                + STOP,
            words("añ") + &event(json!({"message": {"content": "año"}, "finish_reason": "stop"})),
            event(json!({"delta": {"reasoning_content": "hm"}})) + &words("año") + STOP,
            words("<thi") + &words("nk>hm</think>\n\naño") + STOP,
            format!("{document}"),
            format!("{document:#}"),
        ];
        for body in bodies {
            assert_eq!(answer(&body).as_deref(), Ok("año"), "{body}");
        }
    }

    #[test]
    fn a_character_that_is_split_across_chunks_is_joined() {
        let raw = |content: &[u8]| {
            [
                br#"data: {"choices":[{"delta":{"content":""#,
                content,
                b"\"}}]}\n\n",
            ]
            .concat()
        };
        let by_units = [raw(br"a\ud83d"), raw(b""), raw(br"\ude00b"), STOP.into()];
        let by_bytes = [raw(b"a\xF0"), raw(b"\x9F\x98"), raw(b"\x80b"), STOP.into()];
        assert_eq!(answer(by_units.concat()).as_deref(), Ok("a😀b"));
        assert_eq!(answer(by_bytes.concat()).as_deref(), Ok("a😀b"));
        assert!(answer([raw(b"a\xF0"), STOP.into()].concat()).is_err());
    }

    #[test]
    fn no_part_of_a_reply_passes_for_the_whole() {
        let endings = [
            (String::new(), "broke off"),
            ("data: [DONE]\n\n".to_owned(), "broke off"),
            (finish(""), "broke off"),
            (finish("abort"), "`abort`"),
            (finish("repetition") + STOP, "`repetition`"),
            (finish("length"), "cut off"),
            (
                format!("data: {{\"choices\":[{{\"del\n\n{STOP}"),
                "cannot be read",
            ),
            (
                format!(
                    "data: {{\"error\":\"no memory\"}}\n\n{}{STOP}",
                    words("more")
                ),
                "no memory",
            ),
            (
                format!("data: {{\"object\":\"error\",\"message\":\"no memory\"}}\n\n{STOP}"),
                "no memory",
            ),
            (
                format!("event: error\ndata: no memory\n\n{STOP}"),
                "no memory",
            ),
            (format!("error: no memory\n\n{STOP}"), "no memory"),
            (
                event(json!({"error": {"message": "no memory"}})) + STOP,
                "no memory",
            ),
            (
                event(json!({"delta": {"refusal": "I cannot"}})) + STOP,
                "I cannot",
            ),
            (
                event(json!({"delta": {"tool_calls": [{"id": "1"}]}})) + STOP,
                "tool_calls",
            ),
            (words(json!([{"type": "image_url"}])) + STOP, "image_url"),
        ];
        for (ending, cause) in endings {
            let answer = answer(words("First,") + &ending);
            assert!(
                answer.as_ref().is_err_and(|said| said.contains(cause)),
                "{ending}: {answer:?}"
            );
        }
        assert!(answer(words("<think>hm") + STOP).is_err());
        assert!(answer(words("<think>hm</think>\n") + STOP).is_err());
    }
}
