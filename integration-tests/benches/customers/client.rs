//! A control plane and its jobs. Both outlive a replica.

use std::net::TcpStream;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use lazaret_integration_tests::load::{Caller, HOST, customer_key};
use lazaret_integration_tests::{Answer, Wire};
use serde_json::{Value, json};

use crate::fleet::{ADMIN_TOKEN, Addresses, Fleet, Task, customer};

pub(crate) const WORKERS: usize = 32;
const RETRY_AFTER: Duration = Duration::from_millis(20);

/// Calls one replica, and the next if that fails.
pub(crate) struct ControlPlane<'f> {
    fleet: &'f Fleet<'f>,
    replicas: Vec<Addresses>,
    wire: Option<Wire>,
}

pub(crate) struct Job {
    pub(crate) id: String,
    customer: String,
    /// The whole `Proxy-Authorization` line.
    token: String,
    placeholder: String,
    roots: String,
}

impl<'f> ControlPlane<'f> {
    pub(crate) fn new(fleet: &'f Fleet, replicas: &[Addresses]) -> Self {
        Self { fleet, replicas: replicas.into(), wire: None }
    }

    /// The sandbox for this `Idempotency-Key`.
    pub(crate) fn create(&mut self, number: u32, key: &str) -> Job {
        let is_fixed = self.fleet.task == Task::Fixed;
        let customer = customer(if is_fixed { 0 } else { number });
        let params = if is_fixed { json!({}) } else { json!({"customer": customer}) };
        let wish = json!({"task": "job", "params": params, "labels": {"job": key}, "ttl": "2h"});
        let created = self.call("POST sandboxes", &format!("Idempotency-Key: {key}\r\n"), &wish);
        let variable = |name| created["env"][name].as_str().expect("a variable");
        let url = variable("HTTPS_PROXY").trim_start_matches("http://");
        let credentials = BASE64_STANDARD.encode(url.rsplit_once('@').expect("a token").0);
        Job {
            id: variable("LAZARET_SANDBOX").into(),
            customer,
            token: format!("Proxy-Authorization: Basic {credentials}\r\n"),
            placeholder: variable("KEY").into(),
            roots: self.fleet.roots.clone(),
        }
    }

    pub(crate) fn delete(&mut self, job: &Job) {
        self.call(&format!("DELETE sandboxes/{}", job.id), "", &Value::Null);
    }

    /// Repeats a call until a replica has answered, and Valkey has the change.
    pub(crate) fn call(&mut self, route: &str, headers: &str, body: &Value) -> Value {
        let body = if body.is_null() { String::new() } else { body.to_string() };
        let route = route.replace(' ', " /v1/");
        loop {
            let address = self.replicas[0].admin;
            let request = format!(
                "{route} HTTP/1.1\r\nHost: {address}\r\nAuthorization: Bearer {ADMIN_TOKEN}\r\n\
                 {headers}Content-Length: {}\r\n\r\n{body}",
                body.len()
            );
            let wire =
                self.wire.take().or_else(|| TcpStream::connect(address).ok().map(Wire::from));
            if let Some(mut wire) = wire {
                let answer = wire.exchange(request);
                if !matches!(answer.status, 0 | 503) && answer.error.is_none() {
                    assert!(answer.status < 300, "{route}: {}", answer.text());
                    if answer.json()["shared"] != false {
                        self.wire = Some(wire);
                        return answer.json();
                    }
                }
            }
            self.replicas.rotate_left(1);
            std::thread::sleep(RETRY_AFTER);
        }
    }
}

impl Job {
    /// Asks the origin to echo the customer's key, on a new connection. `None` if the replica is down.
    pub(crate) fn request(&self, at: Addresses) -> Option<Answer> {
        let mut wire = Wire::from(TcpStream::connect(at.proxy).ok()?);
        wire.send(format!("CONNECT {HOST}:443 HTTP/1.1\r\nHost: {HOST}:443\r\n{}\r\n", self.token));
        let mut answer = wire.response_head();
        if answer.status == 200 {
            let (name, key) = (&self.customer, &self.placeholder);
            answer = wire.tls(HOST, &self.roots, &["http/1.1"]).ok()?.exchange(format!(
                "GET /customer/{name} HTTP/1.1\r\nHost: {HOST}\r\nAuthorization: Bearer {key}\r\n\r\n"
            ));
        }
        Some(answer).filter(|answer| answer.status != 0 && answer.error.is_none())
    }

    /// Whether the origin got this customer's key, and the job got it back masked.
    pub(crate) fn is_served(&self, answer: &Answer) -> bool {
        answer.status == 200 && answer.text() == "*".repeat(customer_key(&self.customer).len())
    }

    pub(crate) fn must_work(&self, at: Addresses) {
        let answer = self.request(at).expect("an answer");
        assert!(self.is_served(&answer), "{} {}", answer.status, answer.text());
    }

    pub(crate) fn caller(&self, at: Addresses) -> Caller {
        Caller::new(at.proxy, &self.roots, &self.placeholder).tunnelled(&self.token)
    }
}

/// Has many workers, which begin at different replicas, do the `work` for each number.
pub(crate) fn in_parallel(
    fleet: &Fleet,
    replicas: &[Addresses],
    numbers: std::ops::Range<u32>,
    work: impl Fn(&mut ControlPlane, u32) -> bool + Sync,
) {
    let next = AtomicU32::new(numbers.start);
    std::thread::scope(|scope| {
        for worker in 0..WORKERS {
            let (mut plane, next, work) = (ControlPlane::new(fleet, replicas), &next, &work);
            plane.replicas.rotate_left(worker % replicas.len());
            let take = move || Some(next.fetch_add(1, Ordering::Relaxed));
            let numbers = std::iter::from_fn(take).take_while(|number| *number < numbers.end);
            scope.spawn(move || numbers.take_while(|number| work(&mut plane, *number)).count());
        }
    });
}

/// Gives each customer a sandbox that stays, and a request at each replica.
pub(crate) fn serve_all(fleet: &Fleet, replicas: &[Addresses], customers: u32) {
    in_parallel(fleet, replicas, 0..customers, |plane, number| {
        let job = plane.create(number, &format!("first-{number}"));
        replicas.iter().for_each(|at| job.must_work(*at));
        true
    });
}
