//! The stages of a request. Their fields are private and each is made only by consuming the one
//! before, so no code outside this file can skip one.

use std::sync::{Arc, OnceLock};

use http::header::CONTENT_TYPE;
use http::request::Parts;
use http::{Method, StatusCode, Version};
use http_body_util::BodyExt;
use hyper::upgrade::OnUpgrade;
use lazaret_net::{Link, ResponseBody, UpstreamProtocol};
use lazaret_rules::{Allowed, Reason, Refusal, Request, Scheme};
use lazaret_vault::{Body, Keyring, Renewal, Swapped};

use super::actions::{self, Case, FollowUp};
use super::admission::{Access, Approved, Counted, Upload};
use super::body::{Reader, RequestBody};
use super::held::{HeldBody, MAX_REQUEST};
use super::refusal::ClientProtocol;
use super::withhold::Withholder;
use super::{Entry, Pipeline, Reply, Response, read_ahead, websocket};
use crate::caller::AllowedBy;
use crate::exchange::Exchange;
use crate::snapshot::Snapshot;

/// A well-formed request.
pub struct Received<'a>(Context<'a>, Request);

/// Its sandbox may use the proxy, and the rules allow it.
pub struct Decided<'a>(Context<'a>, Access<'a>, Allowed);

/// Its head has no misplaced placeholder, and nobody else's key.
pub struct Inspected<'a>(Decided<'a>);

/// It is within the rates and the budgets.
pub struct Admitted<'a>(Context<'a>, Counted<'a>, Allowed);

/// What it does is within `llm`, `push` and `packages`, and in the repository that its rule names.
pub struct Checked<'a>(Admitted<'a>);

/// Its judges have passed this very body, and a person has approved it, wherever a rule asks.
pub struct Cleared<'a>(Context<'a>, Approved<'a>, Allowed, Body);

/// It holds real keys, and the one link that was checked for its destination.
pub struct Sealed<'a> {
    context: Context<'a>,
    keyring: &'a Keyring,
    method: Method,
    link: Link<'a>,
    swapped: Swapped,
    withholder: Option<Withholder>,
    renewal: Option<Box<Renewal<'a>>>,
}

/// The origin's response, in which no real key can reach the sandbox.
pub struct Scrubbed(Response);

/// What stays the same from stage to stage.
struct Context<'a> {
    pipeline: &'a Pipeline,
    snapshot: &'a Snapshot,
    exchange: &'a Arc<Exchange>,
    body: &'a RequestBody,
    version: Version,
    upgrade: Option<OnUpgrade>,
    protocol: &'a OnceLock<Box<ClientProtocol>>,
    /// The body, once something has had to read it.
    held: Option<Box<HeldBody>>,
    follow_up: Option<Box<FollowUp<'a>>>,
}

impl Context<'_> {
    fn has_unread_http1_body(&self) -> bool {
        self.version != Version::HTTP_2 && self.body.exists() && !self.exchange.has_whole_body()
    }

    fn hold_body(&mut self) -> Box<HeldBody> {
        self.held.take().unwrap_or_else(|| {
            let budget = self.pipeline.room_for(&self.exchange.sandbox().account);
            Box::new(HeldBody::new(self.body.lend(self.exchange), budget, MAX_REQUEST))
        })
    }
}

impl<'a> Received<'a> {
    pub(super) fn parse(
        pipeline: &'a Pipeline,
        snapshot: &'a Snapshot,
        exchange: &'a Arc<Exchange>,
        entry: &Entry,
        mut head: Parts,
        (body, protocol): (&'a RequestBody, &'a OnceLock<Box<ClientProtocol>>),
    ) -> Result<Self, Refusal> {
        let (upgrade, version) = (head.extensions.remove::<OnUpgrade>(), head.version);
        lazaret_net::remove_connection_options(&mut head.headers);
        let destination = entry.destination(&head);
        if let Some(destination) = &destination {
            exchange.note(|event| event.set_destination(destination));
        }
        entry.check()?;
        let tunnel = destination.as_ref().filter(|_| entry.is_tunnel());
        let request = Request::parse(tunnel, head, body.exists())?;
        if request.is_websocket() {
            exchange.note(|event| event.websocket = true);
        }
        let (held, follow_up) = (None, None);
        let context = Context {
            pipeline,
            snapshot,
            exchange,
            body,
            version,
            upgrade,
            protocol,
            held,
            follow_up,
        };
        Ok(Self(context, request))
    }

