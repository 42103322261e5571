//! A server on loopback that stands in for a notification service, and keeps what it is sent.

use std::sync::{Arc, Mutex};
use std::time::Instant;

use serde_json::Value;

use crate::support::until;

#[derive(Clone, Debug)]
pub struct Received {
    pub path: String,
    pub authorization: Option<String>,
    pub body: String,
    pub status: u16,
    pub time: Instant,
}

#[derive(Clone)]
pub struct Reply {
    pub status: u16,
    pub retry_after: Option<u32>,
    pub body: String,
}

pub fn reply(status: u16, body: &str) -> Reply {
    Reply {
        status,
        retry_after: None,
        body: body.to_owned(),
    }
}

type Script = Box<dyn FnMut(&Received) -> Reply + Send>;

pub struct Inbox {
    pub url: String,
    received: Arc<Mutex<Vec<Received>>>,
    script: Arc<Mutex<Script>>,
    server: Arc<tiny_http::Server>,
}

impl Received {
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap_or_default()
    }
}

impl Inbox {
    pub fn new() -> Self {
        let server = Arc::new(tiny_http::Server::http("127.0.0.1:0").unwrap());
        let script: Arc<Mutex<Script>> = Arc::new(Mutex::new(Box::new(|_| reply(200, "ok"))));
        let inbox = Self {
            url: format!("http://{}", server.server_addr()),
            received: Arc::default(),
            script: script.clone(),
            server: server.clone(),
        };
        let all = inbox.received.clone();
        std::thread::spawn(move || {
            for mut request in server.incoming_requests() {
                let authorization = request
                    .headers()
                    .iter()
                    .find(|header| header.field.equiv("authorization"))
                    .map(|header| header.value.to_string());
                let body = std::io::read_to_string(request.as_reader()).unwrap_or_default();
                let received = Received {
                    path: request.url().to_owned(),
                    authorization,
                    body,
                    status: 0,
                    time: Instant::now(),
                };
                let Reply {
                    status,
                    retry_after,
                    body,
                } = script.lock().unwrap()(&received);
                all.lock().unwrap().push(Received { status, ..received });
                let kind = if body.starts_with("event:") || body.starts_with("data:") {
                    "text/event-stream"
                } else {
                    "application/json"
                };
                let mut response = tiny_http::Response::from_data(body).with_status_code(status);
                response.add_header(
                    format!("Content-Type: {kind}")
                        .parse::<tiny_http::Header>()
                        .unwrap(),
                );
                retry_after.iter().for_each(|seconds| {
                    response.add_header(
                        format!("Retry-After: {seconds}")
                            .parse::<tiny_http::Header>()
                            .unwrap(),
                    )
                });
                let _ = request.respond(response);
            }
        });
        inbox
    }

    /// Settings that send alerts here as webhooks, with quick rounds. `more` may go on with the `[alerts]` table.
    pub fn settings(&self, more: &str) -> String {
        format!(
            "round = '100ms'\nchannels.hook = {{ kind = 'webhook', url = '{}/hook' }}\n{more}\n",
            self.url
        )
    }

    pub fn answer(&self, script: impl FnMut(&Received) -> Reply + Send + 'static) {
        *self.script.lock().unwrap() = Box::new(script);
    }

    pub fn all(&self) -> Vec<Received> {
        self.received.lock().unwrap().clone()
    }

    pub fn accepted(&self) -> Vec<Received> {
        self.all()
            .into_iter()
            .filter(|received| received.status == 200)
            .collect()
    }

    /// Each accepted webhook, like `alert_raised card_failed`.
    pub fn alerts(&self) -> Vec<String> {
        let words = |json: Value| {
            Some(
                format!(
                    "{} {}",
                    json["kind"].as_str()?,
                    json["reason"]["code"].as_str().unwrap_or_default()
                )
                .trim()
                .to_owned(),
            )
        };
        self.accepted()
            .iter()
            .filter_map(|received| words(received.json()))
            .collect()
    }

    #[track_caller]
    pub fn expect(&self, alerts: &[&str]) {
        until(&format!("{alerts:?} have arrived"), || {
            self.alerts().len() >= alerts.len()
        });
        assert_eq!(self.alerts(), alerts);
    }
}

impl Drop for Inbox {
    fn drop(&mut self) {
        self.server.unblock();
    }
}
