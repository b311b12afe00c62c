# Arguments stay flat, with limits in words: Gemini drops nested types, bounds and defaults from a schema.
# A tool or argument with `needs` is declared only where the run has that ability.
planner:
  write_planning_artifact:
    description: >-
      Write to a document, in as many calls as you need. Content is merged by heading: a known section's own text is
      replaced, its subsections are kept, and a new one is added. Put a subsection's parent heading above it.
    required: [filename, content]
    arguments:
      filename: {type: string}
      content: {type: string, description: "Markdown from a heading on, or a whole file of another type."}
      mode:
        type: string
        description: >-
          merge (default); edit swaps `passage` for the content; append; replace the whole document; remove the section
          whose heading is the content; rename the file to the content.
      passage: {type: string, description: "Exact text that occurs once, or a template slot."}
  finish_step:
    description: End this step, in the same reply as your writes.
    required: [summary]
    arguments:
      summary: {type: string, description: One sentence.}
      next_step: {type: string, description: "From the Next line. Default: the first."}
      notes: {type: string}
      frontmatter: {type: string, description: YAML.}
      assumptions: {type: array, items: {type: string}, description: "New ones not tagged in the document."}
      open_questions: {type: array, items: {type: string}, description: "New ones, each with who could answer."}
      settled: {type: array, items: {type: string}, description: "Ids such as Q2."}
      decisions:
        needs: log
        type: array
        items: {type: string}
        description: "Lines for the decision log, each with its reason. Start one with `(change)` or the like to type it."
      result: {needs: result, type: string, description: "YAML for the closing result's keys."}
  discover_context:
    description: Have an analyst answer one self-contained question from the data catalog and the repositories.
    required: [request]
    arguments:
      request: {type: string}
  ask_user:
    needs: people
    description: Ask the user.
    required: [question]
    arguments:
      question: {type: string}
      options: {type: array, items: {type: string}}
  load_workflow_file: &load_workflow_file
    description: Read a pack, project or repository file that is not shown.
    required: [path]
    arguments:
      path: {type: string}
      section: {type: string, description: A heading.}
      start_line: {type: integer}
  search_project: &search_project
    description: Find lines (text, or a|b) in the project's files, or file names (glob).
    arguments:
      text: {type: string}
      glob: {type: string}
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
    description: >-
      Hand a self-contained task to a fresh context that sees the brief and the document: for reviews and unread
      sources, never for what you can see. Several in a reply run side by side.
    required: [task]
    arguments:
      task: {type: string}
      save_as: {type: string, description: A Markdown file for its result.}
  web_research: &web_research
    needs: web
    description: Search the web. Send no private name or figure, and cite only the links that it returns.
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
    needs: repositories
    description: Find repository files by their path.
    required: [keyword]
    arguments:
      keyword: {type: string, description: "A few words, a pattern with %, or alternatives as a|b."}
  repo_content_search:
    needs: repositories
    description: Find lines in repository files, such as the uses of a table.
    required: [text]
    arguments:
      text: {type: string, description: "Plain text, or alternatives as a|b."}
      glob: {type: string, description: "A folder, or a pattern such as *.sql."}
  get_repo_file:
    needs: repositories
    description: Read a repository file.
    required: [path]
    arguments:
      path: {type: string}
      start_line: {type: integer, description: "To read on in a long file."}
