//! Who has been let in, and what they may do.

use std::collections::BTreeSet;
use std::sync::Arc;

use http::Method;
use lazaret_rules::{Permission, Principal};

use super::forbidden;
use crate::Problem;

/// The caller of one request.
#[derive(Clone)]
pub struct Actor {
    name: Arc<str>,
    /// Their rights add up. `None` has them all.
    principals: Option<Arc<[Principal]>>,
}

impl Actor {
    pub(super) fn unlimited(name: &str) -> Self {
        Self { name: name.into(), principals: None }
    }

    pub(super) fn limited(name: Arc<str>, principals: Vec<Principal>) -> Self {
        Self { name, principals: Some(principals.into()) }
    }

    /// What the audit trail calls it.
    pub fn name(&self) -> Arc<str> {
        self.name.clone()
    }

    /// Whether it may do that to a sandbox of this task. `None` stands for a task that is not known.
    pub fn may(&self, permission: Permission, task: Option<&str>) -> bool {
        self.any(|principal| principal.allows(permission, task))
    }

    /// The same, as a 403. That does not name the task, which may be another customer's.
    pub fn check(&self, permission: Permission, task: Option<&str>) -> Result<(), Problem> {
        let why = match task {
            _ if self.may(permission, task) => return Ok(()),
            Some(_) => "for that task",
            None => "for every task, which it takes where the task is not known, or not one",
        };
        Err(forbidden(&format!("{} lacks `{}` {why}", self.name, permission.as_str())))
    }

    /// The tasks to which it is limited in that, unless it is not.
    pub(crate) fn only_tasks(&self, permission: Permission) -> Option<Vec<Arc<str>>> {
        let principals = self.principals.as_ref().filter(|_| !self.may(permission, None))?;
        let able = principals.iter().filter(|principal| principal.may.contains(&permission));
        let tasks = able.flat_map(|principal| principal.tasks.iter().flatten());
        Some(BTreeSet::from_iter(tasks.map(|task| Arc::from(&**task))).into_iter().collect())
    }

    /// Whether it may do anything at all in this task.
    pub(crate) fn knows(&self, task: &str) -> bool {
        Permission::ALL.into_iter().any(|permission| self.may(permission, Some(task)))
    }

    /// What it may do for at least one task.
    pub(crate) fn permissions(&self) -> impl Iterator<Item = Permission> {
        Permission::ALL.into_iter().filter(|it| self.any(|principal| principal.may.contains(it)))
    }

    /// A route that is not listed here is closed to every principal. The handlers check the task.
    pub(crate) fn check_route(&self, method: &Method, route: &str) -> Result<(), Problem> {
        let any_of: &[Permission] = match (method.as_str(), route) {
            _ if self.principals.is_none() => return Ok(()),
            _ if self.permissions().next().is_none() => {
                return Err(forbidden(&format!(
                    "{} is in no group that the policy names",
                    self.name
                )));
            }
            ("GET", "/v1/status" | "/v1/ca") => return Ok(()),
            ("GET", "/v1/sandboxes" | "/v1/sandboxes/{id}" | "/v1/events" | "/v1/traffic") => {
                &[Permission::Read]
            }
            ("GET", "/v1/questions") => &[Permission::Read, Permission::Approve],
            ("GET", "/v1/revocations") => &[Permission::Read, Permission::Revoke],
            ("GET", "/v1/governed") => &[Permission::Read, Permission::Exec],
            ("POST", "/v1/sandboxes") => &[Permission::Create],
            (
                "POST",
                "/v1/sandboxes/{id}/revoke" | "/v1/sandboxes/{id}/reinstate" | "/v1/revocations",
            )
            | ("DELETE", "/v1/sandboxes/{id}" | "/v1/revocations/{id}") => &[Permission::Revoke],
            ("POST", "/v1/questions/{id}/answer") => &[Permission::Approve],
            ("POST", "/v1/reload") => &[Permission::Reload],
            ("POST", "/v1/governed" | "/v1/governed/{id}/exec")
            | ("GET" | "PUT" | "DELETE", "/v1/governed/{id}/files")
            | ("DELETE", "/v1/governed/{id}") => &[Permission::Exec],
            _ => return Err(forbidden("this route needs the admin token")),
        };
        match self.permissions().any(|it| any_of.contains(&it)) {
            true => Ok(()),
            false => Err(forbidden(&format!("{} lacks `{}`", self.name, any_of[0].as_str()))),
        }
    }

    fn any(&self, allows: impl Fn(&Principal) -> bool) -> bool {
        self.principals.as_ref().is_none_or(|principals| principals.iter().any(allows))
    }
}
