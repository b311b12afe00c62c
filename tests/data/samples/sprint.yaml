generated: 2025-01-01
shared: &shared {a: 1}
development_status:
  epic-1: in-progress
  1-1-match-by-tax-id: done  # a comment
  1-2-report: backlog
  epic-1-retrospective: optional
