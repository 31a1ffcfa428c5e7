"""Writes `table.txt` from the price tables of two packages, taking the dearer where they differ.

    pip install genai-prices && pip install --no-deps litellm
    python update.py DATE > table.txt

DATE is that of the newer package.
"""

import json
import math
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from importlib import metadata
from typing import Any

from genai_prices.data import providers

LITELLM_PROVIDERS = [
    "anthropic",
    "openai",
    "gemini",
    "vertex_ai-language-models",
    "vertex_ai-embedding-models",
    "mistral",
    "codestral",
    "cohere",
    "cohere_chat",
    "groq",
    "xai",
    "deepseek",
    "together_ai",
    "bedrock_converse",
]
GENAI_PROVIDERS = ["anthropic", "openai", "google", "aws", "mistral", "cohere", "groq", "x-ai", "deepseek", "fireworks"]
# Their tokens have several prices, or they are not billed in tokens alone.
NOT_TEXT = re.compile(
    r"audio|image|tts|realtime|live|transcribe|omni|sonic|voxtral|voice|lyria|genie|banana|rerank|ocr|multimodal"
    r"|deep-research|^ft:|\.ft-|^together-ai-|us-gov|:[a-z]"
)
# Retired long ago, and a gateway may use such a short name for a dearer model.
RETIRED = ["ada", "babbage", "curie", "davinci", "claude-2", "claude-v1", "command", "gemini-pro"]
BEDROCK_MAKERS = ("anthropic.", "openai.", "amazon.", "meta.", "mistral.", "deepseek.")
BEDROCK_REGION = re.compile(r"^(global|regional|us|eu|apac|au|jp|ca|in)\.")
DATE = re.compile(r"-(20\d{6}|20\d\d-\d\d-\d\d)$")
LITELLM_RATES = [
    ["input_cost_per_token"],
    ["output_cost_per_token"],
    ["cache_read_input_token_cost"],
    ["cache_creation_input_token_cost"],
    ["cache_creation_input_token_cost_above_1hr", "cache_creation_input_token_cost_above_12hr"],
]
GENAI_RATES = ["input_mtok", "output_mtok", "cache_read_mtok", "cache_write_mtok", "cache_write_1h_mtok"]
HEAD = """\
# Written by update.py on the prices of {date}, from the tables of two packages under the MIT licence:
# litellm {litellm}, copyright (c) 2023 Berri AI, and
# genai-prices {genai}, copyright (c) Pydantic Services Inc. 2025 to present.
#
# MODEL RATES [LENGTH:RATES] [TIER=FACTOR]...
# RATES are USD for a million tokens of input, output, cache reads, cache writes and long-lived cache writes.
# The second ones hold for a prompt of over LENGTH tokens. A line with a slash alone names an owner of models."""


@dataclass
class Price:
    """A rate of 0 is one that the source does not give."""

    rates: list[float]
    long_rates: list[float]
    length: float = math.inf
    tiers: dict[str, float] = field(default_factory=dict)

    def merge(self, other: "Price") -> None:
        self.rates = list(map(max, self.rates, other.rates))
        self.long_rates = list(map(max, self.long_rates, other.long_rates, self.rates))
        self.length = min(self.length, other.length)
        for tier, factor in other.tiers.items():
            self.tiers[tier] = max(factor, self.tiers.get(tier, 0))

    def __str__(self) -> str:
        words = [written(self.rates)]
        if self.length < math.inf:
            words.append(f"{self.length}:{written(self.long_rates)}")
        return " ".join(words + [f"{tier}={round(factor, 2):g}" for tier, factor in sorted(self.tiers.items())])


def written(rates: list[float]) -> str:
    plain, output, read, write, long_write = rates
    filled = [plain, output, read or plain, write or plain, long_write or write or plain]
    return ",".join(f"{rate:.6f}".rstrip("0").rstrip(".") for rate in filled)


def factor(dear: list[float], usual: list[float]) -> float:
    return max((one / other for one, other in zip(dear, usual, strict=True) if other), default=0)


def litellm_rates(entry: dict[str, Any], suffix: str) -> list[float]:
    return [max(entry.get(key + suffix) or 0 for key in keys) * 1e6 for keys in LITELLM_RATES]


