"""A higher limit, as a person types it."""

import re

from bmad_graph._cli.attending.menus import Slip

SETTINGS = {"token_limit": "max_tokens", "cost_limit": "max_cost"}
EXAMPLES = {"max_tokens": "tokens, such as 500k", "max_cost": "US dollars, such as 2.50"}

# A comma only parts thousands: "2,50" must not become 250.
_AMOUNT = re.compile(r"\$?(?P<number>(\d{1,3}(,\d{3}){1,3}|\d{1,12})(\.\d{1,8})?|\.\d{1,8}) ?(?P<unit>[km]?)")
_UNITS = {"": 1, "k": 1_000, "m": 1_000_000}


def higher_limit(line: str, setting: str, current: float) -> float | Slip:
    written = _AMOUNT.fullmatch(line.strip().lower())
    if not written or (written["unit"] if setting == "max_cost" else "$" in line):
        return Slip(f"Type a number of {EXAMPLES[setting]}.")
    amount = float(written["number"].replace(",", "")) * _UNITS[written["unit"]]
    amount = round(amount) if setting == "max_tokens" else amount
    return amount if amount > current else Slip(f"The limit is {current:,} already. Type a higher one.")
