# Every section. It is only read: nothing connects to these addresses or opens these secrets.
catalog: {path: intents, recursive: true, debounce: 500ms, strict: false}
providers:
  default:
    kind: OpenAI
    base_url: http://127.0.0.1:8000/v1
    api_key_env: SHOP_MODEL_KEY
    api_key_header: api-key
    headers: {x-team: orders}
    model: m
    params: {temperature: 0}
    structured_output: json
    schema_dialect: vllm
    output_tokens_field: max_tokens
    ca_file: secrets/ca.pem
    proxy: http://127.0.0.1:3128
    max_concurrency: 8
    rate: {requests_per_minute: 600, tokens_per_minute: 90000}
    request_timeout: 2m
    max_wait: 2h
    fallback: {provider: second, model: m}
    prices:
      m: {input: 1, output: 2, cache_read: 0.1, cache_write: 1.25}
      next: {input: 1, output: 2}
      careful: {input: 3, output: 15}
  second:
    kind: anthropic
    base_url: http://127.0.0.1:8001
    api_key_file: secrets/key
    prompt_cache: false
    prices: {m: {input: 1, output: 2}}
  small: {kind: local, model: models/small}
  script: {kind: scripted, options: {replies: [ok], when: {refund: [billing]}, delay: 10ms}}
limits: {attempts: 3, model_calls: 9, output_tokens: 512, timeout: 1m}
memory:
  kind: redis
  url: redis://127.0.0.1:6379/1
  password_env: SHOP_REDIS_PASSWORD
  ttl: 7d
  max_bytes: 1000000
  timeout: 250ms
kafka:
  bootstrap_servers: ["127.0.0.1:9092", "127.0.0.1:9093"]
  group_id: shop
  delivery: exactly_once
  session_timeout: 45s
  request_timeout: 20
  commit_interval: 50ms
  max_checkpoint_size: 2048
  security:
    protocol: sasl_ssl
    mechanism: OAUTHBEARER
    ca_file: secrets/ca.pem
    cert_file: secrets/worker.pem
    key_file: secrets/worker.key
    key_password_env: SHOP_KEY_PASSWORD
    oauth:
      token_url: https://127.0.0.1:8443/token
      client_id: shop
      client_secret_file: secrets/client
      client_auth: post
      scope: kafka
      audience: brokers
      ca_file: secrets/ca.pem
      extensions: {cluster: one}
routes:
  orders:
    requests: orders.requests
    results: orders.results
    failures: orders.failures
    audit: orders.audit
    shadow: orders.shadow
    intents: Orders.*
    ordering: none
    concurrency: 32
    max_held: 100
    max_bytes: 8000000
    max_request_bytes: 50000
    start: 2027-01-05T10:00:00Z
    forward_headers: [traceparent, x-shop-*]
  tickets:
    requests: support.events
    retry: support.retry
    group_id: support
    start: latest
    format: json
    intent: Support.Route
    when: event.type == 'created'
    id: event.ticket_id
    input: event.body
    context: "{'customer': key}"
max_request_bytes: 200000
plugins:
  - use: tests.release.shop:Shop
    settings: {region: north}
    secrets: {token: {env: SHOP_TOKEN}, key: {file: secrets/shop}}
    tool_timeout: 5s
data_dir: data
data_sources:
  Tiers: {file: tiers.csv, id: code, label: name, agent_filter: "not label.startswith('Exec')"}
agents: {data_source_items: true}
http: {host: 127.0.0.1, port: 9500}
log: {level: WARNING, content: true}
tracing: {enabled: false, endpoint: "http://127.0.0.1:4318", service_name: shop, sample_ratio: 0.5, content: true}
shutdown_timeout: 90s
