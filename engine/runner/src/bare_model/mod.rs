//! Any OpenAI-compatible server. The client is `relevo ask-model`, so that it runs under a keeper like the others.

mod chunks;
mod prompt_size;
mod reply;

use std::io::{self, BufReader, Read};

use relevo_core::internal::ClientEnding;
use relevo_harness::ending_of_status;
use serde_json::{Value, json};

use self::chunks::Chunks;
use self::reply::{Fault, Reply};
/// The body of `relevo ask-model URL MODEL OUTPUT`, with the prompt on stdin. Only a whole reply becomes the output.
pub fn ask_model_main(arguments: &[String]) -> io::Result<()> {
    let [url, model, output, ..] = arguments else {
        return Err(io::ErrorKind::InvalidInput.into());
    };
    let prompt = io::read_to_string(io::stdin())?;
    let messages = json!([{ "role": "user", "content": prompt }]);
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
        Ok(response) if response.status().is_success() => receive(response, &prompt, output)?,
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

/// Reads the reply, and makes it the output if it is whole. Returns the last line to print.
fn receive(response: impl Read, prompt: &str, output: &str) -> io::Result<Value> {
    let mut reply = Reply::default();
    let mut printed = 0;
    for chunk in Chunks::new(BufReader::new(response)) {
        reply.take(chunk);
        // Whole lines, so that a secret is never split across two. An empty line is still a sign of life.
        match reply.text()[printed..].rfind('\n') {
            Some(at) => {
                println!(
                    "{}",
                    json!({ "words": reply.text()[printed..=printed + at] })
                );
                printed += at + 1;
            }
            None => println!(),
        }
    }
    if printed < reply.text().len() {
        println!("{}", json!({ "words": reply.text()[printed..] }));
    }
    let answer = match prompt_size::cut_by_server(prompt, reply.usage()) {
        Some(cause) => Err(Fault {
            ending: ClientEnding::TurnLimit,
            cause,
        }),
        None => reply.answer(),
    };
    Ok(match answer {
        Ok(answer) => {
            std::fs::write(output, answer)?;
            json!({ "ending": ClientEnding::Finished, "error": "", "usage": reply.usage() })
        }
        Err(fault) => {
            json!({ "ending": fault.ending, "error": fault.cause, "usage": reply.usage() })
        }
    })
}
