import pytest

from bmad_graph._checks.constraints import unaddressed_constraints

PRD = """---
brief: SOC 2
---
# Vendor matching

- FR1: A clerk can merge duplicate vendors in 3 clicks.
- NFR1: Records are retained for seven years, as HIPAA asks.
- NFR2: The nightly job handles 10000 rows and encrypts all of them.

## Open Questions

- Must it run on the existing Databricks workspace?
"""


@pytest.mark.parametrize(
    ("constraint", "is_addressed"),
    [
        ("HIPAA", True),
        ("Must be HIPAA compliant", True),
        ("Keep records for 7 years", True),
        ("Up to 10,000 rows", True),
        ("Encryption at rest", True),
        ("Runs on Databricks", True),
        ("保存期限必须很长", True),
        ("It must", True),
        ("SOC 2", False),
        ("GDPR applies to vendors", False),
        ("Go live within 3 months", False),
        ("Budget under $50,000", False),
        ("Works offline on tablets", False),
    ],
)
def test_a_constraint(constraint, is_addressed):
    assert unaddressed_constraints([constraint], PRD) == ([] if is_addressed else [constraint])


def test_a_prd_in_another_language_is_judged_by_acronyms_and_figures():
    prd = "# Fournisseurs\n\n- FR1 : Un commis peut fusionner des doublons hors ligne."
    assert unaddressed_constraints(["Works offline on tablets", "HIPAA"], prd) == ["HIPAA"]
