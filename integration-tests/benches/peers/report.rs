//! The samples, and their two tables in Markdown.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use lazaret_integration_tests::World;
use lazaret_integration_tests::load::{confidence_interval, estimate, median};

use crate::contender::Contender::{self, Guarded, LargePolicy, Lazaret, Nono};
use crate::measure::Figure;

type Series = (Figure, Contender);

/// A figure's name, with the goal and the most that is acceptable where it has them.
type Target = (&'static str, Option<[f64; 2]>);

const AGAINST_THE_BEST: [(Figure, Target); 9] = [
    (Figure::Request, ("CPU for a keep-alive request", Some([0.7, 0.9]))),
    (Figure::Http2, ("The same over HTTP/2", Some([0.7, 0.9]))),
    (Figure::RequestOnTwoCores, ("The same on two cores", Some([0.7, 1.0]))),
    (Figure::Paused, ("The same after a pause", None)),
    (Figure::Connection, ("CPU for a new connection", Some([0.4, 0.7]))),
    (Figure::Download, ("CPU for a GB downloaded", Some([0.6, 0.8]))),
    (Figure::Chat, ("CPU for a long prompt and its streamed answer", None)),
    (Figure::TailLatency, ("Added p99 latency", Some([0.8, 1.1]))),
    (Figure::Idle, ("Memory for an idle connection", Some([1.0, 1.3]))),
];
const GUARDED_CHAT: Target = ("The same, with the prompt checked and the tokens counted", None);
const REST: Target = ("Resident memory at rest", Some([20.0, 20.0]));
const START: Target = ("`lazaret run -- true`", Some([2.0, 3.0]));
const AGENT_START: Target = ("A second start of `lazaret agent`, 50,000 files", Some([2.0, 3.0]));
const SCALE: Target = ("CPU for a request, large policy", Some([1.1, 1.3]));

/// With fewer, no range holds the median with 95% confidence.
const FEWEST_ROUNDS: usize = 6;

pub(crate) struct Results {
    setting: String,
    /// One for each round.
    samples: BTreeMap<Series, Vec<f64>>,
}

impl Results {
    pub(crate) fn new(world: &World, contenders: &[Contender], rounds: u16) -> Self {
        let cpus = world.read("/proc/cpuinfo");
        let mut models = cpus.lines().filter_map(|line| line.strip_prefix("model name"));
        let model = models.next().unwrap_or("unnamed").trim_start_matches(['\t', ' ', ':']);
        let cores = cpus.lines().filter(|line| line.starts_with("processor")).count();
        let kernel = world.read("/proc/sys/kernel/osrelease");
        let programs = contenders.iter().filter(|&&it| it == Lazaret || !it.is_lazaret());
        let versions: Vec<_> =
            programs.map(|one| format!("{} {}", one.name(), one.version(world))).collect();
        let range = match usize::from(rounds) {
            ..FEWEST_ROUNDS => "the lowest and highest",
            _ => "their 95% confidence intervals",
        };
        let setting = format!(
            "{}. {cores} cores, {model}, Linux {}.\nMedians of {rounds} rounds, with {range}.",
            versions.join(", "),
            kernel.trim(),
        );
        Self { setting, samples: BTreeMap::new() }
    }

    pub(crate) fn add(&mut self, contender: Contender, figures: Vec<(Figure, f64)>) {
        for (figure, value) in figures {
            self.samples.entry((figure, contender)).or_default().push(value);
        }
    }

    fn figures(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let (rows, columns): (BTreeSet<_>, BTreeSet<_>) = self.samples.keys().copied().unzip();
        let names: Vec<_> = columns.iter().map(|contender| contender.name()).collect();
        writeln!(out, "| | {} |\n|---|{}", names.join(" | "), "---|".repeat(names.len()))?;
        for figure in rows {
            let series = columns.iter().map(|&contender| self.samples.get(&(figure, contender)));
            let cells: Vec<_> =
                series.map(|series| series.map_or(String::new(), |s| estimate(s, ""))).collect();
            writeln!(out, "| {} | {} |", figure.label(), cells.join(" | "))?;
        }
        Ok(())
    }

    fn targets(&self, out: &mut fmt::Formatter) -> fmt::Result {
        writeln!(out, "| measure | against | Lazaret | goal | at most | result |")?;
        writeln!(out, "|---|---|---|---|---|---|")?;
        for (figure, target) in AGAINST_THE_BEST {
            let median_of = |peer| Some((peer, median(self.samples.get(&(figure, peer))?)));
            let peers = Contender::REFERENCES.into_iter().filter_map(median_of);
            if let Some((best, _)) = peers.min_by(|a, b| a.1.total_cmp(&b.1)) {
                let ratios = self.ratios((figure, Lazaret), (figure, best));
                target_row(out, target, best.name(), ratios, "×")?;
                if figure == Figure::Chat {
                    let ratios = self.ratios((figure, Guarded), (figure, best));
                    target_row(out, GUARDED_CHAT, best.name(), ratios, "×")?;
                }
            }
        }
        let connection = self.ratios((Figure::Connection, Lazaret), (Figure::Connection, Nono));
        target_row(out, ("CPU for a new connection", None), "nono", connection, "×")?;
        target_row(out, REST, "", self.samples.get(&(Figure::Rest, Lazaret)).cloned(), " MiB")?;
        let start = self.ratios((Figure::Start, Lazaret), (Figure::BubblewrapStart, Lazaret));
        target_row(out, START, "bubblewrap", start, "×")?;
        let start = self.ratios((Figure::AgentStart, Lazaret), (Figure::GitStatus, Lazaret));
        target_row(out, AGENT_START, "`git status`", start, "×")?;
        let scale = self.ratios((Figure::Request, LargePolicy), (Figure::Request, Lazaret));
        target_row(out, SCALE, "one rule, task and secret", scale, "×")
    }

    /// Round by round, since a machine's speed drifts between rounds.
    fn ratios(&self, ours: Series, theirs: Series) -> Option<Vec<f64>> {
        let pairs = self.samples.get(&ours)?.iter().zip(self.samples.get(&theirs)?);
        Some(pairs.map(|(ours, theirs)| ours / theirs).collect())
    }
}

impl fmt::Display for Results {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        writeln!(out, "{}\n", self.setting)?;
        self.targets(out)?;
        writeln!(out)?;
        self.figures(out)
    }
}

fn target_row(
    out: &mut fmt::Formatter,
    (name, bounds): Target,
    against: &str,
    values: Option<Vec<f64>>,
    unit: &str,
) -> fmt::Result {
    let Some(values) = values else { return Ok(()) };
    write!(out, "| {name} | {against} | {} |", estimate(&values, unit))?;
    let Some([goal, most]) = bounds else { return writeln!(out, " | | |") };
    let result = match confidence_interval(&values) {
        _ if values.len() < FEWEST_ROUNDS => "too few rounds",
        [_, high] if high <= goal => "goal met",
        [_, high] if high <= most => "acceptable",
        [low, _] if low <= most => "at the bound",
        _ => "**missed**",
    };
    writeln!(out, " {goal}{unit} | {most}{unit} | {result} |")
}
