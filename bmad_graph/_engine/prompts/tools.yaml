# Arguments stay flat, with limits in words: Gemini drops nested types, bounds and defaults from a schema.
# A tool or argument with `needs` is declared only where the run has that ability.
planner:
  write_planning_artifact:
    description: >-
      Write to a document. By default the content is merged by heading: a known section's own text is replaced,
      subsections that you do not send are kept, and a new section is added at the end of its parent.
      Put a subsection's parent heading above it. Long content can come in several calls.
    required: [filename, content]
    arguments:
      filename: {type: string, description: "As on the Document line. Another name makes another file."}
      content: {type: string, description: "Markdown that begins with a heading, or a whole file of another type."}
      mode:
        type: string
        enum: [merge, edit, append, replace, remove, rename]
        description: >-
          edit swaps `passage` for the content; replace rewrites the whole document; remove drops the section
          whose heading is the content; rename takes the new name as the content.
      passage: {type: string, description: "For edit: exact text that occurs once, or a template slot."}
  finish_step:
    description: End this step. Call it last, in the same reply as your writes.
    required: [summary]
    arguments:
      summary: {type: string, description: One sentence.}
      next_step: {type: string, description: "One from the Next line. The first is the default."}
      notes: {type: string, description: "Facts and decisions for later steps that are not in the document."}
      frontmatter: {type: string, description: "YAML for keys that the step says to save, progress aside."}
      assumptions: {type: array, items: {type: string}, description: "New ones that are not tagged in the document."}
      open_questions: {type: array, items: {type: string}, description: "New ones, each saying who could answer."}
      settled: {type: array, items: {type: string}, description: "Ids, such as Q2, that no longer apply."}
      decisions:
        needs: log
        type: array
        items: {type: string}
        description: "Lines for the decision log, each with its reason. Start one with `(change)` or the like to type it."
      result: {needs: result, type: string, description: "YAML for the closing result's keys."}
  discover_context:
    description: Have an analyst answer one question from the data catalog and the repositories.
    required: [request]
    arguments:
      request: {type: string, description: "Self-contained: the analyst sees nothing else."}
  ask_user:
    description: Ask a person, if one attends.
    required: [question]
    arguments:
      question: {type: string}
      options: {type: array, items: {type: string}}
  load_workflow_file: &load_workflow_file
    description: Read a file of the pack, the project or a repository that is not already shown.
    required: [path]
    arguments:
      path: {type: string}
      section: {type: string, description: "A heading, to read only that section."}
      start_line: {type: integer}
  search_project: &search_project
    description: Find lines in the project's files or, without text, the files' names.
    arguments:
      text: {type: string, description: "Plain text, or alternatives as a|b."}
      glob: {type: string, description: "A folder, or a pattern such as *.sql."}
  list_workflow_steps:
    description: List a workflow's steps.
    arguments:
      workflow_path: {type: string}
  load_bmad_input:
    description: The brief, as JSON.
  list_planning_artifacts:
    description: List the output folder.
  load_skill: &load_skill
    needs: skills
    description: Get another skill's instructions.
    required: [name]
    arguments:
      name: {type: string}
  run_subagent:
    needs: subagents
    description: Have a subagent do a task. It sees the brief and the document, and can read what you can.
    required: [task]
    arguments:
      task: {type: string, description: "Self-contained, naming any file or skill that it needs."}
      save_as: {type: string, description: "A Markdown file for its result, beside the document."}
  web_research: &web_research
    needs: web
    description: Search the web. Gives an answer with its sources.
    required: [question]
    arguments:
      question: {type: string}
  run_pack_script:
    needs: scripts
    description: Run a Python script of the pack, in the project's folder. It sees documents as earlier steps left them.
    required: [script]
    arguments:
      script: {type: string, description: Its path.}
      arguments: {type: array, items: {type: string}}
  halt:
    needs: halting
    description: Stop the run as blocked.
    required: [reason]
    arguments:
      reason: {type: string, description: "For the user: what is wrong, and what to do about it."}

subagent:
  load_workflow_file: *load_workflow_file
  search_project: *search_project
  load_skill: *load_skill
  web_research: *web_research

analyst:
  metadata_keyword_search:
    description: Search table and column names and comments. Gives the best tables with their columns.
    required: [keyword]
    arguments:
      keyword: {type: string, description: "A few words, a name, a pattern with %, or alternatives as a|b. Add schema:NAME to narrow it."}
  delegate_code_results:
    needs: code
    description: Run code on the tables' rows, to learn what descriptions can't show.
    required: [code]
    arguments:
      code: {type: string}
      language: {needs: python, type: string, enum: [sql, python]}
  repo_filename_search:
    description: Find repository files by their path.
    required: [keyword]
    arguments:
      keyword: {type: string, description: "A few words, a pattern with %, or alternatives as a|b."}
  repo_content_search:
    description: Find lines in repository files, such as the uses of a table.
    required: [text]
    arguments:
      text: {type: string, description: "Plain text, or alternatives as a|b."}
      glob: {type: string, description: "A folder, or a pattern such as *.sql."}
  get_repo_file:
    description: Read a repository file.
    required: [path]
    arguments:
      path: {type: string}
      start_line: {type: integer, description: "To read on in a long file."}
