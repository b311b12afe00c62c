from pathlib import Path

import certifi
import pytest
from support.almanac import Orchard, with_subagents


@pytest.fixture(scope="session")
def one_certificate(tmp_path_factory):
    first, end, _ = Path(certifi.where()).read_text(encoding="utf-8").partition("-----END CERTIFICATE-----\n")
    path = tmp_path_factory.mktemp("trust") / "one.pem"
    path.write_text(first + end, encoding="utf-8")
    return path


@pytest.fixture(autouse=True)
def small_trust_store(monkeypatch, one_certificate):
    """Each run's client loads every root certificate, which takes a tenth of a second. Loopback needs none."""
    monkeypatch.setenv("SSL_CERT_FILE", str(one_certificate))


@pytest.fixture
def orchard(tmp_path, gemini):
    """A project with the skill `almanac`, and a model whose subagents report at once."""
    gemini.otherwise = with_subagents()
    return Orchard(tmp_path / "project")
