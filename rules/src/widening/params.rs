//! Which values a task takes, and what its sandboxes may use together.

use super::Findings;
use super::sandbox::raised_limits;
use crate::{Limits, Task};

pub(super) fn compare(new: &Task, old: &Task, findings: &mut Findings) {
    for param in new.params() {
        let before = old.params().iter().find(|it| it.name() == param.name());
        if before.is_none_or(|before| before.expression() != param.expression()) {
            findings.add(format_args!("now takes the parameter {param}"));
        }
    }
    for before in old.shared_limits().iter() {
        let same_groups = || new.shared_limits().iter().filter(|it| it.by == before.by);
        for name in raised_limits(&Limits::default(), &before.limits) {
            let holds = same_groups().any(|it| {
                (name == "rate" || it.per == before.per)
                    && !raised_limits(&it.limits, &before.limits).contains(&name)
            });
            if !holds {
                let by = before.by.join(" and ");
                findings.add(format_args!("has a higher `{name}` limit for each {by}, or none"));
            }
        }
    }
}
