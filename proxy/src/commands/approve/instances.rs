//! Every running Lazaret that can be reached, and their pending approvals.

use std::collections::HashSet;
use std::ops::RangeInclusive;
use std::rc::Rc;

use anyhow::{bail, ensure};
use futures_util::future::join_all;
use http::StatusCode;

use super::Args;
use super::admin_client::{AdminClient, ApiError};
use super::approval::{Answer, Approval};
use crate::admin::control;
use lazaret_runner::StateFolder;

const ID_LENGTHS: RangeInclusive<usize> = 4..=26;

pub(super) struct Instances {
    state: StateFolder,
    /// Those of `--admin`. With none, the state folder is searched each time.
    named: Vec<Rc<AdminClient>>,
    /// Those that answered when they were last asked.
    running: Vec<Rc<AdminClient>>,
    has_polled: bool,
    warned: HashSet<String>,
}

impl Instances {
    pub(super) fn new(args: &Args) -> anyhow::Result<Self> {
        let state = args.shared.state()?;
        let named = args.admin.iter().map(|at| AdminClient::named(at, args, &state).map(Rc::new));
        let named = named.collect::<anyhow::Result<_>>()?;
        let (running, warned) = Default::default();
        Ok(Self { state, named, running, has_polled: false, warned })
    }

    /// The held requests, then the refused ones; the oldest of each first.
    pub(super) async fn poll(&mut self) -> anyhow::Result<Vec<(Rc<AdminClient>, Approval)>> {
        let mut clients = self.named.clone();
        if clients.is_empty() {
            clients.extend(
                control::sockets(&self.state)?.into_iter().map(AdminClient::found).map(Rc::new),
            );
        }
        let lists = join_all(clients.iter().map(|client| client.approvals())).await;
        let is_later_poll = std::mem::replace(&mut self.has_polled, true);
        let (mut open, has_answers) = (Vec::new(), lists.iter().any(Result::is_ok));
        self.running.clear();
        for (client, list) in clients.iter().zip(lists) {
            match list {
                Ok(None) => {}
                Ok(Some((approvals, total))) => {
                    self.running.push(client.clone());
                    if total > approvals.len() {
                        self.warn(format!("{client} has more requests than are shown"));
                    }
                    open.extend(approvals.into_iter().map(|approval| (client.clone(), approval)));
                }
                // A stopped run must not hide the others, nor a restart end a watch.
                Err(error) if self.named.is_empty() || is_later_poll || has_answers => {
                    self.warn(format!("{error:#}"));
                }
                Err(error) => return Err(error),
            }
        }
        // Replicas list each other's.
        let mut seen = HashSet::new();
        open.retain(|(_, approval)| seen.insert(approval.id.clone()));
        open.sort_by_key(|(_, approval)| (!approval.held, approval.time));
        Ok(open)
    }

    /// Gives the first of `answers` that fits, in whichever instance has the request.
    pub(super) async fn answer<'a>(
        &mut self,
        id: &str,
        answers: &'a [Answer],
    ) -> anyhow::Result<(Approval, &'a Answer)> {
        let id = self.complete(id).await?;
        // Each is asked: a refusal that was repeated has more ids than the one that is listed.
        for client in &self.running {
            for (index, answer) in answers.iter().enumerate() {
                match client.answer(&id, answer).await {
                    Ok(approval) => return Ok((approval, answer)),
                    Err(error) => match ApiError::status_in(&error) {
                        Some(StatusCode::NOT_FOUND) => break,
                        Some(StatusCode::UNPROCESSABLE_ENTITY) if index + 1 < answers.len() => {}
                        _ => return Err(error),
                    },
                }
            }
        }
        ensure!(!self.running.is_empty(), self.why_empty());
        bail!(
            "no open request has the id {id}: it may have ended, been answered, or be past granting\n\
             help: `lazaret approve --list` shows those that are open"
        )
    }

    /// Ids begin with their time, so it is the end that tells them apart.
    async fn complete(&mut self, id: &str) -> anyhow::Result<String> {
        let ending = id.trim().to_ascii_uppercase();
        ensure!(
            ID_LENGTHS.contains(&ending.len()) && ending.bytes().all(|b| b.is_ascii_alphanumeric()),
            "expected a request's id, or at least its last {} characters",
            ID_LENGTHS.start()
        );
        let ids = self.poll().await?.into_iter().map(|(_, approval)| approval.id);
        let ids: HashSet<_> = ids.filter(|id| id.ends_with(&ending)).collect();
        ensure!(ids.len() <= 1, "{} requests have an id that ends in {ending}", ids.len());
        Ok(ids.into_iter().next().unwrap_or(ending))
    }

    pub(super) fn why_empty(&self) -> String {
        match self.running.len() {
            0 if self.warned.is_empty() => format!(
                "no `run` or `serve` is using {}\nhelp: name another folder with --state, or a gateway with --admin",
                self.state.path().display()
            ),
            _ => "nothing is waiting, and no refusal can be granted".into(),
        }
    }

    fn warn(&mut self, warning: String) {
        if !self.warned.contains(&warning) {
            tracing::warn!("{warning}");
            self.warned.insert(warning);
        }
    }
}
