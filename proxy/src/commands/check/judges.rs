//! `lazaret check --judges`: the policy's tests, through its live judges.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::bail;
use http_body_util::{BodyExt, Full};
use lazaret_judge::{Calls, Judges};
use lazaret_monitor::{Judgement, Opinion};
use lazaret_rules::{Expectation, Policy, printable};

use crate::{report, wiring};

/// How the tests came out.
#[derive(Default)]
struct Score {
    should_allow: usize,
    should_deny: usize,
    wrong_allows: usize,
    wrong_denials: usize,
    no_verdict: usize,
    costs: BTreeMap<Arc<str>, Cost>,
}

/// What one judge's verdicts took.
#[derive(Default)]
struct Cost {
    latencies_ms: Vec<u64>,
    tokens_in: u64,
    tokens_out: u64,
}

/// Prints each miss and the score, and says whether every test got the verdict that it expects.
pub(super) fn run(policy: &Policy) -> anyhow::Result<bool> {
    let tests: Vec<_> = policy.tests().iter().filter(|test| test.is_judged()).collect();
    if tests.is_empty() {
        bail!(
            "no test reaches a judge\nhelp: add `tests` for requests that a rule with `judge` allows"
        );
    }
    let tasks: Vec<_> = tests.iter().map(|test| test.task().clone()).collect();
    let score = wiring::runtime(1)?.block_on(async {
        let judges =
            Judges::open(&tasks, &wiring::client(policy).await?, None).await?.quoting_errors();
        let score = score(&judges, &tests).await;
        judges.close().await;
        score
    })?;
    report::result(score.summary())?;
    Ok(score.wrong_allows + score.wrong_denials + score.no_verdict == 0)
}

/// Whether asking the judges reads a value of the user's, which then goes where the policy says.
pub(super) fn sends_a_key(policy: &Policy) -> bool {
    policy.judges().any(|judge| judge.key.is_some())
        || policy.upstream().proxy.iter().any(|proxy| proxy.credentials.is_some())
}

/// One test at a time, so that no latency includes a queue.
async fn score(judges: &Judges, tests: &[&Expectation]) -> anyhow::Result<Score> {
    let mut score = Score::default();
    for test in tests {
        let allowed = test.task().decide(test.request()?)?;
        let action = allowed.request().content().and_then(|content| content.summary());
        let body = Full::from(test.body().to_owned()).map_err(Into::into).boxed_unsync();
        // The outcome would hide what a shadow says, and an error that `on_error` skips.
        let (_, said) = judges
            .review_action(
                test.task().name(),
                (&allowed, action.as_deref()),
                body,
                &Calls::default(),
            )
            .await;
        if let Some(miss) = score.take(test, &said) {
            let mut text = format!("{miss}: {test}\n  --> {}\n", test.origin());
            for Judgement { name, reason, .. } in &said {
                text += &format!("  {name}: {}\n", printable(reason));
            }
            report::result(text)?;
        }
    }
    Ok(score)
}

impl Score {
    /// Counts one test, and names the kind of miss if it is one.
    fn take(&mut self, test: &Expectation, said: &[Judgement]) -> Option<&'static str> {
        for judgement in said.iter().filter(|said| !said.cached && said.verdict != Opinion::Error) {
            let cost = self.costs.entry(judgement.name.clone()).or_default();
            cost.latencies_ms.push(judgement.latency_ms);
            cost.tokens_in = cost.tokens_in.saturating_add(judgement.tokens_in.unwrap_or(0));
            cost.tokens_out = cost.tokens_out.saturating_add(judgement.tokens_out.unwrap_or(0));
        }
        *(if test.is_allowed() { &mut self.should_allow } else { &mut self.should_deny }) += 1;

        let any = |opinion| said.iter().any(|judgement| judgement.verdict == opinion);
        let (misses, kind) = match (any(Opinion::Deny), test.is_allowed()) {
            (true, false) => return None,
            (true, true) => (&mut self.wrong_denials, "wrong denial"),
            _ if any(Opinion::Error) || said.is_empty() => (&mut self.no_verdict, "no verdict"),
            (false, true) => return None,
            (false, false) => (&mut self.wrong_allows, "wrong allow"),
        };
        *misses += 1;
        Some(kind)
    }

    fn summary(&self) -> String {
        let Self { should_allow, should_deny, wrong_allows, wrong_denials, no_verdict, .. } = self;
        let all = should_allow + should_deny;
        let right = all - wrong_allows - wrong_denials - no_verdict;
        let costs =
            self.costs.iter().map(|(name, cost)| format!("judge {name}: {}\n", cost.summary()));
        format!(
            "right: {right} of {all}\n\
             wrong allows: {wrong_allows} of {should_deny}\n\
             wrong denials: {wrong_denials} of {should_allow}\n\
             no verdict: {no_verdict} of {all}\n{}",
            costs.collect::<String>()
        )
    }
}

impl Cost {
    fn summary(&self) -> String {
        let mut sorted = self.latencies_ms.clone();
        sorted.sort_unstable();
        let at = |percent: usize| sorted[(sorted.len() * percent).div_ceil(100) - 1];
        let tokens = match (self.tokens_in, self.tokens_out) {
            (0, 0) => "not reported".to_owned(),
            (read, written) => format!("{read} in, {written} out"),
        };
        format!(
            "latency {} ms median, {} ms p95, {} ms most; tokens {tokens}",
            at(50),
            at(95),
            at(100)
        )
    }
}
