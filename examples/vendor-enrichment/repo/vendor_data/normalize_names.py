"""Vendor names in a form that can be compared."""

import re

CLERK_NOTES = re.compile(r"\bDO NOT USE\b|\(OLD\)")
LEGAL_FORMS = {"CO", "COMPANY", "CORP", "CORPORATION", "INC", "LLC", "LP", "LTD"}
ABBREVIATIONS = {"INTL": "INTERNATIONAL", "MED": "MEDICAL", "SURG": "SURGICAL", "SVCS": "SERVICES"}


def normalize_name(vendor_name: str) -> str:
    """`Example Surg. Svcs, Inc. (OLD)` gives `EXAMPLE SURGICAL SERVICES`."""
    words = re.findall(r"[A-Z0-9]+", CLERK_NOTES.sub(" ", vendor_name.upper()))
    while len(words) > 1 and words[-1] in LEGAL_FORMS:
        words.pop()
    return " ".join(ABBREVIATIONS.get(word, word) for word in words)
