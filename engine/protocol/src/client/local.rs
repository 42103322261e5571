//! Reaching the process that holds the store, on its local socket.

use std::path::Path;
use std::time::Duration;

use bytes::Bytes;
use http::{Request, Response};
use relevo_core::{Error, ErrorKind, Result};
use tokio::time::timeout;

use super::exchange::{Unanswered, exchange, http_client, parse};
use crate::holder::Holder;
use crate::socket::{ShortPath, socket_file};

/// Asks once. The relay does all the waiting and repeating, since only it can see the store.
pub(super) async fn ask_relay(socket: &Path, request: &Request<Bytes>) -> Result<Response<Bytes>> {
    let answer = send_on(socket, request).await;
    answer.map_err(|error| {
        Error::unavailable(format!("this attempt's keeper does not answer: {error}"))
    })
}

async fn send_on(socket: &Path, request: &Request<Bytes>) -> reqwest::Result<Response<Bytes>> {
    // Loading the system's certificates would take longer than the whole request.
    let http = http_client()
        .tls_certs_only([])
        .unix_socket(socket.to_owned())
        .build()?;
    exchange(&http, "http://relevo", request).await
}

/// The socket of one store.
pub(super) struct LocalSocket<'a> {
    pub store: &'a Path,
    /// How long the store may be held by a process that does not answer.
    pub patience: Duration,
}

impl LocalSocket<'_> {
    /// Waits for as long as the holder shows that it is alive: a check or an import may take minutes.
    pub async fn ask(
        &self,
        request: &Request<Bytes>,
    ) -> Result<Result<Response<Bytes>, Unanswered>> {
        let mut answer = std::pin::pin!(self.send(request));
        loop {
            if let Ok(answer) = timeout(self.patience / 2, &mut answer).await {
                return Ok(answer);
            }
            self.holder().await?;
        }
    }

    /// Who answers on it, if anyone does. It fails if a holder is there but silent.
    pub async fn holder(&self) -> Result<Option<Holder>> {
        let request = Request::get("/v1/holder")
            .body(Bytes::new())
            .expect("a fixed request");
        let answer = timeout(self.patience / 2, self.send(&request))
            .await
            .map_err(|_| self.silence())?;
        // A holder that goes away in mid-answer is no holder.
        Ok(answer.ok().and_then(|response| parse(&response).ok()))
    }

    /// The error for a store that is held by a process which does not answer.
    pub fn silence(&self) -> Error {
        let holder = Holder::noted(self.store)
            .map_or_else(|| "another process".to_owned(), |holder| holder.to_string());
        let message = format!(
            "{holder} holds the store, and has not answered for {} seconds",
            self.patience.as_secs()
        );
        let hint = "it may be stopped or frozen: resume it or end it. \
            A change that was sent may still be made when it resumes";
        Error::new(ErrorKind::Busy, message).with_hint(hint)
    }

    async fn send(&self, request: &Request<Bytes>) -> Result<Response<Bytes>, Unanswered> {
        // That nobody listens is the usual case, and no error. Opening the store says what else is wrong.
        let nobody = || Unanswered {
            error: None,
            may_have_arrived: false,
        };
        if !socket_file(self.store).exists() {
            return Err(nobody());
        }
        let socket = ShortPath::to_socket_in(self.store).map_err(|_| nobody())?;
        let answer = send_on(&socket.path, request).await;
        answer.map_err(|error| Unanswered {
            error: None,
            may_have_arrived: !error.is_connect(),
        })
    }
}
