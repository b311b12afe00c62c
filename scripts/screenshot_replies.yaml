# What the scripted model says in the README's picture. The text is model-written, for the invented example.
step-01-problem:
  summary: Stated the problem, three consumers and five constraints.
  content: |
    ## Problem

    One company appears under several vendor numbers, so sourcing cannot total spend by parent, and missed about
    $1.9 million in rebates last year. A nightly pipeline will match each active vendor to the business registry.

    ## Consumers

    | Consumer | Decision or task | Reads it through | Needs it by |
    |---|---|---|---|
    | Sourcing analysts | Total spend by parent company | SQL | Month end |
    | Accounts payable | Hold payments to barred vendors | Dashboard | 06:00 Central |
    | Compliance | Screen vendors against exclusion lists | Dashboard | One business day |

    ## Constraints

    - C1: The pipeline reads no patient data, and that includes the free text on invoice lines.
    - C2: Tax ids and bank details never leave the warehouse.
    - C3: The ERP stays the system of record.
    - C4: The registry license allows 5,000 lookups a day.
    - C5: Results are ready by 06:00 Central.
step-02-sources:
  discover: Which tables hold vendors, registered companies and exclusions?
  summary: Chose three sources. Most vendors share no key with the registry.
  notes: I left out `main.erp.dim_vendor_legacy`, whose ids do not match the current ones.
  content: |
    ## Sources

    | Source | One row per | Key | Sensitive columns |
    |---|---|---|---|
    | `main.erp.dim_vendor` | Vendor record in one ERP | `vendor_id` | `tax_id` |
    | `main.external.business_registry` | Registered company | `registry_id` | `tax_id_hash` |
    | `main.external.exclusion_list` | Listing of a barred party | `exclusion_id` | None |

    ### Gaps

    - Only one active vendor in five has a `duns_number`, and 22% have no tax id.
    - The exclusion list shares no key with vendors, so it is matched by name and postal code.
analyst:
  searches: [vendor, business registry, exclusion list]
  answer: See main.erp.dim_vendor, main.external.business_registry and main.external.exclusion_list.