def from_litellm() -> Iterator[tuple[str, Price]]:
    path = metadata.distribution("litellm").locate_file("litellm/model_prices_and_context_window_backup.json")
    for name, entry in json.loads(path.read_text()).items():
        provider, is_text = entry.get("litellm_provider"), entry.get("mode") in ("chat", "responses", "embedding")
        if provider not in LITELLM_PROVIDERS or not is_text:
            continue
        if provider == "bedrock_converse" and not BEDROCK_REGION.sub("", name).startswith(BEDROCK_MAKERS):
            continue
        price = Price(litellm_rates(entry, ""), litellm_rates(entry, ""))
        for thousands in re.findall(r"\binput_cost_per_token_above_(\d+)k_tokens\b", " ".join(entry)):
            price.merge(Price(price.rates, litellm_rates(entry, f"_above_{thousands}k_tokens"), int(thousands) * 1000))
        tiers = {tier: factor(litellm_rates(entry, f"_{tier}"), price.rates) for tier in ("priority", "ultrafast")}
        # OpenAI's newer name for `priority`, and Anthropic's fast mode.
        tiers["fast"] = tiers["priority"] if provider == "openai" else 0
        tiers["fast"] = entry.get("provider_specific_entry", {}).get("fast", tiers["fast"])
        price.tiers = {tier: times for tier, times in tiers.items() if times}
        yield name.removeprefix(f"{provider}/").removeprefix("vertex_ai/"), price


def genai_price(prices: Any) -> Price:
    rates = [getattr(prices, name, None) or 0 for name in GENAI_RATES]
    usual = [float(getattr(rate, "base", rate)) for rate in rates]
    steps = [getattr(rate, "tiers", []) for rate in rates]
    long = [max([rate] + [float(step.price) for step in own]) for rate, own in zip(usual, steps, strict=True)]
    return Price(usual, long, min((step.start for own in steps for step in own), default=math.inf))


def from_genai(date: str) -> Iterator[tuple[str, Price]]:
    for provider in (provider for provider in providers if provider.id in GENAI_PROVIDERS):
        for model in provider.models:
            if provider.id == "aws" and not BEDROCK_REGION.sub("", model.id).startswith(BEDROCK_MAKERS):
                continue
            if provider.id == "google" and not model.id.startswith(("gemini", "text-")):
                continue
            # The price in force counts, and so does each that is announced or that holds at some hours.
            current: list[Price] = []
            for entry in model.prices if isinstance(model.prices, list) else [model]:
                if str(getattr(getattr(entry, "constraint", None), "start_date", "never")) <= date:
                    current.clear()
                current.append(genai_price(entry.prices))
            for variant in model.price_variants or []:
                tier = variant.when.get("service_tier") or variant.when.get("speed")
                if tier in ("priority", "fast", "ultrafast") and not variant.constraint:
                    current[0].tiers[tier] = max(1, factor(genai_price(variant.prices).rates, current[0].rates))
            yield from ((model.id, price) for price in current)


def main(date: str) -> None:
    table: dict[str, Price] = {}
    owners = {"accounts", "fireworks", "models", "publishers", "routers"}
    owners |= {"anthropic", "cohere", "deepseek", "google", "mistralai", "openai", "x-ai"}
    for name, price in [*from_litellm(), *from_genai(date)]:
        *path, key = BEDROCK_REGION.sub("", name.lower()).split("/")
        if price.rates[0] and key not in RETIRED and not NOT_TEXT.search(name.lower()):
            owners.update(path)
            if key.startswith(BEDROCK_MAKERS):
                key = DATE.sub("", key.partition(":")[0].removesuffix("-v1"))
            table.setdefault(re.sub("[.@]", "-", key), price).merge(price)
    print(HEAD.format(date=date, litellm=metadata.version("litellm"), genai=metadata.version("genai-prices")))
    print(*(f"{owner}/" for owner in sorted(owners)), sep="\n")
    for key, price in sorted(table.items()):
        # A snapshot needs a line only if it is dearer than the model.
        undated = table.get(DATE.sub("", key), price)
        price.merge(undated)
        if undated is price or str(undated) != str(price):
            print(key, price)


main(sys.argv[1])
