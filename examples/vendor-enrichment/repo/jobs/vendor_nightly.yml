# The ERP load ends by 02:00 and the payment run starts at 06:00. This job takes about 25 minutes.
resources:
  jobs:
    vendor_nightly:
      name: vendor_nightly
      schedule:
        quartz_cron_expression: "0 30 2 * * ?"
        timezone_id: America/Chicago
      timeout_seconds: 5400
      max_concurrent_runs: 1
      email_notifications:
        on_failure: [supply-chain-data@example.org]
      tasks:
        - task_key: check_vendor_master
          sql_task:
            warehouse_id: ${var.warehouse_id}
            file: {path: ../sql/checks/vendor_master_quality.sql}
        - task_key: monthly_spend
          depends_on: [{task_key: check_vendor_master}]
          sql_task:
            warehouse_id: ${var.warehouse_id}
            file: {path: ../sql/vendor_spend_monthly.sql}
        - task_key: duplicate_candidates
          depends_on: [{task_key: check_vendor_master}]
          sql_task:
            warehouse_id: ${var.warehouse_id}
            file: {path: ../sql/vendor_duplicate_candidate.sql}
