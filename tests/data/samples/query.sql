with recent as (select v.*, tax_id from main.erp.dim_vendor as v where vendor_name like 'A%' and vendor_id in (1, 2))
select r.vendor_type, count(distinct r.tax_id), max(cast(vendor_id as decimal(9, 2))) over (partition by 1) -- a note
from recent r left join (select vendor_id as id from dim_vendor) o on o.id = r.vendor_id
where exists (select 1) group by 1 union all select 'x', 1, case when true then 2 end order by 2 desc limit 5
