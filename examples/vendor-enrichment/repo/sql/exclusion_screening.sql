-- Compliance runs this by hand each quarter and enters the outcome in main.compliance.vendor_screening.
-- The lists hold no tax ids, so the name is all there is to match on.
SELECT vendor.vendor_id, vendor.vendor_name, exclusion.exclusion_id, exclusion.list_name, exclusion.excluded_on
FROM main.erp.dim_vendor AS vendor
JOIN main.external.exclusion_list AS exclusion
  ON upper(trim(vendor.vendor_name)) = upper(trim(exclusion.excluded_name))
WHERE vendor.is_active AND exclusion.reinstated_on IS NULL
ORDER BY exclusion.excluded_on DESC;
