//! Errors as HTTP answers.

use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use relevo_core::{Error, ErrorKind};
use relevo_protocol::failure::Failure;

/// An error, with the status that it is sent under.
pub struct Refusal {
    status: StatusCode,
    error: Error,
    /// Set if the next holder of the store can do what this one cannot.
    is_passing: bool,
}

impl Refusal {
    /// For a status that the error's kind does not give.
    pub fn new(status: StatusCode, error: Error) -> Self {
        Self {
            status,
            error,
            is_passing: false,
        }
    }

    /// Tells the client to send its request again at once, if the store was what failed.
    pub fn for_now(error: Error) -> Self {
        Self {
            is_passing: error.kind() == ErrorKind::Unavailable,
            ..error.into()
        }
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        let status = match error.kind() {
            ErrorKind::Invalid => StatusCode::BAD_REQUEST,
            ErrorKind::NotFound => StatusCode::NOT_FOUND,
            ErrorKind::Refused => StatusCode::CONFLICT,
            ErrorKind::Failed => StatusCode::UNPROCESSABLE_ENTITY,
            ErrorKind::Busy => StatusCode::TOO_MANY_REQUESTS,
            _ => StatusCode::SERVICE_UNAVAILABLE,
        };
        Self::new(status, error)
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let mut response = (self.status, axum::Json(Failure { error: self.error })).into_response();
        let (name, value) = match self.status {
            _ if self.is_passing => (header::RETRY_AFTER, "0"),
            StatusCode::TOO_MANY_REQUESTS => (header::RETRY_AFTER, "1"),
            StatusCode::UNAUTHORIZED => (header::WWW_AUTHENTICATE, "Bearer"),
            _ => return response,
        };
        response
            .headers_mut()
            .insert(name, HeaderValue::from_static(value));
        response
    }
}
