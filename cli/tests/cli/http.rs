//! A client for a server's HTTP API.

use reqwest::blocking::{Client, RequestBuilder};
use serde_json::Value;

use crate::support::*;

#[derive(Clone)]
pub struct Api {
    pub url: String,
    pub token: String,
    client: Client,
}

impl Api {
    /// With the owner's token.
    pub fn of(space: &Space) -> Self {
        #[allow(deprecated)]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let url = json_lines(&space.read(".relevo/server.json"))[0]["url"]
            .as_str()
            .unwrap()
            .to_owned();
        Self {
            url,
            token: space.read(".relevo/token"),
            client: Client::builder().no_proxy().timeout(None).build().unwrap(),
        }
    }

    pub fn with(&self, token: &str) -> Self {
        Self {
            token: token.to_owned(),
            ..self.clone()
        }
    }

    /// `route` is like `GET /v1/cards`.
    pub fn request(&self, route: &str) -> RequestBuilder {
        let (method, path) = route.split_once(' ').unwrap();
        let request = self
            .client
            .request(method.parse().unwrap(), format!("{}{path}", self.url));
        if self.token.is_empty() {
            request
        } else {
            request.bearer_auth(&self.token)
        }
    }

    pub fn status(&self, route: &str, body: Value) -> u16 {
        answer(self.request(route).json(&body)).0
    }

    #[track_caller]
    pub fn ok(&self, route: &str, body: Value) -> Value {
        let (status, answer) = answer(self.request(route).json(&body));
        assert_eq!(status, 200, "{route}: {answer}");
        answer
    }
}

/// It also checks that every error has the one shape.
pub fn answer(request: RequestBuilder) -> (u16, Value) {
    let response = request.send().unwrap();
    let (status, body) = (
        response.status().as_u16(),
        response.json::<Value>().unwrap_or_default(),
    );
    assert!(
        status == 200
            || (body["error"]["kind"].is_string() && body["error"]["message"].is_string()),
        "{status} {body}"
    );
    (status, body)
}
