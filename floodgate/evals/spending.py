"""What a model's replies cost, and the cap on it. A price is the user's or Inspect's, and never a guess."""

from __future__ import annotations

from inspect_ai.model import Model, ModelCost, ModelOutput, compute_model_cost, get_model_info

from sim.errors import InputError
from sim.runs import Prices, Tokens


class CapReached(Exception):
    """No further request may be sent. The episode is interrupted, and gets no grade."""


class Meter:
    """Counts the replies of all of a run's episodes."""

    def __init__(self, model: Model, prices: Prices | None = None, cap_usd: float | None = None) -> None:
        self._model, self._cap_usd = model, cap_usd
        self._prices = prices and ModelCost(
            input=prices.input,
            output=prices.output,
            input_cache_read=prices.cache_read,
            input_cache_write=prices.cache_write,
        )
        if cap_usd is not None and not (prices or ((info := get_model_info(model)) and info.cost)):
            raise InputError(f"--max-cost: Inspect has no prices for {model}; give them with --prices")
        self.spent_usd = 0.0
        self._unpriced = False

    @property
    def stop(self) -> str | None:
        """Why no more may be spent, if that is so."""
        if self._cap_usd is None:
            return None
        if self._unpriced:
            return "--max-cost cannot be kept, as a reply came without a count of tokens or a price"
        if self.spent_usd >= self._cap_usd:
            return (
                f"the run has cost ${self.spent_usd:.4f}; to go on, raise --max-cost from {self._cap_usd:g}"
            )
        return None

    def count(self, output: ModelOutput) -> Tokens | None:
        usage = output.usage
        if not (usage and (usage.total_tokens or usage.input_tokens or usage.output_tokens)):
            self._unpriced |= output.stop_reason != "model_length"  # A rejected request is not billed.
            return None
        cost = usage.total_cost
        if self._prices:
            cost = compute_model_cost(self._prices, usage, self._model.api.cache_write_ttl())
        self.spent_usd += cost or 0
        self._unpriced |= cost is None
        read, written = usage.input_tokens_cache_read or 0, usage.input_tokens_cache_write or 0
        return Tokens(
            input=usage.input_tokens + read + written,
            output=usage.output_tokens,
            reasoning=usage.reasoning_tokens or 0,
            cache_read=read,
            cache_write=written,
            cost_usd=cost,
        )
