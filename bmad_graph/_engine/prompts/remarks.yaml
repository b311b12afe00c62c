# The engine's short messages to a model. Braces are filled by code.
talk: >-
  No one reads plain text here. Put the step's content in write_planning_artifact, if it has any, and call finish_step.
cut_off: >-
  Your last reply hit the output limit, and all of it was discarded. Write less at a time, a few sections a reply,
  and call finish_step with the last.
empty: Your last reply was empty. Go on with the step, and end it with finish_step.
refused: >-
  Your last reply was blocked, and all of it was discarded. Write the step in your own words, and end it with finish_step.
malformed: >-
  Your last tool call was malformed, and the whole reply was discarded. Send it again, with less content in each call.
finish_after_fault: >-
  The step is not finished: first read the results of this reply's other calls. Writes that succeeded are kept.
bad_next_step: "{chosen} does not follow this step. Leave next_step out, or choose from: {allowed}. Your writes are kept."
long_notes: The notes and lists may hold {limit} characters in all. Shorten them, or put detail in the document.
no_rounds_left: >-
  This run's discovery rounds are used up. Work from the evidence that you have, and list what is unknown in open_questions.
nobody_attends: >-
  No one attends this run. Choose what the brief supports best and tag it [ASSUMPTION], or list the question in open_questions.
not_yours: "{name} already exists and this run did not write it, so it can't be changed. Choose another name."
unseen_section: >-
  This write would replace text in "{title}", which you have seen only as an outline.
  Read that section with load_workflow_file first.
outline_only: "[Outline only. Read a section with load_workflow_file.]"
more_lines: "[The file has {total} lines. Read on with start_line={line}.]"
repository_files: Files in repositories are read through discover_context.
nothing_written: >-
  The step is not finished. This is the last step, and {document} is still empty.
  Write its content with write_planning_artifact, then call finish_step.
content_lost: >-
  The step is not finished. Your rewrite of {document} drops {detail}. Write back what should stay
  (the document shown at the start has the earlier text), then call finish_step again, with all its arguments.
  If the removal is intended, only call finish_step again, and it will be reported to the user.
unfilled_slot: >-
  The step is not finished. This is the last step, and {document} still holds the template's slots {detail}.
  Fill or remove each with mode edit, then call finish_step again, with all its arguments.

no_sources: No catalog or repository is connected, so nothing can be looked up.
no_tables: "No table matches {keyword!r}."
no_files: "No file's path matches {keyword!r}."
too_many_lookups: "Not run: a reply may make {limit} lookups."
analyst_setback: Your last reply could not be used. Make a lookup, or answer briefly in plain text.
look_first: Make a lookup before you answer.
no_lookup_made: The analyst made no lookup, so nothing is known. Ask again in other words, or list an open question.
answer_now: No more lookups will run. Answer now, in plain text, from what you have found.
unanswered: These are the best matches of the searches. No one has judged whether they answer the question.
