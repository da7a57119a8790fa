catalog: {path: intents}
providers:
  default: {kind: openai, base_url: "http://models:8000/v1", model: the-model-to-use}
kafka: {bootstrap_servers: "kafka:9092", group_id: ticket-triage}
schema_registry: {url: "http://registry:8080/apis/ccompat/v6"}
routes:
  tickets:
    requests: db.public.tickets
    results: tickets.results
    failures: tickets.failures
    format: avro
    key_format: avro
    cdc: {columns: [body], deletes: tombstone}
    intent: Support.Triage
    input: row.body
    context: row
    outputs:
      - topic: tickets.triaged
        format: avro
        # Columns are copied as they stand when a ticket is opened or its body changes.
        value: {id: context.id, label: result.label, urgent: result.urgent,
                order_total: context.order_total, opened_at: context.opened_at}
