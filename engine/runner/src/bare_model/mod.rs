//! `relevo ask-model`: the client for any OpenAI-compatible server.
//!
//! It is a program so that the request runs under a keeper, like any other agent. It sends the
//! prompt, prints the reply's words as they come, and ends with one event that says how it went.
//! The harness `openai` reads those lines. Only a whole reply becomes the card's output.

mod chunks;
mod prompt_size;
mod reply;
mod request;
mod split_characters;

use std::error::Error;
use std::fs;
use std::io::{self, BufReader, Read};

use relevo_core::internal::ClientEnding;
use relevo_harness::ending_of_status;
use reqwest::blocking::Response;
use serde_json::{Value, json};

use self::chunks::Chunks;
use self::reply::{Fault, Reply};

/// How many bytes of a refusal's body its reason quotes.
const LONGEST_QUOTE: u64 = 500;

/// The body of `relevo ask-model URL MODEL OUTPUT`, which gets the prompt on stdin.
pub fn ask_model_main(arguments: &[String]) -> io::Result<()> {
    let [url, model, output, ..] = arguments else {
        return Err(io::ErrorKind::InvalidInput.into());
    };
    let prompt = io::read_to_string(io::stdin())?;
    let last_event = match request::send(url, model, &prompt) {
        Ok(response) if response.status().is_success() => {
            let reply = receive(response);
            deliver(&reply, &prompt, output)?
        }
        Ok(response) => refusal_event(response),
        Err(error) => unreachable_event(error),
    };
    println!("{last_event}");
    Ok(())
}

fn unreachable_event(error: reqwest::Error) -> Value {
    // The URL may hold a key.
    let error = error.without_url();
    let mut first_cause: &dyn Error = &error;
    while let Some(source) = first_cause.source() {
        first_cause = source;
    }
    json!({ "ending": ClientEnding::Unreachable, "error": first_cause.to_string() })
}

fn refusal_event(response: Response) -> Value {
    let status = response.status();
    let retry_after = retry_after_secs(&response);
    // The status says enough if the body cannot be read.
    let body = io::read_to_string(response.take(LONGEST_QUOTE)).unwrap_or_default();
    json!({
        "ending": ending_of_status(status.as_u16().into()),
        "status": status.as_u16(),
        "error": format!("{status}: {body}"),
        "retry_after": retry_after,
    })
}

/// `None` unless the server names a number of seconds. Probes then find out when it is back.
fn retry_after_secs(response: &Response) -> Option<u64> {
    let header = response.headers().get("retry-after")?;
    header.to_str().ok()?.parse().ok()
}

/// Reads the reply to its end, and prints its words meanwhile.
fn receive(response: Response) -> Reply {
    let mut reply = Reply::default();
    let mut printed = 0;
    for chunk in Chunks::new(BufReader::new(response)) {
        reply.take(chunk);
        // Only whole lines are printed, so that a secret is never split across two events.
        let unprinted = &reply.text()[printed..];
        if let Some(line_end) = unprinted.rfind('\n') {
            println!("{}", json!({ "words": unprinted[..=line_end] }));
            printed += line_end + 1;
        } else {
            // An empty line is still a sign of life.
            println!();
        }
    }
    let unprinted = &reply.text()[printed..];
    if !unprinted.is_empty() {
        println!("{}", json!({ "words": unprinted }));
    }
    reply
}

/// Writes the output if the reply is a whole answer to the whole prompt. Returns the last event.
fn deliver(reply: &Reply, prompt: &str, output: &str) -> io::Result<Value> {
    let usage = reply.usage();
    let answer = match prompt_size::cut_by_server(prompt, usage) {
        Some(cause) => Err(Fault {
            ending: ClientEnding::TurnLimit,
            cause,
        }),
        None => reply.answer(),
    };
    match answer {
        Ok(answer) => {
            let content = if output.ends_with(".json") {
                without_fence(answer)
            } else {
                answer
            };
            fs::write(output, content)?;
            Ok(json!({ "ending": ClientEnding::Finished, "error": "", "usage": usage }))
        }
        Err(fault) => Ok(json!({ "ending": fault.ending, "error": fault.cause, "usage": usage })),
    }
}

/// The JSON in a reply. Models like to put it in a block of Markdown.
pub fn without_fence(reply: &str) -> &str {
    let fenced = reply
        .trim()
        .strip_prefix("```")
        .and_then(|rest| rest.strip_suffix("```"));
    let after_language = fenced.and_then(|inside| inside.split_once('\n'));
    after_language.map_or(reply, |(_language, json)| json)
}
