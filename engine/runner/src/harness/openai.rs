//! Any OpenAI-compatible server. The client is `relevo ask-model`, so that it runs under a keeper like the others.

use std::io::{self, BufRead, BufReader, Read};

use relevo_core::internal::{ClientEnding, Span, Time};
use serde_json::{Value, json};

use super::transcript::{ending_of_status, text};
use super::{Launch, Setup, Transcript};

pub fn launch(setup: &Setup, launch: &mut Launch) {
    let (agent, output) = (setup.agent, setup.output.clone().unwrap_or_default());
    let (url, model) = (
        agent.url.as_deref().unwrap_or_default(),
        agent.brief.model.as_deref().unwrap_or_default(),
    );
    launch.add(&[
        &agent.relevo,
        "ask-model",
        url,
        model,
        &output.to_string_lossy(),
    ]);
}

pub fn read(transcript: &mut Transcript, line: &Value) {
    if let Some(words) = line["words"].as_str() {
        return transcript.more_words(words);
    }
    let Ok(ending) = serde_json::from_value(line["ending"].clone()) else {
        return;
    };
    transcript.add_tokens(
        line["usage"]["prompt_tokens"].as_u64(),
        line["usage"]["completion_tokens"].as_u64(),
    );
    transcript.report.resets = line["retry_after"]
        .as_u64()
        .map(|secs| Time::now() + Span::from_secs(secs));
    transcript.end(ending, text(&line["error"]));
}

/// The body of `relevo ask-model URL MODEL OUTPUT`, with the prompt on stdin. Only a whole reply becomes the output.
pub fn ask_model_main(arguments: &[String]) -> io::Result<()> {
    let [url, model, output, ..] = arguments else {
        return Err(io::ErrorKind::InvalidInput.into());
    };
    let messages = json!([{ "role": "user", "content": io::read_to_string(io::stdin())? }]);
    let body = json!({ "model": model, "messages": messages, "stream": true, "stream_options": { "include_usage": true } });
    let failed = |ending, error: String| json!({ "ending": ending, "error": error });
    let last_line = match post(url, &body) {
        Err(error) => {
            let error = error.without_url();
            let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |error| {
                error.source()
            });
            failed(
                ClientEnding::Unreachable,
                causes.last().unwrap_or(&error).to_string(),
            )
        }
        Ok(response) if response.status().is_success() => receive(response, output)?,
        Ok(response) => {
            let (status, retry_after) = (
                response.status(),
                response
                    .headers()
                    .get("retry-after")
                    .and_then(|secs| secs.to_str().ok()?.parse::<u64>().ok()),
            );
            let mut line = failed(
                ending_of_status(status.as_u16().into()),
                format!(
                    "{status}: {}",
                    io::read_to_string(response.take(500)).unwrap_or_default()
                ),
            );
            line["retry_after"] = retry_after.into();
            line
        }
    };
    println!("{last_line}");
    Ok(())
}

fn post(url: &str, body: &Value) -> reqwest::Result<reqwest::blocking::Response> {
    // Deprecated for lacking post-quantum key exchange; the other provider adds a minute to the build.
    #[allow(deprecated)]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let base = url
        .trim_end_matches('/')
        .trim_end_matches("/chat/completions");
    let version = if base.matches('/').count() > 2 {
        ""
    } else {
        "/v1"
    };
    // The keeper has the time limits.
    let request = reqwest::blocking::Client::builder()
        .timeout(None)
        .build()?
        .post(format!("{base}{version}/chat/completions"))
        .json(body);
    std::env::var("OPENAI_API_KEY")
        .into_iter()
        .fold(request, reqwest::blocking::RequestBuilder::bearer_auth)
        .send()
}

fn receive(response: reqwest::blocking::Response, output: &str) -> io::Result<Value> {
    let is_stream = response
        .headers()
        .get("content-type")
        .is_some_and(|kind| kind.as_bytes().starts_with(b"text/event-stream"));
    let chunks: Box<dyn Iterator<Item = String>> = match is_stream {
        true => Box::new(
            BufReader::new(response)
                .lines()
                .map_while(Result::ok)
                .filter_map(|line| Some(line.strip_prefix("data:")?.to_owned())),
        ),
        false => Box::new(io::read_to_string(response).into_iter()),
    };
    let (mut reply, mut printed, mut usage, mut finish) = (
        String::new(),
        0,
        Value::Null,
        (!is_stream).then(String::new),
    );
    let mut complaint = Value::Null;
    for chunk in chunks.filter_map(|chunk| serde_json::from_str::<Value>(&chunk).ok()) {
        complaint = chunk.get("error").cloned().unwrap_or(complaint);
        let choice = &chunk["choices"][0];
        reply.push_str(
            choice["delta"]["content"]
                .as_str()
                .unwrap_or_else(|| text(&choice["message"]["content"])),
        );
        finish = choice["finish_reason"]
            .as_str()
            .map(str::to_owned)
            .or(finish);
        usage = chunk
            .get("usage")
            .filter(|usage| usage.is_object())
            .cloned()
            .unwrap_or(usage);
        // Whole lines, so that a secret is never split across two; an empty one is still a sign of life.
        let end = if finish.is_some() {
            reply.len()
        } else {
            reply.rfind('\n').map_or(0, |at| at + 1).max(printed)
        };
        if end > printed {
            println!("{}", json!({ "words": reply[printed..end] }))
        } else {
            println!()
        }
        printed = end;
    }
    let (ending, error) = match finish.as_deref() {
        _ if !complaint.is_null() => (ClientEnding::Crash, format!("the server said {complaint}")),
        None => (ClientEnding::Crash, "the reply broke off".to_owned()),
        Some("length") => (ClientEnding::TurnLimit, "the reply was cut off".to_owned()),
        Some(other @ ("error" | "content_filter" | "tool_calls")) => (
            ClientEnding::BadRequest,
            format!("the reply ended with `{other}`"),
        ),
        Some(_) if reply.trim().is_empty() => (
            ClientEnding::Crash,
            "the server's answer holds no reply".to_owned(),
        ),
        Some(_) => {
            std::fs::write(output, &reply).map(|()| (ClientEnding::Finished, String::new()))?
        }
    };
    Ok(json!({ "ending": ending, "error": error, "usage": usage }))
}
