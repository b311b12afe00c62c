# The bmad_graph starter pack. The version names the BMAD format that it follows.
installation:
  version: 6.0.0
modules:
  - name: core
    source: bmad_graph
  - name: bmm
    source: bmad_graph
  - name: bme
    source: bmad_graph
ides: []
