//! A client for a server's HTTP API. A route is written like `GET /v1/cards`.

use reqwest::blocking::{Client, RequestBuilder};
use serde_json::Value;

use crate::support::{Space, text};

/// A server's address, and the token to show it.
#[derive(Clone)]
pub struct Api {
    /// Like `http://127.0.0.1:4000`.
    pub url: String,
    /// If it is empty, requests carry no token.
    pub token: String,
    client: Client,
}

impl Api {
    /// A client of this workspace's server, with the owner's token.
    pub fn of(space: &Space) -> Self {
        // The binary uses the same provider. This fails only if another test has installed it.
        #[allow(deprecated)]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let notice = space.server_notice().expect("a server is up");
        Self {
            url: text(&notice["url"]).to_owned(),
            token: space.read(".relevo/token"),
            client: Client::builder().no_proxy().timeout(None).build().unwrap(),
        }
    }

    /// The same client with another token.
    pub fn with(&self, token: &str) -> Self {
        Self {
            token: token.to_owned(),
            ..self.clone()
        }
    }

    /// A request that is not sent yet.
    pub fn request(&self, route: &str) -> RequestBuilder {
        let (method, path) = route.split_once(' ').unwrap();
        let url = format!("{}{path}", self.url);
        let request = self.client.request(method.parse().unwrap(), url);
        if self.token.is_empty() {
            request
        } else {
            request.bearer_auth(&self.token)
        }
    }

    /// Sends a request, and returns the status of the answer.
    #[track_caller]
    pub fn status(&self, route: &str, body: Value) -> u16 {
        answer(self.request(route).json(&body)).status
    }

    /// Sends a request that must succeed, and returns the body of the answer.
    #[track_caller]
    pub fn ok(&self, route: &str, body: Value) -> Value {
        let answer = answer(self.request(route).json(&body));
        assert_eq!(answer.status, 200, "{route}: {}", answer.body);
        answer.body
    }

    /// Sends a request with no body, and returns the answer as text.
    pub fn text(&self, route: &str) -> String {
        self.request(route).send().unwrap().text().unwrap()
    }
}

/// What a server answered.
pub struct Answer {
    /// The HTTP status.
    pub status: u16,
    /// It is null if the body is not JSON.
    pub body: Value,
}

/// Sends a request. If the answer is an error, it must have the shape that all errors have.
#[track_caller]
pub fn answer(request: RequestBuilder) -> Answer {
    let response = request.send().unwrap();
    let status = response.status().as_u16();
    // Some good answers are not JSON, such as the web board's page.
    let body: Value = response.json().unwrap_or_default();
    if status != 200 {
        assert!(body["error"]["kind"].is_string(), "{status} {body}");
        assert!(body["error"]["message"].is_string(), "{status} {body}");
    }
    Answer { status, body }
}
