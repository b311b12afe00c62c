import pytest
from support.errands import ERRANDS, NAMES, thorough


@pytest.fixture
def model(gemini):
    gemini.otherwise = thorough
    return gemini


@pytest.fixture
def rehearsed(model, tmp_path_factory):
    def get(name):
        for errand in (ERRANDS["plain"], ERRANDS[name]):
            if not errand.result:
                errand.rehearse(tmp_path_factory.mktemp(errand.name), model)
        model.requests.clear()
        return errand

    return get


@pytest.fixture(params=NAMES)
def errand(request, rehearsed):
    return rehearsed(request.param)


@pytest.fixture
def plain(rehearsed):
    return rehearsed("plain")
