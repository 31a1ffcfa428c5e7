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

/// The median with its unit, and the lowest and highest in brackets.
pub fn spread(values: &[f64], unit: &str) -> String {
    let (middle, values) = (median(values), sorted(values));
    let places = [10.0, 100.0].iter().filter(|&&bound| middle < bound).count();
    let (lowest, highest) = (values[0], values[values.len() - 1]);
    format!("{middle:.places$}{unit} ({lowest:.places$}–{highest:.places$})")
}
