//! The web board's files, which are built into the binary. They hold no data, so they need no token.

use axum::http::header;
use include_dir::{Dir, include_dir};

use crate::examples::files_in;

static FILES: Dir = include_dir!("$CARGO_MANIFEST_DIR/web");

pub fn router() -> axum::Router {
    files_in(&FILES)
        .into_iter()
        .fold(axum::Router::new(), |router, file| {
            let (path, media_type) =
                match file.path().extension().and_then(|ending| ending.to_str()) {
                    Some("html") => ("/".to_owned(), "text/html; charset=utf-8"),
                    Some("js") => (
                        format!("/web/{}", file.path().display()),
                        "text/javascript; charset=utf-8",
                    ),
                    Some("css") => (
                        format!("/web/{}", file.path().display()),
                        "text/css; charset=utf-8",
                    ),
                    Some("svg") => (format!("/web/{}", file.path().display()), "image/svg+xml"),
                    _ => return router,
                };
            router.route(
                &path,
                axum::routing::get(move || async move {
                    ([(header::CONTENT_TYPE, media_type)], file.contents())
                }),
            )
        })
}
