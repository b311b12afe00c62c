"""What would make every run fail to start, found before anyone asks for one."""

from collections.abc import Callable, Collection, Iterator
from functools import partial

from bmad_graph._discovery.sources import check_sources
from bmad_graph._engine.limits import require_price
from bmad_graph._errors import InputError
from bmad_graph._models.choice import DEFAULT_MODEL, choose_model
from bmad_graph._settings import Settings


def obstacles(settings: Settings, flags: Collection[str], *, is_unwatched: bool) -> Iterator[str]:
    """Raises for a flag's fault, and for any where tickets start runs. Otherwise there is still much to serve."""
    choose = partial(choose_model, settings.model or [DEFAULT_MODEL])
    checks: dict[str, Callable[[], object]] = {
        "model": lambda: require_price(choose(), settings.max_cost),
        "catalog": partial(check_sources, settings.catalog, ()),
        "repo": partial(check_sources, (), settings.repo),
    }
    for name, check in checks.items():
        try:
            check()
        except InputError as error:
            if is_unwatched or name in flags:
                raise
            yield error.message
