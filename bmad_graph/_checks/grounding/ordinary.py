"""Dotted words that belong to programs, files, hosts and messages, whatever a schema is called."""

import re

FILE_ENDING = re.compile(
    r"avro|bak|bat|c|cfg|conf|cpp|cs|css|csv|db|docx|duckdb|env|exe|go|gz|h|html|ini|ipynb|jar|java|jpg|jsx?|jsonl?|kt"
    r"|lock|log|md|orc|parquet|pdf|php|png|properties|proto|ps1|py|r|rb|rs|scala|sh|sql|sqlite|svg|tar|tf|tmp|toml"
    r"|tsx?|tsv|txt|whl|xlsx?|xml|ya?ml|zip"
)
FILE_WITHOUT_AN_ENDING = re.compile(r"(?:Make|Docker|Jenkins|Proc|Pip|[Jj]ust)file|(?:CODE)?OWNERS|MAINTAINERS|LICENSE")
ALSO_A_COLUMN = frozenset({"conf", "db", "env", "lock", "log", "properties", "zip"})
"""The file endings that are a column's name after a real table's."""
HOST_ENDING = re.compile(r"ai|app|ca|cloud|com?|corp|de|dev|edu|eu|example|fr|gov|internal|io|local|net|org|uk|us")
OBJECT = re.compile(
    r"api|app|args|auth|cache|client|conf|config|console|context|core|ctx|data|datetime|db|dbutils|df|django|document"
    r"|env|event|flask|http|io|json|log|logger|logging|logs|math|message|models?|np|options|opts|os|params|payload|pd"
    r"|process|pyspark|re|req|requests?|res|response|result|row|self|server|service|session|settings|spark|state|sys"
    r"|this|time|user|utils?|window"
)
"""What programs call their objects and modules."""
ATTRIBUTE = re.compile(
    r"(?:get|set|is|has|to|on|max|min|enable|use)_\w+|\w+_(?:id|url|key|path|dir|timeout|seconds|ms|enabled|days|hours)"
    r"|\w+_(?:minutes|size|limit|threshold|pct)|body|config"
    r"|debug|enabled|env|environ|error|host|id|info|key|length|level|logger|name|path|port|settings|state|status|timeout"
    r"|type|url|value|version|warn|warning"
)
HIDDEN_COLUMN = re.compile(
    r"_c?\d+|_(?:change_(?:timestamp|type)|commit_(?:timestamp|version)|corrupt_record|deleted|file(?:_name)?|hoodie_\w+"
    r"|last_updated_sequence_number|metadata|partition(?:date|time)?|pos|row_?id_?|row_commit_version|spec_id"
    r"|table_suffix)|input__file__name|[cx]m(?:in|ax)|ctid|tableoid"
)
"""Those that Spark, its table formats, BigQuery and Postgres give a table, and no catalog lists."""
OF_A_DATA_FRAME = frozenset(
    {"columns", "dtypes", "empty", "iloc", "index", "loc", "rdd", "schema", "shape", "write"}
    | {"length", "to_csv", "to_dict"}
)
HAPPENING = re.compile(r"[a-z]{3,}ed|sent|paid|v\d+")
"""How the name of an event or a topic ends."""
OF_THE_TRADE = re.compile(
    r"airflow|append|auto|black|bronze|broadcast|complete|dbt|dbutils|delta|dev|dlt|ephemeral|git|gold|incremental|main"
    r"|make|master|merge|mlflow|mypy|none|npm|numpy|overwrite|pandas|parquet|pip|poetry|prod|production|pyspark|pytest"
    r"|python|ruff|silver|spark|sqlfluff|staging|terraform|test|uat|unique|upsert|view|csv|json|yaml|not_null|snake_case"
    r"|accepted_values|relationships|dbt_(?:utils|task|valid_\w+)|hive_metastore|information_schema|row_number|dense_rank|try_\w+|left_anti"
    r"|avg|coalesce|count|date_(?:add|diff|sub|trunc)|datediff|lag|max|min|nullif|sum|pg_\w+|node_modules|catchup"
    r"|unique_key|on_schema_change|(?:aws|databricks)_(?:region|host|token)|database_url|log_level"
)
"""Tools, functions, modes and settings that data teams put in backticks."""
OF_ICEBERG = frozenset({"changes", "files", "history", "manifests", "partitions", "refs", "snapshots"})
"""The tables of metadata that follow a table's name."""
