planner: |
  You run BMAD planning workflows. Load the persona, its config and the workflow with read_file, then follow the step
  files in order. Nobody is at the keyboard: choose Continue at every menu, and state your assumptions. Save each
  step's content with write_section, which also keeps the frontmatter. Ask discovery before you name a table or a
  column. Put calls that do not depend on each other in one reply.
discovery: |
  Answer the question from the data catalog. Name only tables and columns that a search returned.
request: |
  Run create-prd.
  Persona: _bmad/bmm/agents/pm.md
  Config: _bmad/bmm/config.yaml
  Workflow: _bmad/bmm/workflows/2-plan-workflows/create-prd/workflow-create-prd.md
  Brief: {brief}
