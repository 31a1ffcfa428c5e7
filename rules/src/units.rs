//! Durations, sizes, rates and money as people write them.

use std::fmt;
use std::num::NonZeroU32;
use std::time::Duration;

/// Keeps `now + duration` far from overflow.
const MAX_DURATION: Duration = Duration::from_secs(10 * 365 * 86_400);
const MAX_RATE_COUNT: u32 = 1_000_000;
const MAX_RATE_PERIOD: Duration = Duration::from_secs(7 * 86_400);
/// Limiters count the time to refill in nanoseconds, in 64 bits.
const MAX_REFILL: Duration = MAX_DURATION;

/// A bucket that holds `burst` requests, and refills evenly by `count` in each `per`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Rate {
    /// How many requests are admitted in each period, in the long run.
    pub count: NonZeroU32,
    /// The period.
    pub per: Duration,
    /// How many requests are admitted at once after a pause.
    pub burst: NonZeroU32,
}

impl Rate {
    /// Reads `60/min` or `5/10s`. The burst is the count.
    pub(crate) fn parse(text: &str) -> Result<Self, String> {
        let bad = || format!("`{text}` is not a rate such as 60/min, 10/s or 5/10s");
        let lower = text.to_ascii_lowercase();
        let (count, period) =
            lower.split_once('/').or_else(|| lower.split_once(" per ")).ok_or_else(bad)?;
        let count = count.trim().parse::<NonZeroU32>().map_err(|_| bad())?;
        let per = time_unit(period.trim()).map_or_else(|| parse_duration(period), Ok);
        let per = per.map_err(|_| bad())?;
        if count.get() > MAX_RATE_COUNT {
            return Err(format!("a rate's count is at most {MAX_RATE_COUNT}"));
        }
        if !(Duration::from_millis(1)..=MAX_RATE_PERIOD).contains(&per) {
            return Err("a rate's period is between 1ms and 7d".into());
        }
        Ok(Self { count, per, burst: count })
    }

    /// Whether this never admits more than `other`.
    pub(crate) fn is_within(self, other: Self) -> bool {
        let scaled = |rate: Self, per: Duration| u128::from(rate.count.get()) * per.as_nanos();
        self.burst <= other.burst && scaled(self, other.per) <= scaled(other, self.per)
    }

    /// The same rate with the burst that `text` gives.
    pub(crate) fn with_burst(self, text: &str) -> Result<Self, String> {
        let burst = text.parse::<NonZeroU32>().ok().filter(|burst| burst.get() <= MAX_RATE_COUNT);
        let burst =
            burst.ok_or_else(|| format!("a burst is a whole number from 1 to {MAX_RATE_COUNT}"))?;
        if self.per / self.count.get() * burst.get() > MAX_REFILL {
            return Err("this burst would take over ten years to refill".into());
        }
        Ok(Self { burst, ..self })
    }
}

impl fmt::Display for Rate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match ["s", "min", "h", "day"].into_iter().find(|unit| time_unit(unit) == Some(self.per)) {
            Some(unit) => write!(f, "{}/{unit}", self.count)?,
            None => write!(f, "{}/{:?}", self.count, self.per)?,
        }
        if self.burst == self.count { Ok(()) } else { write!(f, ", burst {}", self.burst) }
    }
}

/// Bytes. They print in the binary unit that divides them, or else in thousands.
#[derive(Clone, Copy, Debug)]
pub struct Size(pub u64);

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let binary = [("GiB", 1 << 30), ("MiB", 1 << 20), ("KiB", 1 << 10)].into_iter();
        let is_whole =
            |&(_, unit): &(&str, u64)| self.0.is_multiple_of(unit) && self.0 / unit < 5000;
        let decimal = [("GB", 1_000_000_000), ("MB", 1_000_000), ("kB", 1000)];
        let mut units = binary.filter(is_whole).chain(decimal);
        let (name, unit) = units.find(|(_, unit)| self.0 >= *unit).unwrap_or(("bytes", 1));
        write!(f, "{} {name}", (self.0 as f64 * 10.0 / unit as f64).round() / 10.0)
    }
}

/// US dollars, in billionths. It prints as `1.25 USD`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Money(pub u64);

impl Money {
    const IN_DOLLAR: f64 = 1e9;
    const MAX_DOLLARS: f64 = 1e6;

    /// Reads `20 USD`, `$0.50` or `20`.
    pub(crate) fn parse(text: &str) -> Result<Self, String> {
        let upper = text.to_ascii_uppercase().replacen("USD", "", 1).replacen("US$", "$", 1);
        match quantity(upper.trim().trim_matches('$').trim()) {
            Some((dollars, "", "")) if dollars <= Self::MAX_DOLLARS => {
                Ok(Self::from_dollars(dollars))
            }
            Some((_, "", "")) => Err(format!("`{text}` is over a million USD")),
            _ => {
                Err(format!("`{text}` is not an amount such as 20 USD or $0.50; only USD is known"))
            }
        }
    }

