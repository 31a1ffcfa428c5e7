//! Lazaret's events, its audit trail, and the detectors that watch them.
//!
//! This crate cannot name a secret's type, so it cannot log one.

mod detectors;
mod event;
mod export;
mod judgement;
mod trace;
mod trail;

pub use detectors::{Alert, Detectors, Gauge, Usage, UsageDetectors, is_noteworthy, is_probe};
pub use event::{Event, EventId, Kind, Verdict, likely_scheme};
pub use export::{Exporter, Receiver};
pub use judgement::{Judgement, Opinion};
pub use trace::Trace;
pub use trail::*;

/// The former name of [`Detectors`].
#[deprecated = "use `Detectors`"]
pub type Watch = Detectors;

/// The former name of [`UsageDetectors`].
#[deprecated = "use `UsageDetectors`"]
pub type UsageWatch = UsageDetectors;
