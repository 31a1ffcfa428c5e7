//! The console's files. They hold no data, so they need no token.

use http::Method;

use crate::Reply;

const SCRIPT: &str = "text/javascript; charset=utf-8";

macro_rules! files {
    ($($name:literal: $content_type:expr),* $(,)?) => {
        &[$(($name, $content_type, include_str!(concat!("../console/", $name)))),*]
    };
}

const FILES: &[(&str, &str, &str)] = files! {
    "index.html": "text/html; charset=utf-8",
    "icon.svg": "image/svg+xml",
    "theme.css": "text/css; charset=utf-8",
    "page.css": "text/css; charset=utf-8",
    "events.css": "text/css; charset=utf-8",
    "panels.css": "text/css; charset=utf-8",
    "alerts.js": SCRIPT,
    "api.js": SCRIPT,
    "chart.js": SCRIPT,
    "detail.js": SCRIPT,
    "dom.js": SCRIPT,
    "events.js": SCRIPT,
    "format.js": SCRIPT,
    "main.js": SCRIPT,
    "questions.js": SCRIPT,
    "revocations.js": SCRIPT,
    "sandboxes.js": SCRIPT,
    "story.js": SCRIPT,
    "view.js": SCRIPT,
};

pub(crate) fn file(method: &Method, path: &str) -> Option<Reply> {
    let wanted = if path == "/" { "index.html" } else { path.strip_prefix('/')? };
    let (_, content_type, content) = FILES.iter().find(|(name, ..)| *name == wanted)?;
    matches!(*method, Method::GET | Method::HEAD).then(|| Reply::content(content_type, *content))
}