    /// Checks for a revocation, and then asks the rules. It reads the body only if one needs it.
    pub async fn decide(self) -> Result<Decided<'a>, Refusal> {
        let Self(mut context, request) = self;
        let mut access = Access::check(context.snapshot, context.exchange.sandbox())?;
        let task = access.rules();
        if task.needs_body(&request) {
            access.admit_reading(
                context.pipeline,
                context.exchange,
                context.body.declared_size(),
            )?;
            let (mut held, task) = (context.hold_body(), Arc::clone(&task));
            let reading = held.read_with(
                &request,
                &context.exchange.sandbox().account,
                move |request, body| {
                    task.read_content(request, body.as_deref().map_err(Clone::clone));
                },
            );
            Box::pin(reading).await?;
            actions::note_content(&request, context.exchange, context.protocol);
            context.held = Some(held);
        }
        if let Some(spoken) = ClientProtocol::of_head(&task, &request) {
            context.protocol.get_or_init(|| spoken.into());
        }
        let allowed = task.decide(request)?;
        context.exchange.note(|event| event.set_rules(allowed.rules()));
        Ok(Decided(context, access, allowed))
    }
}

impl<'a> Decided<'a> {
    /// Refuses a placeholder that is bound for the wrong place, and a foreign credential.
    pub fn inspect_keys(self) -> Result<Inspected<'a>, Refusal> {
        let Self(_, access, allowed) = &self;
        access.inspect_keys(allowed)?;
        Ok(Inspected(self))
    }
}

impl<'a> Inspected<'a> {
    /// Counts it against the rates and the budgets.
    pub fn admit(self) -> Result<Admitted<'a>, Refusal> {
        let Self(Decided(context, access, allowed)) = self;
        let upload = Upload::Request(allowed.request(), context.body.declared_size());
        let allowed_by = Some(AllowedBy::Request(allowed.summary()));
        let counted = access.count(
            context.pipeline,
            context.exchange,
            allowed.rules(),
            upload,
            allowed_by,
        )?;
        Ok(Admitted(context, counted, allowed))
    }
}

impl<'a> Admitted<'a> {
    /// Checks what it does, wherever the policy looks at more than its URL.
    pub async fn check_action(mut self) -> Result<Checked<'a>, Refusal> {
        let Self(context, counted, allowed) = &mut self;
        if let Some(checks) = allowed.take_checks() {
            let mut body = context.hold_body();
            let Context { pipeline, snapshot, exchange, protocol, .. } = *context;
            let case = Case { pipeline, snapshot, grant: counted.grant(), exchange, protocol };
            // Boxed, so that ordinary requests do not carry its size.
            context.follow_up = Some(Box::pin(case.check(checks, allowed, &mut body)).await?);
            context.held = Some(body);
        }
        Ok(Checked(self))
    }
}

impl<'a> Checked<'a> {
    /// Asks the judges, and then a person. A call to a model then waits for room in the budgets.
    pub async fn review(self) -> Result<Cleared<'a>, Refusal> {
        let Self(Admitted(mut context, counted, allowed)) = self;
        let held = context.held.take().map(|held| held.into_body());
        let mut body = held.unwrap_or_else(|| context.body.lend(context.exchange));
        if allowed.rules().iter().any(|rule| rule.judge().is_some()) {
            // Boxed, so that requests with no judge do not carry its size.
            body = Box::pin(judge(context.snapshot, context.exchange, &allowed, body)).await?;
        }
        let reads_ahead = counted.asks() && context.has_unread_http1_body();
        let approval = counted.approve(allowed.request().query());
        let approved = if reads_ahead {
            let room =
                context.exchange.sandbox().account.read_ahead.and(&context.pipeline.read_ahead);
            let approved;
            (approved, body) = Box::pin(read_ahead::while_waiting(body, room, approval)).await?;
            approved
        } else {
            approval.await?
        };
        if let Some(follow_up) = &mut context.follow_up {
            Box::pin(follow_up.reserve()).await?;
        }
        if context.body.exists() {
            // The sweep passes over a body that is whole, which goes out at once.
            if !context.pipeline.policy.load().is_same_policy(context.snapshot) {
                let sandbox = context.exchange.sandbox();
                let current = sandbox.snapshot(&context.pipeline.policy);
                sandbox
                    .rules(current.grant(sandbox.scope())?)
                    .recheck_unsent(&allowed.summary())?;
            }
        }
        Ok(Cleared(context, approved, allowed, body))
    }
}

