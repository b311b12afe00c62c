"""The graphs that `langgraph dev` serves. They are built on import, because its server forbids blocking reads later."""

from pathlib import Path

from bmad_graph import BmadCatalog, BmadPersonaLoader, create_bmad_agent, create_discovery_agent

PROJECT = Path(__file__).resolve().parents[1]
CATALOG = BmadCatalog(PROJECT / "_bmad")

create_prd = create_bmad_agent(CATALOG, BmadPersonaLoader(), "create-prd")
create_product_brief = create_bmad_agent(CATALOG, BmadPersonaLoader(), "create-product-brief")
validate_prd = create_bmad_agent(CATALOG, BmadPersonaLoader(), "validate-prd")
create_architecture = create_bmad_agent(CATALOG, BmadPersonaLoader(), "create-architecture")
create_epics_and_stories = create_bmad_agent(CATALOG, BmadPersonaLoader(), "create-epics-and-stories")
quick_spec = create_bmad_agent(CATALOG, BmadPersonaLoader(), "quick-spec")
empathy_map = create_bmad_agent(CATALOG, BmadPersonaLoader(), "empathy-map")
validate_empathy_map = create_bmad_agent(CATALOG, BmadPersonaLoader(), "validate-empathy-map")
discovery = create_discovery_agent(project=PROJECT)
