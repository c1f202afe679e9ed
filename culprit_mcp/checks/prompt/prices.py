"""What a call costs, by the list of prices that comes with genai-prices. Nothing is downloaded."""

from contextlib import suppress


def price_of(model: str, tokens_in: int, tokens_out: int) -> float | None:
    """In dollars. None for a model that is not listed."""
    import genai_prices  # Slow to import.

    usage = genai_prices.Usage(input_tokens=tokens_in, output_tokens=tokens_out)
    for name in (model, model.rpartition("/")[2]):  # Gateways put the maker's name first.
        with suppress(LookupError):
            return float(genai_prices.calc_price(usage, name).total_price)
    return None
