//! One figure from several samples.

fn sorted(values: &[f64]) -> Vec<f64> {
    let mut values = values.to_vec();
    values.sort_by(f64::total_cmp);
    values
}

/// The one in the middle.
pub fn median(values: &[f64]) -> f64 {
    let values = sorted(values);
    f64::midpoint(values[(values.len() - 1) / 2], values[values.len() / 2])
}

/// The range that holds the true median with 95% confidence, whatever the distribution. For fewer
/// than six values no range does, and it is that of them all.
pub fn confidence_interval(values: &[f64]) -> [f64; 2] {
    let (values, count) = (sorted(values), values.len());
    // Each value is below the median with a chance of a half, so their number is binomial.
    let (mut left_out, mut exactly) = (0, 0.5_f64.powf(count as f64));
    let mut at_most = exactly;
    loop {
        exactly *= (count - left_out) as f64 / (left_out + 1) as f64;
        at_most += exactly;
        if at_most > 0.025 {
            return [values[left_out], values[count - 1 - left_out]];
        }
        left_out += 1;
    }
}

/// The median with its unit, and the lowest and highest in brackets.
pub fn spread(values: &[f64], unit: &str) -> String {
    let values = sorted(values);
    with_range(median(&values), unit, [values[0], values[values.len() - 1]])
}

/// The median with its unit, and its [`confidence_interval`] in brackets.
pub fn estimate(values: &[f64], unit: &str) -> String {
    with_range(median(values), unit, confidence_interval(values))
}

fn with_range(middle: f64, unit: &str, [low, high]: [f64; 2]) -> String {
    let places = [10.0, 100.0].iter().filter(|&&bound| middle < bound).count();
    format!("{middle:.places$}{unit} ({low:.places$}–{high:.places$})")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn interval_has_the_ranks_of_the_sign_test() {
        for (count, ranks) in
            [(1, [1, 1]), (5, [1, 5]), (9, [2, 8]), (20, [6, 15]), (100, [40, 61])]
        {
            let values = Vec::from_iter((1..=count).map(f64::from));
            assert_eq!(confidence_interval(&values), ranks.map(f64::from));
        }
    }
}
