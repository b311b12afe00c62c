openapi: 3.0.3
info:
  title: Business registry
  version: "2.1"
  description: >-
    Company profiles. The license allows 5,000 lookups a day, counted from midnight UTC, at up to 10 a second.
    A profile may be cached for 90 days.
servers:
  - url: https://registry.example.com/v2
security:
  - apiKey: []
paths:
  /matches:
    get:
      summary: Find the companies that fit a name and a place. Counts as one lookup.
      parameters:
        - {name: name, in: query, required: true, schema: {type: string}}
        - {name: postal_code, in: query, schema: {type: string}}
        - {name: duns_number, in: query, schema: {type: string}}
      responses:
        "200":
          description: Up to five candidates, best first. Empty when nothing fits.
          content:
            application/json:
              schema:
                type: array
                items:
                  type: object
                  properties:
                    confidence: {type: number, minimum: 0, maximum: 1}
                    company: {$ref: "#/components/schemas/Company"}
        "429":
          description: Over the rate or the daily allowance. Retry-After gives the seconds to wait.
  /companies/{registry_id}:
    get:
      summary: Read one profile. Counts as one lookup.
      parameters:
        - {name: registry_id, in: path, required: true, schema: {type: string}}
      responses:
        "200":
          description: The profile.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Company"}
        "404":
          description: No such company.
components:
  securitySchemes:
    apiKey: {type: apiKey, in: header, name: X-Api-Key}
  schemas:
    Company:
      type: object
      required: [registry_id, legal_name, operating_status]
      properties:
        registry_id: {type: string}
        legal_name: {type: string}
        duns_number: {type: string}
        tax_id_hash: {type: string, description: SHA-256 of the EIN's nine digits.}
        parent_registry_id: {type: string, nullable: true}
        naics_code: {type: string}
        postal_code: {type: string}
        operating_status: {type: string, enum: [ACTIVE, MERGED, DISSOLVED]}