impl<'a> Cleared<'a> {
    /// Gets a verified connection, and only then puts the real keys in.
    pub async fn connect_and_swap(self) -> Result<Sealed<'a>, Refusal> {
        let Self(context, approved, allowed, mut body) = self;
        let (account, request) = (&context.exchange.sandbox().account, allowed.request());
        let (protocol, method) =
            (upstream_protocol(request, context.version), request.method().clone());
        let keyring = approved.keyring();
        keyring.load_for(&allowed).await;
        let (shown, certificate) = keyring.certificate_for(request)?.unzip();
        let link = approved
            .net()
            .connect_showing(&account.pool, allowed.route(), protocol, certificate)
            .await?;
        context.exchange.set_peer(link.peer());
        context.body.pass_to(Reader::Swap);
        let withheld = allowed.withheld().cloned();
        let mut renewal = None;
        if keyring.has_captures() {
            renewal = Box::pin(keyring.begin_renewal(&allowed, &mut body)).await?.map(Box::new);
        }
        let mut swapped = keyring.swap_within(allowed, body, &account.buffers).await?;
        renewal.iter().try_for_each(|renewal| renewal.prepare(&mut swapped))?;
        swapped.secrets.extend(shown);
        context.exchange.set_secrets(std::mem::take(&mut swapped.secrets));
        let withholder = withheld.map(|it| Withholder::prepare(it, swapped.request.headers_mut()));
        Ok(Sealed { context, keyring, method, link, swapped, withholder, renewal })
    }
}

impl Sealed<'_> {
    /// Sends it, and puts the scrubber on the response.
    pub async fn send(self) -> Result<Scrubbed, Refusal> {
        let Self { context, keyring, method, link, swapped, withholder, renewal } = self;
        let Context { pipeline, exchange, body, upgrade, mut follow_up, .. } = context;
        let Swapped { request, scrubber, receipt, .. } = swapped;
        body.pass_to(Reader::Origin);
        follow_up.iter_mut().for_each(|follow_up| follow_up.mark_sent());
        let mut response = match renewal {
            None => received(link.send(request).await?, exchange),
            Some(renewal) => {
                // The issuer takes the old token back, so losing its answer would end the login.
                let _uninterrupted = exchange.defer_cut();
                let sending = async { Ok(received(link.send(request).await?, exchange)) };
                Box::pin(renewal.finish(sending)).await?
            }
        };
        if let Some(scrubber) = &scrubber {
            response = scrubber.response(response, &method)?;
        }
        if let Some(withholder) = withholder {
            response = withholder.response(response)?;
        }
        exchange.note(|event| {
            event.status = Some(response.status().as_u16());
            keyring.answered(receipt, response.status(), &event.secrets);
        });
        if response.status() == StatusCode::SWITCHING_PROTOCOLS {
            let socket = follow_up.and_then(|follow_up| follow_up.socket);
            let relay =
                websocket::relay(exchange.clone(), upgrade, &mut response, scrubber, socket);
            pipeline.connections.spawn(relay);
            return Ok(Scrubbed(response.map(|_| Reply::default())));
        }
        if let Some(follow_up) = follow_up {
            response = Box::pin(follow_up.response(response)).await?;
        }
        Ok(Scrubbed(response.map(|body| Reply::relaying(body, exchange))))
    }
}

impl Scrubbed {
    pub(super) fn into_response(self) -> Response {
        self.0
    }
}

fn received(response: http::Response<ResponseBody>, exchange: &Exchange) -> http::Response<Body> {
    // The request may have been sent again, on another connection.
    exchange.set_peer(response.body().peer());
    response.map(|body| body.map_err(Into::into).boxed_unsync())
}

async fn judge(
    snapshot: &Snapshot,
    exchange: &Exchange,
    allowed: &Allowed,
    body: Body,
) -> Result<Body, Refusal> {
    let sandbox = exchange.sandbox();
    let is_binding = allowed.rules().iter().filter_map(|rule| rule.judge()).any(|j| !j.shadow);
    let action = exchange.note(|event| event.action_summary.clone());
    let request = (allowed, action.as_deref());
    let review =
        snapshot.judges.review_action(sandbox.scope(), request, body, &sandbox.account.calls);
    let (outcome, judgements) = if is_binding {
        let detail = "the request ended before its judge had answered";
        let earlier = exchange.note(|event| event.detail.replace("waiting for a judge".into()));
        let reviewed =
            exchange.awaiting(review, Refusal::new(Reason::JudgeUnavailable, detail)).await;
        exchange.note(|event| event.detail = earlier);
        reviewed
    } else {
        review.await
    };
    exchange.note(|event| event.judges = judgements);
    outcome
}

fn upstream_protocol(request: &Request, version: Version) -> UpstreamProtocol {
    let content_type = request.headers().get(CONTENT_TYPE).map(|value| value.as_bytes());
    let is_grpc = content_type.is_some_and(|value| value.starts_with(b"application/grpc"));
    if request.is_websocket() {
        UpstreamProtocol::WebSocket
    } else if is_grpc && version == Version::HTTP_2 && request.destination().scheme == Scheme::Http
    {
        UpstreamProtocol::PlainHttp2
    } else {
        UpstreamProtocol::Any
    }
}
