//! The web board's files, which are built into the binary. They hold no data, so they need no token.

use axum::http::header;
use axum::routing::get;
use include_dir::{Dir, include_dir};

use crate::examples::files_in;

static FILES: Dir = include_dir!("$CARGO_MANIFEST_DIR/web");

/// The page at `/`, and its scripts and styles under `/web/`.
pub fn router() -> axum::Router {
    let mut router = axum::Router::new();
    for file in files_in(&FILES) {
        let ending = file.path().extension().and_then(|ending| ending.to_str());
        let media_type = match ending {
            Some("html") => "text/html; charset=utf-8",
            Some("js") => "text/javascript; charset=utf-8",
            Some("css") => "text/css; charset=utf-8",
            Some("svg") => "image/svg+xml",
            _ => continue,
        };
        let path = if ending == Some("html") {
            "/".to_owned()
        } else {
            format!("/web/{}", file.path().display())
        };
        router = router.route(
            &path,
            get(async move || ([(header::CONTENT_TYPE, media_type)], file.contents())),
        );
    }
    router
}
