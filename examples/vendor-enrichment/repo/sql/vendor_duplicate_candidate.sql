-- Pairs of active vendors that may be one company. Exact rules only: a spelling difference hides a pair.
CREATE OR REPLACE TABLE main.analytics.vendor_duplicate_candidate AS
WITH vendor AS (
  SELECT
    v.vendor_id,
    nullif(nullif(replace(v.tax_id, '-', ''), '000000000'), '999999999') AS tax_id,
    regexp_replace(upper(v.vendor_name), '[^A-Z0-9]', '') AS name_key,
    left(address.postal_code, 5) AS postal_code
  FROM main.erp.dim_vendor AS v
  LEFT JOIN main.erp.vendor_address AS address
    ON address.vendor_id = v.vendor_id AND address.address_type = 'REMIT'
  WHERE v.is_active
)
SELECT
  a.vendor_id,
  b.vendor_id AS other_vendor_id,
  if(a.tax_id = b.tax_id, 'TAX_ID', 'NAME_AND_POSTAL_CODE') AS match_rule,
  current_timestamp() AS detected_at
FROM vendor AS a
JOIN vendor AS b
  ON a.vendor_id < b.vendor_id
  AND (a.tax_id = b.tax_id OR (a.name_key = b.name_key AND a.postal_code = b.postal_code));
