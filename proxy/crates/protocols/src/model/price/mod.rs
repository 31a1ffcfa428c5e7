//! What tokens cost.

mod table;
#[cfg(test)]
mod tests;

use super::Usage;

/// Trillionths of a USD for a token of input, of output, read from a cache, written to one, and
/// written to one for long. Whole numbers keep sums exact.
type Rates = [u64; 5];

/// The price of one model's tokens.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Price {
    rates: Rates,
    /// These hold for the whole call once its input is over `long_input`.
    long_rates: Rates,
    long_input: u64,
}

impl Price {
    /// In USD for a million tokens. A missing cache price is the input price.
    pub fn new(input: f64, output: f64, cache_read: Option<f64>, cache_write: Option<f64>) -> Self {
        let (read, write) = (cache_read.unwrap_or(input), cache_write.unwrap_or(input));
        let rates = [input, output, read, write, write].map(rate);
        Self { rates, long_rates: rates, long_input: u64::MAX }
    }

    /// The list price of a text or embedding model, in any provider's spelling, for a
    /// [`tier`](super::Call::tier) of service. `None` if either is unknown.
    pub fn builtin(model: &str, tier: Option<&str>) -> Option<Self> {
        table::price(model, tier)
    }

    /// In billionths of a USD, rounded up. It saturates.
    pub fn cost(&self, usage: &Usage) -> u64 {
        let Usage { input, output, cache_read, cache_write, cache_write_long } = *usage;
        let plain = input.saturating_sub(cache_read).saturating_sub(cache_write);
        let brief = cache_write.saturating_sub(cache_write_long);
        let tokens = [plain, output, cache_read, brief, cache_write_long];
        let costs = tokens.iter().zip(self.rates_at(input));
        let costs = costs.map(|(tokens, rate)| u128::from(*tokens) * u128::from(rate));
        costs.fold(0, u128::saturating_add).div_ceil(1000).try_into().unwrap_or(u64::MAX)
    }

    /// Whether no usage costs less at this price than at `other`. Of two prices, neither may be.
    pub fn is_at_least(&self, other: &Self) -> bool {
        let inputs = [0, self.long_input.saturating_add(1), other.long_input.saturating_add(1)];
        let pairs = |input| self.rates_at(input).into_iter().zip(other.rates_at(input));
        inputs.into_iter().flat_map(pairs).all(|(own, others)| own >= others)
    }

    fn rates_at(&self, input: u64) -> Rates {
        if input > self.long_input { self.long_rates } else { self.rates }
    }
}

fn rate(usd_for_a_million: f64) -> u64 {
    (usd_for_a_million * 1e6).round() as u64
}
