//! Keeps data from leaving through somebody else's account at a secret's destination.

use http::header::{AUTHORIZATION, COOKIE};
use http::{HeaderMap, HeaderName, HeaderValue};
use lazaret_rules::{Destination, Place, Reason, Refusal, Request};

use super::ownership;
use crate::field::{Reading, urlencoded};
use crate::sigv4;
use crate::task_secrets::{TaskSecret, TaskSecrets};

const CREDENTIAL_HEADERS: [&str; 8] = [
    "authorization",
    "x-api-key",
    "api-key",
    "x-goog-api-key",
    GITLAB_HEADER,
    "job-token",
    "deploy-token",
    "x-gitlab-static-object-token",
];
const CREDENTIAL_QUERY_NAMES: [&str; 5] =
    ["key", "access_token", "bearer_token", "private_token", "job_token"];
/// A secret with this place is one of GitLab's.
const GITLAB_HEADER: &str = "private-token";
/// GitLab takes keys under these too. Elsewhere they may be a page's cursor, or part of a link.
const GITLAB_QUERY_NAMES: [&str; 3] = ["token", "feed_token", "rss_token"];

/// The rule `others: deny`, at one destination.
pub(crate) struct ForeignKeyCheck<'a> {
    grants: &'a TaskSecrets,
    /// The secrets that ask for it.
    strict: Vec<&'a TaskSecret>,
}

impl<'a> ForeignKeyCheck<'a> {
    /// `None` if any credential may go there. Paths do not count: an account spans its host.
    pub(crate) fn at(
        destination: &Destination,
        grants: &'a TaskSecrets,
    ) -> Option<ForeignKeyCheck<'a>> {
        let is_strict = |grant: &&TaskSecret| {
            !grant.spec.others_allowed() && grant.spec.covers_destination(destination)
        };
        let strict: Vec<_> = grants.near(&destination.host).filter(is_strict).collect();
        (!strict.is_empty()).then_some(ForeignKeyCheck { grants, strict })
    }

    /// The declared places that it watches, beside the usual ones.
    pub(crate) fn places(&self) -> impl Iterator<Item = &'a Place> {
        self.strict.iter().flat_map(|grant| grant.spec.places())
    }

    /// Refuses a foreign credential in the headers or the URL.
    pub(crate) fn check_head(&self, request: &Request) -> Result<(), Refusal> {
        for (name, value) in request.headers() {
            let is_replaced = || {
                name == AUTHORIZATION && ownership::is_own_signature(self.grants, value.as_bytes())
            };
            if name != COOKIE && self.watches_header(name) && !is_replaced() {
                self.check(Some(value.as_bytes()), "header", name.as_str())?;
            }
        }
        if let Some(query) = request.query() {
            let declared = self.places().filter_map(|place| match place {
                Place::Query(name) => Some(name.as_str()),
                _ => None,
            });
            let is_gitlab =
                self.places().any(|it| matches!(it, Place::Header(h) if h == GITLAB_HEADER));
            let gitlab = GITLAB_QUERY_NAMES.into_iter().filter(|_| is_gitlab);
            for name in declared.chain(CREDENTIAL_QUERY_NAMES).chain(gitlab) {
                for field in urlencoded::fields(query.as_bytes(), name, Reading::Any)? {
                    self.check(field.value.as_deref(), "query field", name)?;
                }
            }
            let signs = self.strict.iter().any(|grant| grant.spec.signing().is_some());
            for name in sigv4::KEY_FIELDS.into_iter().filter(|_| signs) {
                for field in urlencoded::fields(query.as_bytes(), name, Reading::Any)? {
                    self.check(field.value.as_deref().map(sigv4::key_id), "query field", name)?;
                }
            }
        }
        for place in self.places() {
            if let Place::Path(template) = place {
                for filling in template.fillings(request.path()) {
                    self.check(Some(filling.as_bytes()), "key in the", "path")?;
                }
            }
        }
        Ok(())
    }

    /// Refuses a value in a watched place that is not the task's own. `None` is one that is not text.
    pub(crate) fn check(
        &self,
        value: Option<&[u8]>,
        kind: &str,
        name: &str,
    ) -> Result<(), Refusal> {
        if value.is_some_and(|value| ownership::is_own(self.grants, value)) {
            return Ok(());
        }
        let names: Vec<&str> = self.strict.iter().map(|grant| &**grant.spec.name()).collect();
        let is_mutual_tls = self.strict.iter().all(|grant| grant.spec.is_client_certificate());
        let detail = format!(
            "the {kind} {name} is not a placeholder of this task, and this host takes only {}{}",
            names.join(" or "),
            if is_mutual_tls { ", unless that has `others: allow`" } else { "" }
        );
        Err(Refusal::new(Reason::ForeignCredential, detail))
    }

    /// Drops cookies, except placeholders where the `Cookie` header is a secret's place.
    pub(crate) fn drop_cookies(&self, headers: &mut HeaderMap) {
        let mut kept = None;
        if self.watches_header(&COOKIE) {
            let is_placeholder = |cookie: &&[u8]| {
                let value = cookie.splitn(2, |&byte| byte == b'=').last();
                self.grants.iter().any(|grant| value == Some(grant.placeholder.as_bytes()))
            };
            let lists = headers.get_all(COOKIE).into_iter().map(HeaderValue::as_bytes);
            let cookies = lists.flat_map(|list| list.split(|&byte| byte == b';'));
            let own: Vec<_> = cookies.map(<[u8]>::trim_ascii).filter(is_placeholder).collect();
            kept =
                HeaderValue::from_bytes(&own.join(&b"; "[..])).ok().filter(|own| !own.is_empty());
        }
        match kept {
            Some(kept) => headers.insert(COOKIE, kept),
            None => headers.remove(COOKIE),
        };
    }

    fn watches_header(&self, name: &HeaderName) -> bool {
        // CGI-style servers read `x_api_key` as `x-api-key`.
        let fold = |byte| if byte == b'_' { b'-' } else { byte };
        let is_name = |watched: &str| {
            watched.len() == name.as_str().len()
                && watched.bytes().map(fold).eq(name.as_str().bytes().map(fold))
        };
        CREDENTIAL_HEADERS.into_iter().any(is_name)
            || self.places().any(|place| matches!(place, Place::Header(h) if is_name(h.as_str())))
    }
}
