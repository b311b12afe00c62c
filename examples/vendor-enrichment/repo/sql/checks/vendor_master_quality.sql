-- Stops the nightly job when the ERP load is broken or late.
SELECT
  assert_true(count(*) = count(DISTINCT vendor_id), 'vendor_id is not unique'),
  assert_true(count_if(vendor_name IS NULL) = 0, 'a vendor has no name'),
  assert_true(count_if(is_active) > 15000, 'too few active vendors: the load may be partial'),
  assert_true(max(updated_at) > current_timestamp() - INTERVAL 4 DAYS, 'the vendor master is stale')
FROM main.erp.dim_vendor;
