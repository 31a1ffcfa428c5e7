use proptest::prelude::*;

use super::table::TABLE;
use super::*;

const USD: u64 = 1_000_000_000;

fn price(model: &str) -> Price {
    Price::builtin(model, None).unwrap_or_else(|| panic!("{model} has no price"))
}

fn input(input: u64) -> Usage {
    Usage { input, ..Usage::default() }
}

fn models() -> Vec<&'static str> {
    let lines = TABLE.lines().filter(|line| !line.starts_with('#'));
    lines.filter_map(|line| Some(line.split_once(' ')?.0)).collect()
}

#[test]
fn every_line_of_the_table_is_found_and_read() {
    assert!(models().len() > 300);
    for model in models() {
        assert!(price(model).cost(&input(1000)) > 0, "{model}");
    }
}

#[test]
fn each_kind_of_token_has_its_own_rate() {
    let usage = Usage {
        input: 1_111_000,
        output: 1_000_000,
        cache_read: 100_000,
        cache_write: 11_000,
        cache_write_long: 1_000,
    };
    let expected = 30 * USD + 50_000_000 + 62_500_000 + 10_000_000;
    assert_eq!(price("claude-opus-4-5").cost(&usage), expected);
    assert_eq!(Price::new(1.0, 2.0, None, None).cost(&usage), 3 * USD + 111_000_000);
    assert_eq!(Price::new(0.1, 0.0, None, None).cost(&input(3)), 300);
    assert_eq!(price("o1-pro").cost(&input(u64::MAX)), u64::MAX);
}

#[test]
fn long_prompts_and_faster_tiers_cost_more() {
    assert_eq!(price("gpt-5.4").cost(&input(272_000)), 272_000 * 2_500);
    assert_eq!(price("gpt-5.4").cost(&input(272_001)), 272_001 * 5_000);
    assert!(price("claude-sonnet-4-5-20250929").cost(&input(1_000_000)) > 3 * USD);
    let fast = Price::builtin("claude-opus-5-6", Some("fast")).unwrap();
    assert_eq!(fast.cost(&input(1_000_000)), 8 * USD);
    assert_eq!(Price::builtin("gpt-5.4", Some("other")), None);
    assert_eq!(Price::builtin("gpt-5-pro", Some("priority")), None);
}

#[test]
fn other_spellings_have_the_same_price() {
    let arn = "arn:aws:bedrock:us-east-1:1:inference-profile/us.anthropic.claude-opus-4-6-v1";
    for (spelling, model) in [
        ("claude-haiku-4-5-20251001", "claude-haiku-4-5"),
        ("claude-haiku-4-5@20251001", "claude-haiku-4-5"),
        ("anthropic/claude-haiku-4.5:floor", "claude-haiku-4-5"),
        ("eu.anthropic.claude-haiku-4-5-20251001-v1:0", "anthropic.claude-haiku-4-5"),
        (arn, "anthropic.claude-opus-4-6"),
        ("gpt-5-mini-2025-08-07", "gpt-5-mini"),
        ("publishers/google/models/gemini-2.5-pro", "gemini-2.5-pro"),
        ("accounts/fireworks/models/gpt-oss-120b", "openai/gpt-oss-120b"),
        ("Qwen/Qwen3.5-9B", "qwen3.5-9b"),
    ] {
        assert_eq!(price(spelling), price(model), "{spelling}");
    }
    assert!(price("us.anthropic.claude-opus-5-6").is_at_least(&price("claude-opus-5-6")));
}

#[test]
fn no_model_gets_a_cheaper_relatives_price() {
    for (dear, cheap) in [("gpt-5-pro", "gpt-5"), ("gpt-4o-2024-05-13", "gpt-4o")] {
        assert!(price(dear).is_at_least(&price(cheap)) && !price(cheap).is_at_least(&price(dear)));
    }
    for model in [
        "",
        "#",
        "gpt",
        "gpt-5-ultra",
        "gpt-5-9",
        "gpt-4o-audio-preview",
        "ft:gpt-4o-mini:acme::1",
        "openai/gpt-5:nitro",
        "someone/gpt-5-nano",
        "gpt-5-pro@preset/gpt-5-nano",
        "accounts/fireworks/models/kimi-k3#accounts/me/deployments/gpt-5-nano",
        "arn:aws:bedrock:us-east-1:1:application-inference-profile/gpt-5-nano",
    ] {
        assert_eq!(Price::builtin(model, None), None, "{model}");
    }
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn price_that_is_at_least_another_never_costs_less(
        one in prop::sample::select(models()),
        other in prop::sample::select(models()),
        [plain, output, cache_read, brief, cache_write_long] in [0..200_000_u64, 0..9_000, 0..200_000, 0..9_000, 0..9_000],
    ) {
        let cache_write = brief + cache_write_long;
        let input = plain + cache_read + cache_write;
        let usage = Usage { input, output, cache_read, cache_write, cache_write_long };
        let (one, other) = (price(one), price(other));
        prop_assert!(one.is_at_least(&one));
        prop_assert!(!one.is_at_least(&other) || one.cost(&usage) >= other.cost(&usage));
    }
}
