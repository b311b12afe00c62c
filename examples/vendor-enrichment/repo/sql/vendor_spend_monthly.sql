-- One row per vendor, facility and month. Duplicate vendors are not combined, so a company's spend is split.
CREATE OR REPLACE TABLE main.analytics.vendor_spend_monthly AS
SELECT
  invoice.vendor_id,
  invoice.facility_id,
  trunc(invoice.invoice_date, 'MONTH') AS spend_month,
  count(*) AS invoice_count,
  cast(sum(invoice.invoice_amount) AS decimal(16, 2)) AS spend_amount,
  cast(sum(if(po.contract_id IS NULL, invoice.invoice_amount, 0)) AS decimal(16, 2)) AS off_contract_amount
FROM main.erp.fact_invoice AS invoice
LEFT JOIN main.supply_chain.purchase_order AS po USING (purchase_order_id)
WHERE invoice.status <> 'VOID'
GROUP BY ALL;
