bundle:
  name: bmad-graph-plan

variables:
  volume:
    description: The folder for the brief, the documents and run state, as /Volumes/CATALOG/SCHEMA/VOLUME
  node_type:
    description: A small node type of your cloud
  secret_scope:
    description: The secret scope that holds google-api-key
    default: bmad-graph

artifacts:
  bmad_graph:
    type: whl
    path: .
    build: python -m pip wheel --no-deps --wheel-dir dist ../..

resources:
  jobs:
    plan:
      name: bmad-graph plan
      # Locks don't reach from one cluster to another.
      max_concurrent_runs: 1
      queue:
        enabled: true
      parameters:
        - name: workflow
          default: create-prd
        - name: input
          default: ${var.volume}/bmad_input.json
        - name: catalog
          default: ""
        - name: repo
          default: ""
      tasks:
        - task_key: plan
          max_retries: 2
          timeout_seconds: 7200
          python_wheel_task:
            package_name: bmad_graph
            entry_point: bmad-graph-job
            parameters:
              - "{{job.parameters.workflow}}"
              - --input={{job.parameters.input}}
              - --catalog={{job.parameters.catalog}}
              - --repo={{job.parameters.repo}}
              - --output-dir=${var.volume}/plans
              - --state-volume=${var.volume}/state
              # A retry or a repair keeps the job's run id, and so resumes.
              - --session-id=job-{{job.run_id}}
          libraries:
            - whl: ./dist/*.whl
            # What the databricks extra installs.
            - pypi:
                package: databricks-sdk>=0.178,<1
            - pypi:
                package: sqlglot>=30
          new_cluster:
            spark_version: 17.3.x-scala2.13
            node_type_id: ${var.node_type}
            kind: CLASSIC_PREVIEW
            is_single_node: true
            data_security_mode: SINGLE_USER
            spark_env_vars:
              GOOGLE_API_KEY: "{{secrets/${var.secret_scope}/google-api-key}}"