    /// The nearest amount.
    pub fn from_dollars(dollars: f64) -> Self {
        Self((dollars * Self::IN_DOLLAR).round() as u64)
    }

    /// The amount in dollars.
    pub fn dollars(self) -> f64 {
        self.0 as f64 / Self::IN_DOLLAR
    }
}

impl fmt::Display for Money {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let places = if self.0 == 0 || self.dollars() >= 0.1 { 2 } else { 4 };
        write!(f, "{:.places$} USD", self.dollars())
    }
}

/// Reads `2000000`, `2,000,000`, `2_000_000`, `500k` or `2M`.
pub(crate) fn parse_count(text: &str) -> Result<u64, String> {
    let bad = || format!("`{text}` is not a number such as 2000000, 500k or 2M");
    let mut groups = text.split([',', '_']).skip(1);
    let plain = text.to_ascii_lowercase().replace([',', '_'], "");
    let Some((number, unit, "")) = quantity(&plain) else { return Err(bad()) };
    let units = [("", 1.0), ("tokens", 1.0), ("k", 1e3), ("m", 1e6), ("b", 1e9)];
    let (_, factor) = units.into_iter().find(|(name, _)| *name == unit).ok_or_else(bad)?;
    // `1,5M` and `2.000` mean other numbers in other countries.
    let is_clear = groups.all(|group| group.bytes().take_while(u8::is_ascii_digit).count() == 3)
        && (factor > 1.0 || !text.contains('.'));
    if is_clear && number * factor < 1e15 {
        Ok((number * factor).round() as u64)
    } else {
        Err(bad())
    }
}

/// Reads `30s`, `1.5 h` or `1h30m`. A unit is required, and the result is above zero.
pub fn parse_duration(text: &str) -> Result<Duration, String> {
    let bad = || format!("`{text}` is not a duration such as 500ms, 30s, 5m, 12h or 7d");
    let lower = text.to_ascii_lowercase();
    let mut rest = lower.trim();
    let mut seconds = 0.0;
    while !rest.is_empty() {
        let (number, unit, after) = quantity(rest).ok_or_else(bad)?;
        seconds += number * time_unit(unit).ok_or_else(bad)?.as_secs_f64();
        rest = after;
    }
    match Duration::try_from_secs_f64(seconds) {
        Ok(Duration::ZERO) => Err(format!("a duration must be above zero, and `{text}` is not")),
        Ok(duration) if duration <= MAX_DURATION => Ok(duration),
        _ => Err(format!("`{text}` is longer than ten years")),
    }
}

/// Reads `4096`, `50MiB` or `2 GB`. `kB`, `MB`… count in thousands; `KiB` and a bare `k` in 1024s.
pub fn parse_size(text: &str) -> Result<u64, String> {
    let bad = || format!("`{text}` is not a size such as 4096, 50MiB or 2GB");
    let lower = text.to_ascii_lowercase();
    let Some((number, unit, "")) = quantity(lower.trim()) else { return Err(bad()) };
    let factor = match unit {
        "" | "b" | "byte" | "bytes" if number.fract() == 0.0 => 1.0,
        _ => size_unit(unit).ok_or_else(bad)?,
    };
    let bytes = (number * factor).round();
    if bytes >= u64::MAX as f64 {
        return Err(format!("`{text}` is too large"));
    }
    Ok(bytes as u64)
}

/// Splits off a number and the letters after it.
fn quantity(text: &str) -> Option<(f64, &str, &str)> {
    let after_number = text.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
    let number = text[..text.len() - after_number.len()].parse().ok()?;
    let from_unit = after_number.trim_start();
    let rest = from_unit.trim_start_matches(|c: char| c.is_ascii_alphabetic());
    Some((number, &from_unit[..from_unit.len() - rest.len()], rest.trim_start()))
}

fn time_unit(unit: &str) -> Option<Duration> {
    let millis = match unit {
        "ms" | "millisecond" | "milliseconds" => 1,
        "s" | "sec" | "secs" | "second" | "seconds" => 1_000,
        "m" | "min" | "mins" | "minute" | "minutes" => 60_000,
        "h" | "hr" | "hrs" | "hour" | "hours" => 3_600_000,
        "d" | "day" | "days" => 86_400_000,
        "w" | "week" | "weeks" => 604_800_000,
        _ => return None,
    };
    Some(Duration::from_millis(millis))
}

fn size_unit(unit: &str) -> Option<f64> {
    let (prefix, rest) = unit.split_at_checked(1)?;
    let (_, power) = ["k", "m", "g", "t"].into_iter().zip(1..).find(|(p, _)| *p == prefix)?;
    match rest {
        "b" => Some(1000_f64.powi(power)),
        "" | "i" | "ib" => Some(1024_f64.powi(power)),
        _ => None,
    }
}
