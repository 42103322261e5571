//! The one request that a bare model gets.

use reqwest::blocking::{Client, Response};
use serde_json::json;

/// Asks for a streamed reply, with the key in `OPENAI_API_KEY` if there is one.
pub fn send(url: &str, model: &str, prompt: &str) -> reqwest::Result<Response> {
    // This provider is deprecated for lacking post-quantum key exchange, but the other adds a minute
    // to the build. The error only says that one is installed already.
    #[allow(deprecated)]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let body = json!({
        "model": model,
        "messages": [{ "role": "user", "content": prompt }],
        "stream": true,
        "stream_options": { "include_usage": true },
    });
    // The keeper has the time limits.
    let client = Client::builder().timeout(None).build()?;
    let mut request = client.post(endpoint(url)).json(&body);
    if let Ok(key) = std::env::var("OPENAI_API_KEY") {
        request = request.bearer_auth(key);
    }
    request.send()
}

/// The settings may name just the server, the base of its API, or the endpoint itself.
fn endpoint(url: &str) -> String {
    let base = url
        .trim_end_matches('/')
        .trim_end_matches("/chat/completions");
    // The first two slashes are those of `http://`.
    let has_path = base.matches('/').count() > 2;
    if has_path {
        format!("{base}/chat/completions")
    } else {
        format!("{base}/v1/chat/completions")
    }
}
