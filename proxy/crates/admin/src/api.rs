//! The table of routes.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use http::header::ALLOW;
use http::{Method, Request, StatusCode};
use hyper::body::Incoming;

use crate::{Actor, Call, Problem, Reply, openapi};

const DOCUMENT: &str = "/v1/openapi.json";

type Handler = Arc<dyn Fn(Call) -> BoxFuture<'static, Result<Reply, Problem>> + Send + Sync>;

/// What one listener answers. Its OpenAPI document lists these routes and no others.
#[derive(Clone, Default)]
pub struct Api {
    routes: Vec<Route>,
}

#[derive(Clone)]
struct Route {
    method: Method,
    path: &'static str,
    handler: Handler,
    /// Whether the handler reads the body itself.
    is_streaming: bool,
}

impl Api {
    /// Adds a route, whose handler gets a copy of `state`. The path may hold one `{id}`.
    /// It takes the place of an earlier route for the same.
    ///
    /// `openapi.yaml` must describe the route: a debug build panics if it does not.
    pub fn route<S, F>(
        mut self,
        method: Method,
        path: &'static str,
        state: &S,
        handler: impl Fn(S, Call) -> F + Send + Sync + 'static,
    ) -> Self
    where
        S: Clone + Send + Sync + 'static,
        F: Future<Output = Result<Reply, Problem>> + Send + 'static,
    {
        debug_assert!(openapi::describes(&method, path), "openapi.yaml lacks {method} {path}");
        let state = state.clone();
        let handler: Handler = Arc::new(move |call| Box::pin(handler(state.clone(), call)));
        self.routes.retain(|route| (&route.method, route.path) != (&method, path));
        self.routes.push(Route { method, path, handler, is_streaming: false });
        self
    }

    /// As [`Self::route`], for a handler that reads a body of any size with [`Call::next_piece`].
    pub fn streaming_route<S, F>(
        self,
        method: Method,
        path: &'static str,
        state: &S,
        handler: impl Fn(S, Call) -> F + Send + Sync + 'static,
    ) -> Self
    where
        S: Clone + Send + Sync + 'static,
        F: Future<Output = Result<Reply, Problem>> + Send + 'static,
    {
        let mut api = self.route(method, path, state, handler);
        api.routes.last_mut().into_iter().for_each(|route| route.is_streaming = true);
        api
    }

    pub(crate) async fn answer(
        &self,
        request: Request<Incoming>,
        actor: Actor,
    ) -> Result<Reply, Problem> {
        let (head, body) = request.into_parts();
        let path = head.uri.path();
        if path == DOCUMENT && head.method == Method::GET {
            return Reply::json(&openapi::document(|method, path| {
                let is_it = |r: &Route| r.path == path && r.method.as_str() == method;
                path == DOCUMENT || self.routes.iter().any(is_it)
            }));
        }
        let here = || self.routes.iter().filter_map(|r| Some((r, id_in(r.path, path)?)));
        if let Some((route, id)) = here().find(|(route, _)| route.method == head.method) {
            actor.check_route(&route.method, route.path)?;
            let id = id.to_owned();
            let call = match route.is_streaming {
                true => Call::unread(head, id, body, actor),
                false => Call::read(head, id, body, actor).await?,
            };
            return (route.handler)(call).await;
        }
        let mut methods: Vec<_> = here().map(|(route, _)| route.method.as_str()).collect();
        methods.extend((path == DOCUMENT).then_some("GET"));
        if methods.is_empty() {
            let message = format!("there is no such route here; {DOCUMENT} lists them");
            return Err(Problem::not_found(message));
        }
        let methods = methods.join(", ");
        let message = format!("this route takes {methods}");
        Err(Problem::new(StatusCode::METHOD_NOT_ALLOWED, "method_not_allowed", message)
            .with_header(ALLOW, &methods))
    }
}

/// If `path` fits `pattern`, what stands in the place of `{id}`, or nothing.
fn id_in<'a>(pattern: &str, path: &'a str) -> Option<&'a str> {
    let Some((before, after)) = pattern.split_once("{id}") else {
        return (pattern == path).then_some("");
    };
    let id = path.strip_prefix(before)?.strip_suffix(after)?;
    (!id.is_empty() && !id.contains('/')).then_some(id)
}

#[cfg(test)]
mod tests {
    use super::id_in;

    #[test]
    fn id_is_one_whole_segment() {
        assert_eq!(id_in("/a/{id}/b", "/a/7/b"), Some("7"));
        assert_eq!(id_in("/a", "/a"), Some(""));
        for path in ["/a//b", "/a/b", "/a/7/8/b", "/a/7/b/", "/a/7"] {
            assert_eq!(id_in("/a/{id}/b", path), None, "{path}");
        }
    }
}
